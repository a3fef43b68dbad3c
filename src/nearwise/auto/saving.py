"""What a fit has learned, as fields of the model file. docs/automatic.md describes them."""

import dataclasses
from typing import Any

import numpy as np

from nearwise.auto.blend import Blend
from nearwise.auto.choices import Choice
from nearwise.auto.fitting import Fitted
from nearwise.auto.honesty import Calibration, Territory
from nearwise.auto.space import Curve, Space
from nearwise.auto.task import Task
from nearwise.auto.trend import Trend


def export_fitted(fitted: Fitted) -> dict[str, Any]:
    """The fields."""
    blend, trend = fitted.blend, fitted.blend.trend
    return {
        "cells": blend.task.cells,
        "targets": blend.task.targets,
        "is_single_precision": blend.task.dtype is np.float32,
        "choices": [dataclasses.asdict(Choice.of(member)) for member in blend.members],
        "spaces": [_curves(space) for space in blend.spaces.values()],
        "trend": trend and {"curves": _curves(trend.space), "offset": trend.offset, "ceiling": trend.ceiling},
        "calibration": fitted.calibration._asdict(),
        "territory": fitted.territory._asdict(),
        "sample": fitted.sample,
    }


def restore_fitted(state: dict[str, Any], task: Task) -> Fitted:
    """The inverse of `export_fitted`, given the task that the saved cells and targets make."""
    if task.targets.ndim != 1 or task.cells.shape != (len(task.targets), len(task.columns)):
        raise ValueError("The cells need a row for each target and a column for each one in use.")
    task = task._replace(dtype=np.float32 if state["is_single_precision"] else np.float64)
    members = [Choice(**choice).member() for choice in state["choices"]]
    recipes = dict.fromkeys(member.recipe for member in members)
    spaces = {recipe: _space(curves) for recipe, curves in zip(recipes, state["spaces"], strict=True)}
    saved = state["trend"]
    trend = saved and Trend(_space(saved["curves"]), saved["offset"], saved["ceiling"])
    return Fitted(
        Blend(task, task.voters(), members, spaces, trend),
        Calibration(**state["calibration"]),
        Territory(**state["territory"]),
        state["sample"],
    )


def _curves(space: Space) -> list[dict[str, Any]]:
    return [curve._asdict() for curve in space.curves]


def _space(curves: list[dict[str, Any]]) -> Space:
    return Space([Curve(**curve) for curve in curves])
