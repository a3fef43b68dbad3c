"""Values that are numbers, but cannot be what a metric was meant to be given."""

import warnings
from typing import Any

import numpy as np

from nearwise.metrics.pairwise import BOOLEAN_NAMES

_ANGLE_LIMITS = np.array([np.pi / 2, 2 * np.pi]) * (1 + 1e-6)  # float32 rounds a pole outwards


def are_radians(places: np.ndarray) -> np.ndarray:
    """For latitudes and longitudes side by side, whether each is in the range that it has in radians."""
    return ~(np.abs(places) > _ANGLE_LIMITS)


def check_domain(metric: Any, rows: Any, name: str) -> None:
    """`rows` are dense or sparse, and finite."""
    if metric == "haversine" and rows.shape[1] == 2:
        _check_angles(rows if isinstance(rows, np.ndarray) else rows.toarray(), name)
    elif isinstance(metric, str) and metric in BOOLEAN_NAMES:
        _check_bits(rows if isinstance(rows, np.ndarray) else rows.data, name, metric)


def _check_angles(places: np.ndarray, name: str) -> None:
    if not (is_angle := are_radians(places)).all():
        row, column = np.argwhere(~is_angle)[0]
        raise ValueError(
            f"Input {name} has a {('latitude', 'longitude')[column]} of {places[row, column]:g} "
            f"at row {row}, which is probably in degrees. The haversine metric takes latitude and then "
            "longitude, in radians: convert them with np.radians."
        )


def _check_bits(values: np.ndarray, name: str, metric: str) -> None:
    parts = np.array_split(values, 1 + values.size // (1 << 22))  # the rows may be mapped, and exceed memory
    if any(((part != 0) & (part != 1)).any() for part in parts):
        from sklearn.exceptions import DataConversionWarning

        warnings.warn(
            f"Data was converted to boolean for metric {metric}: input {name} has values other than 0 and 1, "
            "and each counts as 1. Do not scale bits; for counts, use a metric such as braycurtis.",
            DataConversionWarning,
            stacklevel=2,
        )
