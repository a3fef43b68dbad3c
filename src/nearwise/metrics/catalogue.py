"""Every metric, as one record. To add one, write its functions here and give it a line in `DEFINITIONS`."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.metrics.norms import (
    MAGNITUDES,
    MISMATCHES,
    NO_NORM,
    SAFE_LOW,
    SQUARES,
    Formula,
    Pair,
    difference_at,
    largest_difference,
    norm_of,
)
from nearwise.metrics.pairwise import scipy_tile
from nearwise.metrics.space import DerivedSpace, Points, Space, norm_space
from nearwise.runtime import RowError, inline, item, maximum, minimum

Params = dict[str, Any]


class Definition(NamedTuple):
    """With just a name, SciPy's `cdist` measures every pair. With a `distance`, the engines serve it."""

    name: str
    aliases: tuple[str, ...] = ()

    # An `inline` function of a `Formula` and a `Pair`. It must add in a fixed order. There are
    # ``len(pair.scales)`` columns, and `difference_at` gives the row less the query in one, scaled.
    distance: Any = None
    # Makes the lower bound, from the formula, the rows and a number of threads. The default holds if the
    # distance is at least the p-norm of the differences; ``Space(points, norm, c)`` if it is at least that
    # norm over c; and a `DerivedSpace` if it is at least the Euclidean distance between derived points.
    space: Callable[[Formula, Points, int], Space] = norm_space
    p: float = 2.0  # of the default `space`, and the power of the differences that the weights `w` multiply
    # SQUARES or MAGNITUDES, only if the distance is the Euclidean or Manhattan norm itself, as the next two
    # fields modify it: the scorer then computes that in place of `distance`. Sparse rows get an engine, and
    # SQUARES also brings the GPU and approximate engines.
    norm: int = NO_NORM
    is_squared: bool = False  # the distance is the sum of squares, not its root
    is_unit: bool = False  # rows are scaled to unit length first, and the sum is halved
    parameters: tuple[str, ...] = ()  # that `metric_params` may have
    # The formula with the parameters in it, or None if only `tile` can serve them.
    configure: Callable[[Formula, Params], Formula | None] = lambda formula, _: formula
    column_cost: Callable[[int], float] = lambda _: 0.2  # nanoseconds for each of so many columns

    # Without a `distance`: the distance from each of some queries to each of some rows, if not `cdist`'s.
    tile: Callable[..., np.ndarray] | None = None

    # What it takes. Only "numbers" may be centred and scaled; the others are "raw", "bits" and "angles".
    values: str = "numbers"
    # Is given rows and their name, and refuses or warns of wrong values.
    check: Callable[[Any, str], None] | None = None
    columns: int | None = None  # if it takes just so many
    allows_nan: bool = False
    allows_sparse: bool = True
    allows_trees: bool = True  # as an estimator's `algorithm`, in keeping with scikit-learn
    is_precomputed: bool = False  # each query is its distances to the rows


# The Minkowski family


@inline
def _minkowski(formula: Formula, pair: Pair) -> float:
    """Any p, at any magnitude: powers of differences over the largest one cannot overflow."""
    peak = largest_difference(pair)
    if peak == 0.0 or peak == np.inf or formula.p == np.inf:
        return peak
    powers = 0.0
    for column in range(len(pair.scales)):
        powers += (abs(difference_at(pair, column)) / peak) ** formula.p
    length = peak * powers ** (1.0 / formula.p)
    # SAFE_LOW marks an underflow, which callers refuse.
    return maximum(length * length, SAFE_LOW) if formula.is_squared else length


def _with_variances(formula: Formula, params: Params) -> Formula:
    if "V" not in params:
        raise ValueError("The seuclidean metric needs the columns' variances: metric_params={'V': ...}.")
    variances = per_column(params["V"], "variances V", len(formula.scales))
    if not variances.all():
        raise ValueError(f"The variance of column {np.argmin(variances)} is 0: drop the column.")
    return formula._replace(scales=formula.scales / np.sqrt(variances))


def per_column(values: np.ndarray, what: str, columns: int) -> np.ndarray:
    if values.shape != (columns,):
        raise ValueError(
            f"The {what} need one value for each of {columns} columns, not shape {values.shape}."
        )
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"The {what} must be finite and not negative.")
    return values


# Hamming


@inline
def _hamming(formula: Formula, pair: Pair) -> float:
    return norm_of(MISMATCHES, pair, False) / len(pair.scales)


# Haversine

_ANGLE_LIMITS = np.array([np.pi / 2, 2 * np.pi]) * (1 + 1e-6)  # float32 rounds a pole outwards


