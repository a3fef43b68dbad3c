"""How much a neighbour counts, by its distance."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nearwise.runtime import inline

WEIGHTINGS = ("uniform", "distance", "inverse_square", "gaussian", "triangular", "epanechnikov")
_UNIFORM, _DISTANCE, _INVERSE_SQUARE, _GAUSSIAN, _TRIANGULAR, _EPANECHNIKOV = range(len(WEIGHTINGS))


@inline
def weight(weighting: int, distance: float, nearest: float, farthest: float, places: int) -> float:
    """A weight in [0, 1], given the nearest and farthest of the `places` neighbours that vote."""
    if weighting == _UNIFORM or distance == nearest == farthest:
        return 1.0
    if weighting in (_DISTANCE, _INVERSE_SQUARE):
        # Over the nearest's weight, so nothing overflows, and exact matches take the whole vote.
        ratio = nearest / distance if distance else 1.0
        return ratio if weighting == _DISTANCE else ratio * ratio
    # The kernel ends a little beyond the farthest neighbour, who would otherwise count for nothing.
    along = distance / farthest * (places / (places + 1))
    if weighting == _GAUSSIAN:
        return math.exp(-4.5 * along * along)  # three standard deviations wide
    return 1.0 - along if weighting == _TRIANGULAR else 1.0 - along * along


def check_weighting(weights: Any) -> None:
    if not (weights is None or callable(weights) or (isinstance(weights, str) and weights in WEIGHTINGS)):
        raise ValueError(f"weights must be a callable or one of {', '.join(WEIGHTINGS)}, not {weights!r}.")


def call_weights(
    function: Callable[[np.ndarray], Any], distances: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """A user's weights, end to end, for lists of distances that are `sizes` long."""
    given = function(distances)
    if distances.dtype == object:  # an array of arrays, as radius searches give
        given = np.concatenate([np.broadcast_to(each, size) for each, size in zip(given, sizes)])
    elif np.shape(given) != distances.shape:
        raise ValueError(f"The weights function turned shape {distances.shape} into {np.shape(given)}.")
    weights = np.asarray(given, np.float64).ravel()
    if np.isnan(weights).any():
        raise ValueError("The weights function returned NaN.")
    # Infinite weights, such as 1 / 0 for exact matches, take the whole vote.
    is_infinite, owners = np.isinf(weights), np.repeat(np.arange(len(sizes)), sizes)
    return np.where(np.isin(owners, owners[is_infinite]), is_infinite, weights)
