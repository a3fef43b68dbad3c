"""What a fit has learned, as fields of the model file. docs/appendix/file-format.md describes them."""

import dataclasses
from typing import Any

import numpy as np

from nearwise.auto.blend import Blend
from nearwise.auto.diagnostics.domain import Domain
from nearwise.auto.diagnostics.intervals import Calibration
from nearwise.auto.embedding.base import Embedding
from nearwise.auto.embedding.curves import Curves
from nearwise.auto.fitting import Fitted
from nearwise.auto.selection.choices import Choice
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
        "spaces": [space.export() for space in blend.spaces.values()],
        "space_kinds": [space.kind for space in blend.spaces.values()],
        "trend": trend and {"curves": trend.space.export(), "offset": trend.offset, "ceiling": trend.ceiling},
        "calibration": fitted.calibration._asdict(),
        "territory": fitted.domain._asdict(),
        "sample": fitted.sample,
    }


def restore_fitted(state: dict[str, Any], task: Task) -> Fitted:
    """The inverse of `export_fitted`, given the task that the saved cells and targets make."""
    if task.targets.ndim != 1 or task.cells.shape != (len(task.targets), len(task.columns)):
        raise ValueError("The cells need a row for each target and a column for each one in use.")
    task = task._replace(dtype=np.float32 if state["is_single_precision"] else np.float64)
    members = [Choice(**choice).member() for choice in state["choices"]]
    recipes = dict.fromkeys(member.recipe for member in members)
    kinds = state.get("space_kinds", [Curves.kind] * len(recipes))
    spaces = {
        recipe: Embedding.of_kind(kind).restore(saved)
        for recipe, kind, saved in zip(recipes, kinds, state["spaces"], strict=True)
    }
    saved = state["trend"]
    trend = saved and Trend(Curves.restore(saved["curves"]), saved["offset"], saved["ceiling"])
    return Fitted(
        Blend(task, task.voters(), members, spaces, trend),
        Calibration(**state["calibration"]),
        Domain(**state["territory"]),
        state["sample"],
    )
