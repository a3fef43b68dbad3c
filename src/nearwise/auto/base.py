"""What the automatic classifier and regressor share: fitting, explaining and being saved."""

import dataclasses
import numbers
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as narwhals
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, column_or_1d
from threadpoolctl import threadpool_limits

from nearwise.auto.blend import Answer, Blend
from nearwise.auto.choices import Choice, checked_pins, make_plan
from nearwise.auto.columns import UNSEEN, Column, read_queries, read_training
from nearwise.auto.explaining import gather, scaled_values
from nearwise.auto.frames import CATEGORY, Frame, is_missing, one_row
from nearwise.auto.honesty import Calibration, Estimate, HeldOut, Territory, estimate, warnings_about
from nearwise.auto.progress import Progress
from nearwise.auto.selection import select
from nearwise.auto.space import Curve, Space
from nearwise.auto.task import Task, fingerprints, shuffled
from nearwise.auto.trend import Trend
from nearwise.estimators.explanation import Explanation, Neighbour, as_python, printable, reasons
from nearwise.runtime.threads import count_threads
from nearwise.search.arrays import read_only
from nearwise.search.driver import TIE_TOLERANCE
from nearwise.storage import Saveable
from nearwise.voting.counts import Classes

# Fitted attributes that are saved as they are, under their names less the underscore.
_SAVED = (
    "id_column",
    "target_name",
    "estimated_score",
    "estimated_score_error",
    "baseline_score",
    "k_scores",
    "feature_importances",
    "warnings",
    "metadata",
)


class Assessment(NamedTuple):
    """All that a model can say of some rows. `probabilities` or `interval` is None."""

    prediction: np.ndarray
    probabilities: np.ndarray | None
    interval: np.ndarray | None
    is_far: np.ndarray
    is_empty: np.ndarray
    distance: np.ndarray


