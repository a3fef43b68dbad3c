"""From a metric's name and parameters to a checked `Metric`."""

import numbers
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics.catalogue import DEFINITIONS, DISTANCES, Definition, Params, per_column
from nearwise.metrics.norms import Formula
from nearwise.metrics.pairwise import is_distance_object, scipy_tile
from nearwise.runtime import did_you_mean

NAMED_POWERS: dict[Any, str] = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
_BY_NAME = {name: each for each in DEFINITIONS for name in (each.name, *each.aliases)}
_CALLABLE = Definition("callable")
_CALL_COST = 5.0  # nanoseconds of a compiled distance, beside its columns


class Metric(NamedTuple):
    """A distance. With a `formula` it runs on our engines; without, it is computed a tile at a time."""

    name: Any  # or a function of two rows, or a `DistanceMetric`
    params: Params
    definition: Definition
    formula: Formula | None = None

    def tile(self, queries: Any, rows: Any) -> np.ndarray:
        """The distance from each query to each row, both `unpacked`. NaN means that the pair has none."""
        return (self.definition.tile or partial(scipy_tile, self.name))(queries, rows, **self.params)

    def check(self, rows: Any, name: str) -> None:
        """Refuse, or warn of, finite values that cannot be what the metric was meant to be given."""
        if check := self.definition.check:
            check(rows, name)


def definition_of(name: Any) -> Definition:
    """The record of the metric with this name. Anything else has the defaults."""
    return _BY_NAME.get(name, _CALLABLE) if isinstance(name, str) else _CALLABLE


def resolve_metric(name: Any, p: Any, params: Mapping[str, Any] | None, columns: int) -> Metric:
    """Check a metric's settings against rows of `columns` columns."""
    params = dict(params or {})
    if name == "pyfunc":
        name = params.pop("func", None)
    if callable(name) or is_distance_object(name):
        return Metric(name, params, _CALLABLE)
    if (definition := definition_of(name)) is _CALLABLE:
        hint = did_you_mean(str(name), _BY_NAME) or f" Choose from {', '.join(sorted(_BY_NAME))}."
        raise ValueError(f"Unknown metric {name!r}.{hint}")
    p = params.pop("p", p)
    params = {key: value for key, value in params.items() if value is not None}
    if "p" in definition.parameters:
        if not (isinstance(p, numbers.Real) and float(p) > 0):
            raise ValueError(f"The {definition.name} metric needs a p greater than 0, not {p!r}.")
        definition = _BY_NAME[NAMED_POWERS[p]] if p in NAMED_POWERS else definition._replace(p=float(p))
    if definition.distance is None:
        return Metric(definition.name, params, definition)

    if unknown := sorted(set(params) - set(definition.parameters)):
        raise ValueError(f"The {definition.name} metric takes no parameter {unknown[0]!r}.")
    params = {key: np.array(value, dtype=np.float64) for key, value in params.items()}
    if "p" in definition.parameters:
        params["p"] = definition.p
    return Metric(definition.name, params, definition, _formula(definition, params, columns))


def _formula(definition: Definition, params: Params, columns: int) -> Formula | None:
    scales = np.ones(columns)
    if "w" in params and definition.p:
        # Weights multiply p-th powers, so their p-th roots multiply differences.
        weights = per_column(params["w"], "feature weights w", columns)
        with np.errstate(over="ignore"):
            scales = np.where(weights > 0, weights ** (1 / definition.p), 0.0)
    traits = definition.norm, definition.p, definition.is_squared, definition.is_unit
    cost = _CALL_COST + columns * definition.column_cost(columns)
    plain = Formula(DISTANCES.index(definition.distance), *traits, scales, False, np.empty((0, 0)), cost)
    formula = definition.configure(plain, params)
    if formula and formula.scales.max() > 1e100:
        raise ValueError("The metric's parameters scale a column by more than 1e100.")
    return formula and formula._replace(is_weighted=bool((formula.scales != 1).any()))
