"""What groups and times share: each is told as a column's name, or as values beside the table."""

import numbers
from typing import Any

import numpy as np

from nearwise.tables import Frame


def is_name(given: Any) -> bool:
    """Whether an argument is a column's name or position."""
    return isinstance(given, str | numbers.Integral) and not isinstance(given, bool)


def beside(values: Any, name: str, frame: Frame) -> Frame:
    """One value for each row of `frame`, as a table of one column."""
    if np.ndim(values) != 1 or len(values) != frame.count:
        raise ValueError(
            f"{name} must be a column's name, one value for each of the {frame.count:,} rows, None or False."
        )
    return Frame({name: values})


def count_distinct(values: np.ndarray) -> int:
    """Empty cells do not count."""
    return len(np.unique(values[~np.isnan(values)]))


def check_varies(values: np.ndarray, unit: str) -> None:
    """Refuse groups or times that leave nothing to hold out."""
    if (count := count_distinct(values)) < 2:
        raise ValueError(
            f"The rows are all of one {unit}, so none can be held out."
            if count
            else f"The {unit} is empty in every row."
        )