class AutoModel(Saveable, BaseEstimator):
    ignore: Any
    id_column: Any
    categorical: Any
    numeric: Any
    random_state: int
    n_jobs: int | None
    device: str
    progress: Any

    def __sklearn_is_fitted__(self) -> bool:
        return "_blend" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _number_targets(self, y: np.ndarray) -> np.ndarray:
        """Learn what the targets are, and return them as float64."""
        raise NotImplementedError

    def _named(self, targets: np.ndarray) -> np.ndarray:
        """The inverse of `_number_targets`."""
        return targets

    def _classes(self, targets: np.ndarray) -> Classes | None:
        return None

    # Fitting

    def fit(self, X: Any, y: Any) -> Self:
        """Read the table, learn and choose, and keep a copy of the columns in use."""
        for name in ("_blend", "feature_names_in_"):
            self.__dict__.pop(name, None)
        pins = checked_pins(self.get_params(deep=False))
        # Our threads are busy enough, and a sum that BLAS splits among its own depends on how many it has.
        with Progress(self.progress) as progress, threadpool_limits(1, "blas"):
            progress.begin("Reading the columns", 0.05)
            task = self._read(X, y)
            order = shuffled(task, task.voters(), self.random_state)
            plan = make_plan(task, len(order), pins)
            # Textbook distances keep every digit. Learned ones have none to lose, and float32 is faster.
            if pins["scale"] != "none" and any(recipe.learn != "none" for recipe in plan.recipes):
                task = task._replace(dtype=np.float32)
            progress.step()
            outcome = select(task, order, plan, self.random_state, progress)

            progress.begin("Checking the fit", 1.0)
            scored, answer = outcome.scored, outcome.answer
            predicted = np.empty(0) if answer is None else answer.predicted
            scores = Estimate() if answer is None else estimate(task, scored, predicted, outcome.guesses)
            self.estimated_score_, self.estimated_score_error_, self.baseline_score_, _ = scores
            self.held_out_ = HeldOut(scored, self._named(task.targets[scored]), self._named(predicted))
            self._calibration = Calibration(1.0, np.empty(0))
            if answer is not None and task.classes is None:
                self._calibration = Calibration.of(task.targets[scored], answer)
            self._territory, self._sample = Territory.of(outcome.blend, order[:1000]), order[:128].copy()
            self.warnings_ = warnings_about(task, order, scores, self._territory)
            self.k_scores_ = outcome.k_scores
            losses = outcome.losses.clip(0) if outcome.losses.max() > 0 else np.ones(len(task.columns))
            self.feature_importances_ = np.zeros(self.n_features_in_)
            self.feature_importances_[[not column.left_out for column in self.columns_]] = (
                losses / losses.sum()
            )
            self.metadata_: dict[str, Any] = {}
            progress.step()
        self._adopt(outcome.blend)
        return self

    def _read(self, X: Any, y: Any) -> Task:
        frame = Frame(X)
        if not frame.count or not frame.names:
            raise ValueError(
                f"The table is empty: it has {frame.count} row(s) and {len(frame.names)} feature(s) "
                f"(shape={frame.count, len(frame.names)}) while a minimum of 1 is required."
            )
        self.target_name_, given = _read_targets(y, frame.count, type(self).__name__)
        targets = self._number_targets(given)
        reading = read_training(frame, self.ignore, self.id_column, self.categorical, self.numeric)
        self.columns_, cells, self.id_column_, self._ids = reading
        if frame.is_named:
            self.feature_names_in_ = np.array(frame.names, object)
        return self._task(cells, targets, np.float64)

    def _task(self, cells: np.ndarray, targets: np.ndarray, dtype: type) -> Task:
        self.n_features_in_, self.n_samples_fit_ = len(self.columns_), len(cells)
        columns = [column for column in self.columns_ if not column.left_out]
        threads = count_threads(self.n_jobs)
        return Task(
            read_only(cells), columns, read_only(targets), self._classes(targets), dtype, threads, self.device
        )

    def _adopt(self, blend: Blend) -> None:
        self.choices_ = [Choice.of(member) for member in blend.members]
        self.n_neighbors_, self.weights_ = self.choices_[0].n_neighbors, self.choices_[0].weights
        self._blend = blend

    # Predicting

    def _cells(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frame = X if isinstance(X, Frame) else Frame(X)
        by_name = frame.is_named and hasattr(self, "feature_names_in_")
        if not by_name and len(frame.names) != self.n_features_in_:
            raise ValueError(
                f"X has {len(frame.names)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return read_queries(frame, self.columns_, by_name)

    def predict(self, X: Any) -> np.ndarray:
        """The prediction for each row. Columns are matched by name, or by position in an array."""
        cells = self._cells(X)
        return self._named(self._blend.answer(cells).predicted)

    def assess(self, X: Any, coverage: float = 0.9) -> Assessment:
        """Each row's prediction, its probabilities or interval, and whether it is far or empty, in one pass.

        `distance` is that of the nearest training row, in the space of the first of `choices_`.
        """
        if not (isinstance(coverage, numbers.Real) and 0 < float(coverage) < 1):
            raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}.")
        cells = self._cells(X)
        task, answer = self._blend.task, self._blend.answer(cells, with_scatter=True)
        return Assessment(
            self._named(answer.predicted),
            answer.shares if task.classes else None,
            None if task.classes else self._calibration.intervals(answer, coverage, task.targets),
            self._territory.is_far(cells, answer),
            answer.is_empty,
            answer.nearest,
        )

    def embed(self, X: Any = None) -> np.ndarray:
        """The coordinates of rows, or of the training rows, in the space of the first of `choices_`."""
        check_is_fitted(self)
        return self._blend.leader.place(self._blend.task.cells if X is None else self._cells(X))

    # The training rows

    def is_training_row(self, X: Any) -> np.ndarray:
        """Whether each row has the same values as some training row, in all the columns in use."""
        cells, task = self._cells(X), self._blend.task
        return np.isin(fingerprints(cells, task.columns), fingerprints(task.cells, task.columns))

    @property
    def training_targets_(self) -> np.ndarray:
        """The targets that `fit` was given."""
        check_is_fitted(self)
        return self._named(self._blend.task.targets)

    @property
    def training_ids_(self) -> np.ndarray:
        """The id column's values, or else those of a pandas index, or else the rows' positions."""
        check_is_fitted(self)
        return np.arange(self.n_samples_fit_) if self._ids is None else read_only(self._ids)

    def training_rows(self, positions: Any = None) -> dict[str, np.ndarray]:
        """The raw values of some training rows, or of all, in the id column and the columns in use."""
        check_is_fitted(self)
        task, some = self._blend.task, slice(None) if positions is None else np.asarray(positions, np.int64)
        ids = {} if self.id_column_ is None else {self.id_column_: self.training_ids_[some]}
        return ids | {column.name: column.raw(task.cells[some, at]) for at, column in enumerate(task.columns)}

    # Explaining

    def explain(self, row: Any) -> Explanation:
        """The training rows behind one prediction. `row` is a dict, Series, list or table of one row."""
        frame = Frame(one_row(row))
        if frame.count != 1:
            raise ValueError(f"explain takes one row, not {frame.count}.")
        cells, by_name = self._cells(frame), frame.is_named and hasattr(self, "feature_names_in_")
        in_use = [(at, column) for at, column in enumerate(self.columns_) if not column.left_out]
        unseen = {
            column.name: as_python(frame.cells(frame.find(column.name) if by_name else at).raw())[0]
            for (at, column), cell in zip(in_use, cells[0])
            if column.kind == CATEGORY and cell == UNSEEN
        }
        return self._explain(cells, None, unseen)

    def explain_training_row(self, position: int) -> Explanation:
        """As `explain`, for the training row at a position, which is left out of its own vote."""
        check_is_fitted(self)
        if not 0 <= position < self.n_samples_fit_:
            raise ValueError(f"There is no row {position} among the {self.n_samples_fit_} training rows.")
        rows = np.array([position])
        return self._explain(self._blend.task.cells[rows], self._blend.own_places(rows), {})

    def _explain(self, query: np.ndarray, own: np.ndarray | None, unseen: dict[str, Any]) -> Explanation:
        blend, task = self._blend, self._blend.task
        answer, names = blend.answer(query, own), [column.name for column in task.columns]
        prediction = self._named(answer.predicted).tolist()[0]
        labels = self._named(np.arange(answer.shares.shape[1])).tolist() if task.classes else []
        probabilities = dict(zip(labels, answer.shares[0].tolist())) if task.classes else None
        row = _records(task.columns, query)[0] | unseen
        notes = self._notes(query, answer, unseen)
        if answer.is_empty[0]:
            return Explanation(prediction, probabilities, row, [], notes=notes)

        evidence = gather(blend, query, own, answer, self._sample)
        rows, cells = evidence.rows, task.cells[evidence.rows]
        scaled = scaled_values(blend, np.vstack([query, cells]))
        ids = as_python(rows if self._ids is None else self._ids[rows])
        targets = self._named(task.targets[rows]).tolist()
        neighbours = [
            Neighbour(
                int(rows[at]),
                ids[at],
                values,
                targets[at],
                float(evidence.distances[at]),
                float(evidence.shares[at]),
                *reasons(names, evidence.sizes[at], evidence.typical),
                float(evidence.adjustments[at]),
                scaled[1 + at],
            )
            for at, values in enumerate(_records(task.columns, cells))
        ]
        return Explanation(prediction, probabilities, row, neighbours, scaled[0], notes)

    def _notes(self, query: np.ndarray, answer: Answer, unseen: dict[str, Any]) -> list[str]:
        if answer.is_empty[0]:
            return ["Every cell is empty, so this is the prediction for the training rows as a whole."]
        notes = [f"No training row has {value!r} in column {name!r}." for name, value in unseen.items()]
        if self._territory.is_far(query, answer)[0]:
            notes.append(
                "This row lies far from all the training rows, so its neighbours say little about it."
            )
        classes = self._blend.task.classes
        if classes and self._blend.trend:
            notes.append("The shares allow for the trend: a class gains if it is likelier here than nearby.")
        if classes and np.count_nonzero(answer.shares >= answer.shares.max() * (1 - TIE_TOLERANCE)) > 1:
            winner = (
                "the class with the nearest member" if classes.nearest_wins else "the first class in order"
            )
            notes.append(f"The vote is split, and goes to {winner}.")
        return notes

    def summary(self) -> str:
        """How each column was read, what was chosen, how well it should do, and any warnings."""
        check_is_fitted(self)
        measure, guess = ("accuracy", "commonest answer") if self._blend.task.classes else ("R²", "average")
        width = max(len(column.name) for column in self.columns_)
        lines = [
            f"{type(self).__name__} on {self.n_samples_fit_:,} rows",
            "Columns:",
            *(f"  {column.name:{width}}  {column}" for column in self.columns_),
            "Chosen:",
            *(f"  {choice.weight:4.0%}  {choice}" for choice in self.choices_),
        ]
        if len(self.held_out_.positions):
            lines.append(
                f"Estimated {measure}: {self.estimated_score_:.3f} ± {self.estimated_score_error_:.3f} "
                f"(always guessing the {guess}: {self.baseline_score_:.3f})"
            )
        return "\n".join(map(printable, [*lines, *(f"Warning: {each}" for each in self.warnings_)]))

    # Saving. docs/automatic.md describes the fields.

    def _export(self) -> dict[str, Any]:
        check_is_fitted(self)
        blend, trend, parameters = self._blend, self._blend.trend, self.get_params(deep=False)
        for name in ("ignore", "categorical", "numeric"):
            if isinstance(parameters[name], set | frozenset):
                parameters[name] = sorted(parameters[name], key=str)
        return {
            "parameters": parameters | {"progress": None if callable(self.progress) else self.progress},
            "columns": [dataclasses.asdict(column) for column in self.columns_],
            "is_named": hasattr(self, "feature_names_in_"),
            "cells": blend.task.cells,
            "targets": blend.task.targets,
            "ids": self._ids,
            "is_single_precision": blend.task.dtype is np.float32,
            "choices": [dataclasses.asdict(choice) for choice in self.choices_],
            "spaces": [_curves(space) for space in blend.spaces.values()],
            "trend": trend
            and {"curves": _curves(trend.space), "offset": trend.offset, "ceiling": trend.ceiling},
            "held_out": self.held_out_._asdict(),
            "calibration": self._calibration._asdict(),
            "territory": self._territory._asdict(),
            "sample": self._sample,
            **{name: getattr(self, f"{name}_") for name in _SAVED},
        }

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["parameters"] | {"device": state["device"]})
        model._take_state(state)
        return model

    def _take_state(self, state: dict[str, Any]) -> None:
        self.__dict__.update({f"{name}_": state[name] for name in _SAVED})
        self.columns_ = [Column(**column) for column in state["columns"]]
        if state["is_named"]:
            self.feature_names_in_ = np.array([column.name for column in self.columns_], object)
        self._ids, self._sample, self.held_out_ = state["ids"], state["sample"], HeldOut(**state["held_out"])
        self._calibration, self._territory = (
            Calibration(**state["calibration"]),
            Territory(**state["territory"]),
        )
        cells, targets = (np.asarray(state[name], np.float64) for name in ("cells", "targets"))
        task = self._task(cells, targets, np.float32 if state["is_single_precision"] else np.float64)
        if targets.ndim != 1 or cells.shape != (len(targets), len(task.columns)):
            raise ValueError("The cells need a row for each target and a column for each one in use.")
        members = [Choice(**choice).member() for choice in state["choices"]]
        recipes = dict.fromkeys(member.recipe for member in members)
        spaces = {recipe: _space(curves) for recipe, curves in zip(recipes, state["spaces"], strict=True)}
        saved = state["trend"]
        trend = saved and Trend(_space(saved["curves"]), saved["offset"], saved["ceiling"])
        self._adopt(Blend(task, task.voters(), members, spaces, trend))


