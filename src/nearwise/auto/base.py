"""The methods and attributes that the automatic classifier and regressor share."""

import copy
import dataclasses
import numbers
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from nearwise.auto.diagnostics.estimates import HeldOut
from nearwise.auto.diagnostics.explaining import explain
from nearwise.auto.diagnostics.intervals import extrapolation_doubt
from nearwise.auto.diagnostics.summary import summarise
from nearwise.auto.fitting import Fitted, fit_task
from nearwise.auto.progress import Progress
from nearwise.auto.saving import export_fitted, restore_fitted
from nearwise.auto.selection.choices import Choice, checked_pins
from nearwise.auto.selection.ordering import fingerprints
from nearwise.auto.targets import read_targets
from nearwise.auto.task import Task
from nearwise.auto.views import Queries
from nearwise.evaluation import Assessment, Background, Explanation
from nearwise.runtime import count_threads, one_blas_thread, read_only
from nearwise.storage import Saveable
from nearwise.tables import (
    SOURCE,
    Column,
    Frame,
    QueryReader,
    Spelling,
    one_row,
    read_training,
    unseen_values,
)
from nearwise.voting import Classes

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


class AutoModel(Saveable, BaseEstimator):
    """A subclass says what its targets are."""

    ignore: Any
    id_column: Any
    categorical: Any
    numeric: Any
    n_jobs: int | None
    device: str
    progress: Any

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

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
        """Read the table, learn and choose, and keep a copy of the columns in use.

        A fit that fails or is interrupted leaves the model as it was.
        """
        draft = copy.copy(self)
        with Progress(self.progress) as progress, one_blas_thread():
            draft._fit(X, y, progress)
        self.__dict__ = draft.__dict__
        return self

    def _fit(self, X: Any, y: Any, progress: Progress) -> None:
        pins = checked_pins(self.get_params(deep=False))
        progress.begin("Reading the columns", 0.05)
        frame = Frame(X)
        frame.check_size()
        self.target_name_, given = read_targets(y, frame.count, type(self).__name__)
        targets = self._number_targets(given)
        reading = read_training(frame, self.ignore, self.id_column, self.categorical, self.numeric)
        self.columns_, cells, self.id_column_, self._ids, spelling = reading
        progress.step()

        fitted, (scores, held_out, self.k_scores_, importances, self.warnings_) = fit_task(
            self._task(cells, targets), pins, progress
        )
        self.estimated_score_, self.estimated_score_error_, self.baseline_score_, *_ = scores
        self.held_out_ = HeldOut(held_out.positions, *map(self._named, held_out[1:]))
        self.feature_importances_ = np.zeros(len(self.columns_))
        self.feature_importances_[[not column.left_out for column in self.columns_]] = importances
        learned = spelling.to_save()
        self.metadata_: dict[str, Any] = {SOURCE: learned} if learned != Spelling().to_save() else {}
        self._adopt(fitted, frame.is_named)

    def _task(self, cells: np.ndarray, targets: np.ndarray) -> Task:
        columns, classes = [column for column in self.columns_ if not column.left_out], self._classes(targets)
        return Task(read_only(cells), columns, read_only(targets), classes, self.n_jobs, self.device)

    def _adopt(self, fitted: Fitted, is_named: bool) -> None:
        self.n_features_in_, self.n_samples_fit_ = len(self.columns_), len(fitted.blend.task.cells)
        self.feature_names_in_ = np.array([column.name for column in self.columns_], object)
        if not is_named:
            del self.feature_names_in_
        self.choices_ = [Choice.of(member) for member in fitted.blend.members]
        self.n_neighbors_, self.weights_ = self.choices_[0].n_neighbors, self.choices_[0].weights
        self._fitted = fitted
        self._reader = QueryReader(fitted.blend.task.columns)

    # Predicting

    def _frame(self, X: Any) -> Frame:
        """`X`, ready to be read by the names of the training columns."""
        check_is_fitted(self)
        frame = Frame(X)
        if not (frame.is_named and hasattr(self, "feature_names_in_")):
            if len(frame.names) != self.n_features_in_:
                raise ValueError(
                    f"X has {len(frame.names)} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            frame.rename([column.name for column in self.columns_])
        frame.match([column.name for column in self.columns_])
        return frame

    def _cells(self, frame: Frame) -> np.ndarray:
        return self._reader.read(frame, self.metadata_.get(SOURCE, {}))

    def _queries(self, X: Any) -> Queries:
        return Queries(self._cells(self._frame(X)), None, count_threads(self.n_jobs))

    def predict(self, X: Any) -> np.ndarray:
        """The prediction for each row. Columns are matched by name, or by position in an array."""
        queries = self._queries(X)
        return self._named(self._fitted.blend.answer(queries).predicted)

    def assess(self, X: Any, coverage: float = 0.9) -> Assessment:
        """Each row's prediction, its probabilities or interval, and whether it is far or empty, in one pass.

        `distance` is that of the nearest training row, in the space of the first of `choices_`.
        """
        if not (isinstance(coverage, numbers.Real) and 0 < float(coverage) < 1):
            raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}.")
        queries, (blend, calibration, domain, _) = self._queries(X), self._fitted
        task, answer = blend.task, blend.answer(queries, with_shares=True, with_scatter=True)
        interval = None
        if task.classes is None:
            importances = self.feature_importances_[[not column.left_out for column in self.columns_]]
            doubt = extrapolation_doubt(blend, queries.cells, importances)
            interval = calibration.intervals(answer, coverage, task.targets, doubt)
        return Assessment(
            self._named(answer.predicted),
            answer.shares if task.classes else None,
            interval,
            domain.is_far(queries.cells, answer),
            answer.is_empty,
            answer.nearest,
        )

    def embed(self, X: Any = None) -> np.ndarray:
        """The coordinates of rows, or of the training rows, in the space of the first of `choices_`."""
        cells = self._training().cells if X is None else self._queries(X).cells
        return self._fitted.blend.leader.place(cells, count_threads(self.n_jobs))

    # The training rows

    def _training(self) -> Task:
        check_is_fitted(self)
        return self._fitted.blend.task

    def is_training_row(self, X: Any) -> np.ndarray:
        """Whether each row has the same values as some training row, in all the columns in use."""
        return np.isin(fingerprints(self._queries(X).cells.T), fingerprints(self._training().cells.T))

    @property
    def training_targets_(self) -> np.ndarray:
        """The targets that `fit` was given."""
        return self._named(self._training().targets)

    @property
    def training_ids_(self) -> np.ndarray:
        """The id column's values, or else those of a pandas index, or else the rows' positions."""
        check_is_fitted(self)
        return np.arange(self.n_samples_fit_) if self._ids is None else read_only(self._ids)

    def training_rows(self, positions: Any = None) -> dict[str, np.ndarray]:
        """The raw values of some training rows, or of all, in the id column and the columns in use."""
        task, some = self._training(), slice(None) if positions is None else np.asarray(positions, np.int64)
        ids = {} if self.id_column_ is None else {self.id_column_: self.training_ids_[some]}
        return ids | {column.name: column.raw(task.cells[some, at]) for at, column in enumerate(task.columns)}

    # Explaining

    def explain(self, row: Any) -> Explanation:
        """The training rows behind one prediction. `row` is a dict, Series, list or table of one row."""
        frame, columns = self._frame(one_row(row)), self._training().columns
        if frame.count != 1:
            raise ValueError(f"explain takes one row, not {frame.count}.")
        cells = self._cells(frame)
        return self._explain(Queries(cells), unseen_values(frame, columns, cells[0]))

    def explain_training_row(self, position: int) -> Explanation:
        """As `explain`, for the training row at a position, which is left out of its own vote."""
        if not 0 <= position < len(self._training().cells):
            raise ValueError(f"There is no row {position} among the {self.n_samples_fit_} training rows.")
        return self._explain(self._fitted.blend.left_out(np.array([position])), {})

    def _explain(self, query: Queries, unseen: dict[str, Any]) -> Explanation:
        query = query._replace(threads=count_threads(self.n_jobs))  # a first query may build an engine
        importances = dict(zip((column.name for column in self.columns_), self.feature_importances_.tolist()))
        background = Background(self.target_name_, self.id_column_, self.choices_, importances)
        return explain(self._fitted, query, getattr(self, "classes_", None), self._ids, unseen, background)

    def summary(self) -> str:
        """How each column was read, what was chosen, how well it should do, and any warnings."""
        check_is_fitted(self)
        return summarise(self)

    # Saving. docs/appendix/file-format.md describes the fields.

    def _export(self) -> dict[str, Any]:
        check_is_fitted(self)
        parameters = self.get_params(deep=False)
        for name in ("ignore", "categorical", "numeric"):
            if isinstance(parameters[name], set | frozenset):
                parameters[name] = sorted(parameters[name], key=str)
        return {
            "parameters": parameters | {"progress": None if callable(self.progress) else self.progress},
            "columns": [dataclasses.asdict(column) for column in self.columns_],
            "is_named": hasattr(self, "feature_names_in_"),
            "ids": self._ids,
            "held_out": self.held_out_._asdict(),
            **export_fitted(self._fitted),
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
        self._ids, self.held_out_ = state["ids"], HeldOut(**state["held_out"])
        task = self._task(*(np.asarray(state[name], np.float64) for name in ("cells", "targets")))
        self._adopt(restore_fitted(state, task), state["is_named"])
