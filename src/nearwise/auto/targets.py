"""Reading `y`."""

from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
from sklearn.utils.validation import column_or_1d

from nearwise.tables import as_array, has_text, is_null

_LONGEST_FIXED = 100  # characters; in an array of fixed width, every label takes the room of the longest


def read_targets(y: Any, count: int, model: str) -> tuple[str | None, np.ndarray]:
    """The name of `y`, and its `count` values."""
    if y is None:
        raise ValueError(f"{model} requires y to be passed, but the target y is None.")
    series = narwhals.from_native(y, series_only=True, pass_through=True)
    name = series.name if isinstance(series, narwhals.Series) else None
    if isinstance(series, narwhals.Series):  # Polars would give text a fixed width
        is_text = series.implementation.is_polars() and series.dtype == narwhals.String
        y = series.to_list() if is_text else series.to_numpy()
    values = as_array(y)
    values = values if values.ndim == 1 else column_or_1d(values, warn=True)
    if len(values) != count:
        raise ValueError(f"X and y have inconsistent numbers of samples: {count} and {len(values)}.")
    is_empty = np.fromiter(map(is_null, values), np.bool_) if values.dtype == object else values != values
    if values.dtype.kind in "UT":
        is_empty = values == ""
    if is_empty.any():
        raise ValueError(
            f"y is empty or NaN in {is_empty.sum():,} row(s), first at row {is_empty.argmax()}. Drop them."
        )
    if isinstance(y, list | tuple) and has_text(y) and max(map(len, map(str, y))) <= _LONGEST_FIXED:
        values = np.asarray(y).ravel()  # the classes then have the type that scikit-learn gives them
    return None if name in (None, "") else str(name), values
