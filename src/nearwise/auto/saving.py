"""What a fit has learned, as fields of the model file. docs/appendix/file-format.md describes them."""

import dataclasses
from typing import Any

import numpy as np

from nearwise.auto.blend import Blend
from nearwise.auto.diagnostics.domain import Domain
from nearwise.auto.diagnostics.intervals import Calibration
from nearwise.auto.embedding.base import Embedding
from nearwise.auto.embedding.curves import Curves
from nearwise.auto.routing import COPY, Fitted, Router
from nearwise.auto.selection.choices import Choice
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.shrinkage import Shrinkage
from nearwise.auto.task import Task
from nearwise.auto.trend import Trend
from nearwise.evaluation import LIKE, UNLIKE


def export_router(router: Router) -> dict[str, Any]:
    """The fields."""
    task = router.fits[0].blend.task
    return {
        "cells": task.cells,
        "targets": task.targets,
        "is_single_precision": task.dtype is np.float32,
        "routing": router._asdict()
        | {"fits": [*map(_export_fit, router.fits)], "goal": router.goal._asdict()},
    }


def _export_fit(fitted: Fitted) -> dict[str, Any]:
    blend, trend = fitted.blend, fitted.blend.trend
    fields = {
        "kind": fitted.kind,
        "shrinkage": fitted.shrinkage._asdict(),
        "calibration": fitted.calibration._asdict(),
    }
    if fitted.kind in (COPY, UNLIKE):  # the rest is that of the fit for like rows
        return fields | {"beyond": fitted.beyond}
    return fields | {
        "choices": [dataclasses.asdict(Choice.of(member)) for member in blend.members],
        "spaces": [space.export() for space in blend.spaces.values()],
        "space_kinds": [space.kind for space in blend.spaces.values()],
        "trend": trend and {"curves": trend.space.export(), "offset": trend.offset, "ceiling": trend.ceiling},
        "margins": blend.task.margins,
        "domain": fitted.domain._asdict(),
        "importances": fitted.importances,
    }


def restore_router(state: dict[str, Any], task: Task) -> Router:
    """The inverse of `export_router`, given the task that the saved cells and targets make."""
    if task.targets.ndim != 1 or task.cells.shape != (len(task.targets), len(task.columns)):
        raise ValueError("The cells need a row for each target and a column for each one in use.")
    task, routing = (
        task._replace(dtype=np.float32 if state["is_single_precision"] else np.float64),
        state["routing"],
    )
    fits: list[Fitted] = []
    for saved in routing["fits"]:
        kind, shrinkage, calibration = (
            saved["kind"],
            Shrinkage(**saved["shrinkage"]),
            Calibration(**saved["calibration"]),
        )
        if kind in (COPY, UNLIKE):
            like = fits[0].blend
            blend = like.revoted(like.members[0].alone()) if kind == COPY else like
            fits.append(
                Fitted(
                    kind, blend, shrinkage, calibration, fits[0].domain, fits[0].importances, saved["beyond"]
                )
            )
        else:
            blend = _restore_blend(saved, task._replace(margins=saved["margins"]))
            fits.append(
                Fitted(kind, blend, shrinkage, calibration, Domain(**saved["domain"]), saved["importances"])
            )
    return Router(**routing | {"fits": fits, "goal": Goal(**routing["goal"])})


def _restore_blend(saved: dict[str, Any], task: Task) -> Blend:
    members = [Choice(**choice).member() for choice in saved["choices"]]
    recipes = dict.fromkeys(member.recipe for member in members)
    spaces = {
        recipe: Embedding.of_kind(kind).restore(space)
        for recipe, kind, space in zip(recipes, saved["space_kinds"], saved["spaces"], strict=True)
    }
    trend = saved["trend"] and Trend(
        Curves.restore(saved["trend"]["curves"]), saved["trend"]["offset"], saved["trend"]["ceiling"]
    )
    return Blend(task, task.voters(), members, spaces, trend)


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    """The fields of a file in any format. Before format 3, a model knew only of rows like its own."""
    if "routing" in state:
        return state
    fit = {name: state[name] for name in ("choices", "spaces", "trend", "calibration")} | {
        "kind": LIKE,
        "shrinkage": {},
        "space_kinds": state.get("space_kinds", [Curves.kind] * len(state["spaces"])),
        "margins": 0.0,
        "domain": state["territory"] | {"sample": state["sample"]},
        "importances": state["feature_importances"][[not column["left_out"] for column in state["columns"]]],
    }
    goal = Goal()
    if "classes" in state:
        goal = Goal.of(
            None, None, None, state["classes"].tolist(), np.bincount(state["targets"].astype(np.int64))
        )
    return state | {
        "routing": Router([], 0, goal, (), {}, 0.0)._asdict() | {"fits": [fit], "goal": goal._asdict()},
        "estimates": {LIKE: state["estimated_score"]},
        "estimate_errors": {LIKE: state["estimated_score_error"]},
        "group_column": None,
        "time_columns": [],
        "mistakes": None,
    }
