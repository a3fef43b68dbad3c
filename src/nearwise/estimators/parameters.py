"""Keeping and checking the parameters that scikit-learn's classes have, for ours and for those on Dask."""

import numbers
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_array

from nearwise.metrics import Metric, is_distance_object
from nearwise.runtime import RowError, check_choice, check_count
from nearwise.voting import NO_WEIGHTS, nearest_wins, quantile_of


def keep_parameters(arguments: dict[str, Any]) -> None:
    """Store a constructor's ``locals()`` as attributes, which is all that scikit-learn lets it do."""
    vars(arguments["self"]).update({name: value for name, value in arguments.items() if name != "self"})


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Those that neither the metric nor the search will check, as far as an estimator has them."""
    check_count(parameters["leaf_size"], "leaf_size")
    if not isinstance(parameters["metric_params"], dict | None):
        raise ValueError(f"metric_params must be a dict or None, not {parameters['metric_params']!r}.")
    check_choice(parameters.get("ties", "share"), "ties", ("share", "first"))
    nearest_wins(parameters.get("tie_break", "label"))
    quantile_of(parameters.get("statistic", "mean"))


def check_algorithm(parameters: Mapping[str, Any], metric: Metric, is_sparse: bool) -> None:
    """Warn and refuse where scikit-learn does, unless our trees can do the job."""
    algorithm, given = parameters["algorithm"], parameters["metric"]
    is_tree = algorithm in ("kd_tree", "ball_tree")
    if metric.name == "minkowski" and metric.params["p"] < 1:
        if is_tree:
            raise ValueError(
                f'algorithm="{algorithm}" does not support 0 < p < 1 for the Minkowski metric. '
                'To resolve this problem either set p >= 1 or algorithm="brute".'
            )
        warnings.warn(
            "Mind that for 0 < p < 1, Minkowski metrics are not distance metrics. "
            "Continuing the execution with `algorithm='brute'`.",
            stacklevel=5,
        )
    lacks_boxes = algorithm == "kd_tree" and metric.formula is None and not is_distance_object(given)
    if lacks_boxes or (is_tree and not metric.definition.allows_trees):
        raise ValueError(f"Metric {given!r} cannot be used with {algorithm}. Use algorithm='auto'.")
    if is_tree and is_sparse:
        warnings.warn("Sparse rows are searched by brute force, not with a tree.", stacklevel=5)
    if parameters["p"] is not None and "p" in (parameters["metric_params"] or {}):
        warnings.warn("The p in metric_params overrides the parameter p.", SyntaxWarning, stacklevel=5)


def checked_weights(sample_weight: Any, count: int) -> np.ndarray:
    """The weights of `count` rows as a new float64 array, which is empty for None."""
    if sample_weight is None:
        return NO_WEIGHTS
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (count,):
        raise ValueError(
            f"sample_weight needs one value for each of {count} rows, not shape {weights.shape}."
        )
    if (weights < 0).any():
        raise RowError("sample_weight cannot be negative, as it is at row ", np.argmax(weights < 0), ".")
    return weights