def _curves(space: Space) -> list[dict[str, Any]]:
    return [curve._asdict() for curve in space.curves]


def _space(curves: list[dict[str, Any]]) -> Space:
    return Space([Curve(**curve) for curve in curves])


def _records(columns: list[Column], cells: np.ndarray) -> list[dict[str, Any]]:
    values = [as_python(column.raw(cells[:, at])) for at, column in enumerate(columns)]
    return [{column.name: value for column, value in zip(columns, row)} for row in zip(*values)]


def _read_targets(y: Any, count: int, model: str) -> tuple[str | None, np.ndarray]:
    """The name of `y`, and its values."""
    if y is None:
        raise ValueError(f"{model} requires y to be passed, but the target y is None.")
    series = narwhals.from_native(y, series_only=True, pass_through=True)
    name = series.name if isinstance(series, narwhals.Series) else None
    values = np.asarray(series.to_numpy() if isinstance(series, narwhals.Series) else y)
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    values = values if values.ndim == 1 else column_or_1d(values, warn=True)
    if len(values) != count:
        raise ValueError(f"X and y have inconsistent numbers of samples: {count} and {len(values)}.")
    is_empty = np.fromiter(map(is_missing, values), np.bool_) if values.dtype == object else values != values
    if is_empty.any():
        raise ValueError(
            f"y is empty or NaN in {is_empty.sum():,} row(s), first at row {is_empty.argmax()}. Drop them."
        )
    return None if name in (None, "") else str(name), values
