"""The exact distance between a row and a query.

Every distance that nearwise reports on its own engines comes from `distance`. It works in float64
from the differences of the values given, and adds in a fixed order, so the result is the same to
the last bit whichever engine asked.
"""

import math
from typing import Any

import numpy as np

from nearwise.metrics.catalogue import DISTANCES
from nearwise.metrics.norms import MAGNITUDES, SAFE_HIGH, SAFE_LOW, SQUARES, Formula, Pair, norm_of
from nearwise.runtime import kernel, spliced, subroutine

# Rounding alone leaves parallel rows this far apart, which would hide an exact match.
_UNIT_NOISE = 1e-30


def _dispatcher(first: int) -> Any:
    """Calls the formula's function, which is among the `DISTANCES` from `first` on."""
    this = DISTANCES[first]
    if first + 1 == len(DISTANCES):
        return this
    later = _dispatcher(first + 1)

    def dispatch(formula: Formula, pair: Pair) -> float:
        return this(formula, pair) if formula.function == first else later(formula, pair)

    return spliced(dispatch) if first else subroutine(dispatch)


_own_distance = _dispatcher(0)


@spliced
def distance(formula: Formula, pair: Pair) -> float:
    """The commonest norms are summed here. The rest, and squares that are out of range, take a call."""
    if formula.norm == SQUARES:
        squares = norm_of(SQUARES, pair, formula.is_weighted or formula.is_unit)
        if formula.is_unit:
            # For unit vectors 1 - u.v is |u - v|²/2, which keeps its digits when they nearly agree.
            return 0.5 * squares if squares > _UNIT_NOISE else 0.0
        if SAFE_LOW < squares < SAFE_HIGH:
            return squares if formula.is_squared else math.sqrt(squares)
    elif formula.norm == MAGNITUDES:
        return norm_of(MAGNITUDES, pair, True)
    return _own_distance(formula, pair)


@kernel
def measure_inverse_lengths(
    euclidean: Formula, rows: np.ndarray, origin: np.ndarray, out: np.ndarray
) -> None:
    """One over each row's Euclidean length, or 0 for a row of zeros."""
    for row in range(len(rows)):
        length = distance(euclidean, Pair(rows, row * rows.shape[1], 1, 1.0, origin, 0, euclidean.scales))
        out[row] = 1.0 / length if length else 0.0