@inline
def _haversine(formula: Formula, pair: Pair) -> float:
    cosines = math.cos(np.float64(item(pair.rows, pair.row))) * math.cos(item(pair.queries, pair.query))
    north, east = math.sin(0.5 * difference_at(pair, 0)), math.sin(0.5 * difference_at(pair, 1))
    return 2.0 * math.asin(math.sqrt(minimum(maximum(north * north + cosines * east * east, 0.0), 1.0)))


class _Sphere(DerivedSpace):
    """A chord of the unit sphere is no longer than its arc."""

    def __init__(self, formula: Formula, points: Points, threads: int) -> None:
        rows = points.values
        self._extremes = np.array([max(abs(float(column.min())), float(column.max())) for column in rows.T])
        super().__init__(rows, 3, threads)

    def _derive(self, rows: np.ndarray) -> np.ndarray:
        latitude, longitude = rows.T
        ring = np.cos(latitude)
        return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)], axis=1)

    def _transform(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        latitude, longitude = np.maximum(np.abs(queries), self._extremes).T
        # Past a pole the scorer's two terms differ in sign, and it keeps only half of its digits.
        errors = 1e-14 * (1 + latitude + longitude)
        return self._derive(queries), np.where(latitude > np.pi / 2, np.sqrt(errors) + errors, errors)


def are_radians(places: np.ndarray) -> np.ndarray:
    """For latitudes and longitudes side by side, whether each is in the range that it has in radians."""
    return ~(np.abs(places) > _ANGLE_LIMITS)


def _check_angles(rows: Any, name: str) -> None:
    if rows.shape[1] != 2:
        return  # as in scikit-learn, it is the first search that refuses these
    places = rows.toarray() if sparse.issparse(rows) else rows
    if not (is_angle := are_radians(places)).all():
        row, column = np.argwhere(~is_angle)[0]
        raise RowError(
            f"Input {name} has a {('latitude', 'longitude')[column]} of {places[row, column]:g} at row ",
            row,
            ", which is probably in degrees. The haversine metric takes latitude and then longitude, in "
            "radians: convert them with np.radians.",
        )


# Mahalanobis


@inline
def _mahalanobis(formula: Formula, pair: Pair) -> float:
    """The length of ``formula.matrix @ difference``."""
    peak = largest_difference(pair)
    if peak == 0.0:
        return peak
    unit = peak if peak < 1e-100 or peak > 1e100 else 1.0
    squares = 0.0
    for axis in range(len(formula.matrix)):
        along = 0.0
        for column in range(len(pair.scales)):
            along += formula.matrix[axis, column] * difference_at(pair, column)
        squares += (along / unit) * (along / unit)
    return unit * math.sqrt(squares)


def _with_covariance(formula: Formula, params: Params) -> Formula | None:
    """With a matrix F whose ``F.T @ F`` is the inverse covariance. An indefinite one has none."""
    matrix, columns = params.get("VI", params.get("V")), len(formula.scales)
    if matrix is None:
        raise ValueError("The mahalanobis metric needs a covariance V, or its inverse VI, in metric_params.")
    if matrix.shape != (columns, columns) or not np.isfinite(matrix).all():
        raise ValueError(
            f"V or VI must be a finite {columns} x {columns} matrix; its shape is {matrix.shape}."
        )
    inverse = matrix if "VI" in params else np.linalg.inv(matrix)
    # On a unit diagonal, columns of very different scales keep their digits through the decomposition.
    sizes = np.sqrt(np.abs(inverse.diagonal()))
    sizes[sizes == 0] = 1.0
    spreads, axes = np.linalg.eigh((inverse + inverse.T) / 2 / np.outer(sizes, sizes))
    if spreads[0] < -1e-8 * spreads[-1]:
        params.clear()
        params["VI"] = inverse  # as `cdist` takes it
        return None
    return formula._replace(matrix=np.ascontiguousarray((axes * np.sqrt(spreads.clip(0))).T * sizes))


class _Whitened(DerivedSpace):
    """Euclidean distance after a linear map."""

    def __init__(self, formula: Formula, points: Points, threads: int) -> None:
        rows, self._factor = points.values, formula.matrix
        self._centre = rows[len(rows) // 2].astype(np.float64)
        self._spans = np.maximum(rows.max(axis=0) - self._centre, self._centre - rows.min(axis=0))
        super().__init__(rows, len(self._factor), threads)

    def _derive(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.nan_to_num((rows - self._centre) @ self._factor.T)

    def _transform(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Rounding in the two points and in the scorer, each a dot product of `columns` terms.
        with np.errstate(over="ignore"):
            sizes = (np.abs(queries - self._centre) + self._spans) @ np.abs(self._factor).sum(axis=0)
        return self._derive(queries), sizes * (self.columns + 4) * 2.0**-51


# Those that are measured a tile at a time


def _zero_safe(name: str, queries: np.ndarray, rows: np.ndarray, **params: Any) -> np.ndarray:
    """Some metrics give 0 / 0 for two rows of zeros, which are identical."""
    tile = scipy_tile(name, queries, rows, **params)
    tile[np.ix_(~queries.any(axis=1), ~rows.any(axis=1))] = 0.0
    return tile


def _on_bits(name: str, tile: Callable[..., np.ndarray] = scipy_tile, known_as: str = "") -> Definition:
    def measure(queries: np.ndarray, rows: np.ndarray, **params: Any) -> np.ndarray:
        return tile(known_as or name, queries != 0, rows != 0, **params)

    return Definition(name, tile=measure, values="bits", check=partial(_check_bits, metric=name))


def _check_bits(rows: Any, name: str, metric: str) -> None:
    values = rows.data if sparse.issparse(rows) else rows
    parts = np.array_split(values, 1 + values.size // (1 << 22))  # the rows may be mapped, and exceed memory
    if any(((part != 0) & (part != 1)).any() for part in parts):
        from sklearn.exceptions import DataConversionWarning

        warnings.warn(
            f"Data was converted to boolean for metric {metric}: input {name} has values other than 0 and 1, "
            "and each counts as 1. Do not scale bits; for counts, use a metric such as braycurtis.",
            DataConversionWarning,
            stacklevel=2,
        )


def _nan_euclidean(queries: np.ndarray, rows: np.ndarray, missing_values: float = np.nan) -> np.ndarray:
    """Euclidean distance over the columns that both have, scaled up to all columns."""
    queries, rows = (np.where(each == missing_values, np.nan, each) for each in (queries, rows))
    lengths, shared = np.zeros((2, len(queries), len(rows)))
    for query_column, row_column in zip(queries.T, rows.T):
        differences = query_column[:, None] - row_column
        is_known = ~np.isnan(differences)
        np.hypot(lengths, differences, out=lengths, where=is_known)
        shared += is_known
    with np.errstate(divide="ignore", invalid="ignore"):
        return lengths * np.sqrt(rows.shape[1] / shared)


def _check_distances(rows: Any, name: str) -> None:
    if rows.size and rows.min() < 0:
        row, column = (each[0] for each in (rows < 0).nonzero())
        raise RowError(
            f"Input {name} contains a negative distance at row ",
            row,
            f", column {column}. Negative values in data passed to precomputed distance matrix.",
        )


_WEIGHTED = partial(Definition, distance=_minkowski, parameters=("w",))
DEFINITIONS = (
    _WEIGHTED("euclidean", ("l2",), norm=SQUARES),
    _WEIGHTED("sqeuclidean", norm=SQUARES, is_squared=True),
    _WEIGHTED("seuclidean", norm=SQUARES, parameters=("V", "w"), configure=_with_variances),
    _WEIGHTED("cosine", norm=SQUARES, is_squared=True, is_unit=True),
    _WEIGHTED("manhattan", ("l1", "cityblock"), p=1.0, norm=MAGNITUDES),
    _WEIGHTED("chebyshev", ("infinity",), p=np.inf),
    _WEIGHTED("minkowski", ("p",), parameters=("p", "w"), column_cost=lambda _: 20.0),
    Definition(
        "hamming",
        distance=_hamming,
        space=lambda formula, points, _: Space(points, MISMATCHES, float(len(formula.scales))),
        p=0.0,
        parameters=("w",),
        configure=lambda formula, params: None if params else formula,
        values="raw",
    ),
    Definition(
        "haversine",
        distance=_haversine,
        space=_Sphere,
        column_cost=lambda _: 25.0,
        values="angles",
        check=_check_angles,
        columns=2,
        allows_sparse=False,
    ),
    Definition(
        "mahalanobis",
        distance=_mahalanobis,
        space=_Whitened,
        parameters=("V", "VI"),
        configure=_with_covariance,
        column_cost=float,
    ),
    Definition("braycurtis", tile=partial(_zero_safe, "braycurtis"), values="raw"),
    Definition("canberra", values="raw"),
    Definition("correlation", allows_trees=False),
    Definition("nan_euclidean", tile=_nan_euclidean, allows_nan=True, allows_trees=False),
    Definition("precomputed", check=_check_distances, allows_trees=False, is_precomputed=True),
    *map(_on_bits, ("jaccard", "rogerstanimoto", "russellrao")),
    _on_bits("dice", _zero_safe),
    _on_bits("sokalsneath", _zero_safe),
    _on_bits("sokalmichener", known_as="rogerstanimoto"),  # SciPy dropped the name: it is the same function
    _on_bits("yule")._replace(allows_trees=False),
)
DISTANCES = list(dict.fromkeys(each.distance for each in DEFINITIONS if each.distance))
