"""From a metric's name and parameters to a checked `Metric`."""

import difflib
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nearwise.metrics import scorer
from nearwise.metrics.pairwise import PAIRWISE_NAMES, is_distance_object
from nearwise.metrics.scorer import Formula

# The metrics of our own engines: name -> (kind, the p of its Minkowski form, parameters).
_NATIVE = {
    "euclidean": (scorer.EUCLIDEAN, 2.0, {"w"}),
    "sqeuclidean": (scorer.SQUARED_EUCLIDEAN, 2.0, {"w"}),
    "seuclidean": (scorer.EUCLIDEAN, 2.0, {"V", "w"}),
    "manhattan": (scorer.MANHATTAN, 1.0, {"w"}),
    "chebyshev": (scorer.CHEBYSHEV, np.inf, {"w"}),
    "minkowski": (scorer.MINKOWSKI, np.nan, {"w"}),
    "cosine": (scorer.COSINE, 2.0, {"w"}),
    "hamming": (scorer.HAMMING, 0.0, set()),
    "haversine": (scorer.HAVERSINE, 2.0, set()),
    "mahalanobis": (scorer.MAHALANOBIS, 2.0, {"V", "VI"}),
}
_ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
NAMED_POWERS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}

METRIC_NAMES = frozenset({*_NATIVE, *_ALIASES, *PAIRWISE_NAMES})


@dataclass(frozen=True)
class Metric:
    """A distance. With a `formula` it runs on our engines; without, it is computed pair by pair."""

    name: Any  # or a function of two rows, or a `DistanceMetric`
    params: dict[str, Any] = field(default_factory=dict)
    formula: Formula | None = None


def resolve_metric(name: Any, p: Any, params: Mapping[str, Any] | None, columns: int) -> Metric:
    """Check a metric's settings against rows of `columns` columns."""
    params = dict(params or {})
    if name == "pyfunc":
        name = params.pop("func", None)
    if callable(name) or is_distance_object(name):
        return Metric(name, params)
    if not isinstance(name, str) or name not in METRIC_NAMES:
        close = difflib.get_close_matches(str(name).lower(), METRIC_NAMES, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(sorted(METRIC_NAMES))}."
        raise ValueError(f"Unknown metric {name!r}. {hint}")
    name = _ALIASES.get(name, name)
    p = params.pop("p", p)
    params = {key: value for key, value in params.items() if value is not None}
    if name == "minkowski":
        if not (isinstance(p, numbers.Real) and float(p) > 0):
            raise ValueError(f"The Minkowski metric needs a p greater than 0, not {p!r}.")
        name = NAMED_POWERS.get(float(p), name)
    if name not in _NATIVE or (name == "hamming" and "w" in params):
        return Metric(name, params)

    kind, power, accepted = _NATIVE[name]
    if unknown := sorted(set(params) - accepted):
        raise ValueError(f"The {name} metric takes no parameter {unknown[0]!r}.")
    params = {key: np.array(value, dtype=np.float64) for key, value in params.items()}
    if name == "minkowski":
        power = params["p"] = float(p)
    factor = _mahalanobis_factor(params, columns) if name == "mahalanobis" else np.empty((0, 0))
    if factor is None:
        return Metric(name, {"VI": params["VI"] if "VI" in params else np.linalg.inv(params["V"])})
    scales = _column_scales(name, power, params, columns)
    return Metric(name, params, Formula(kind, power, scales, bool((scales != 1).any()), factor))


def _column_scales(name: str, p: float, params: dict[str, Any], columns: int) -> np.ndarray:
    """Weights multiply the p-th powers of differences, so their p-th roots multiply the differences."""
    scales = np.ones(columns)
    if "w" in params:
        weights = _per_column(params["w"], "feature weights w", columns)
        with np.errstate(over="ignore"):
            scales = np.where(weights > 0, weights ** (1 / p), 0.0)
    if name == "seuclidean":
        if "V" not in params:
            raise ValueError("The seuclidean metric needs the columns' variances: metric_params={'V': ...}.")
        variances = _per_column(params["V"], "variances V", columns)
        if not variances.all():
            raise ValueError(f"The variance of column {np.argmin(variances)} is 0: drop the column.")
        scales /= np.sqrt(variances)
    if scales.max() > 1e100:
        raise ValueError("The metric's parameters scale a column by more than 1e100.")
    return scales


def _per_column(values: np.ndarray, what: str, columns: int) -> np.ndarray:
    if values.shape != (columns,):
        raise ValueError(
            f"The {what} need one value for each of {columns} columns, not shape {values.shape}."
        )
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"The {what} must be finite and not negative.")
    return values


def _mahalanobis_factor(params: dict[str, Any], columns: int) -> np.ndarray | None:
    """A matrix F whose ``F.T @ F`` is the inverse covariance. None if that is indefinite, and has none."""
    matrix = params.get("VI", params.get("V"))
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
        return None
    return np.ascontiguousarray((axes * np.sqrt(spreads.clip(0))).T * sizes)
