"""The methods and attributes that the automatic classifier and regressor share."""

import copy
import dataclasses
import numbers
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from nearwise.auto.dependence.groups import GroupReader, read_groups
from nearwise.auto.dependence.times import TimeReader, read_times
from nearwise.auto.diagnostics.drift import Drift, DriftWatch
from nearwise.auto.diagnostics.evidence import Evidence, evidence_for, worst_answers
from nearwise.auto.diagnostics.explaining import Wording, explain, notes_on
from nearwise.auto.diagnostics.held_out import MOST_KEPT_CLASSES, HeldOut
from nearwise.auto.diagnostics.summary import summarise
from nearwise.auto.fitting import Findings, fit_task
from nearwise.auto.progress import Progress
from nearwise.auto.routing import Fitted, Router
from nearwise.auto.saving import export_router, migrated, restore_router
from nearwise.auto.selection.choices import Choice, checked_pins
from nearwise.auto.selection.ordering import fingerprints
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.targets import read_targets
from nearwise.auto.task import Task
from nearwise.auto.views import Queries
from nearwise.evaluation import Assessment, Explanation, lowest_kind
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
    "estimates",
    "estimate_errors",
    "group_column",
    "time_columns",
    "k_scores",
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

    # Under scikit-learn's metadata routing, these reach `fit` unasked: to drop them would flatter the score.
    __metadata_request__fit: ClassVar = {"groups": True, "time": True}

    def __sklearn_is_fitted__(self) -> bool:
        return "_router" in vars(self)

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

    def _goal(self, targets: np.ndarray) -> Goal:
        return Goal()

    # Fitting

    def fit(self, X: Any, y: Any, groups: Any = None, time: Any = None) -> Self:
        """Read the table, learn and choose, and keep a copy of the columns in use.

        A fit that fails or is interrupted leaves the model as it was.

        Parameters
        ----------
        X : table
            A pandas, Polars or Arrow frame, a dict of columns, or an array.
        y : one label or number for each row
        groups, time : a column's name, one value for each row, None or False
            Which rows belong together, as a patient's visits do, and when each row was. The model is then
            the best one for new groups or for later rows, and is scored on such rows. None looks for a
            column by its name and kind. False says that there is none. The time may also be a list of
            names, such as those of the year, the month and the day.

        Returns
        -------
        self
        """
        draft = copy.copy(self)
        with Progress(self.progress) as progress, one_blas_thread():
            draft._fit(X, y, groups, time, progress)
        self.__dict__ = draft.__dict__
        return self

    def _fit(self, X: Any, y: Any, groups: Any, time: Any, progress: Progress) -> None:
        pins = checked_pins(self.get_params(deep=False))
        progress.begin("Reading the columns", 0.05)
        frame = Frame(X)
        frame.check_size()
        self.target_name_, given = read_targets(y, frame.count, type(self).__name__)
        targets = self._number_targets(given)
        goal = self._goal(targets)
        reading = read_training(frame, self.ignore, self.id_column, self.categorical, self.numeric)
        self.columns_, cells, self.id_column_, self._ids, spelling = reading
        task = self._task(cells, targets)
        groups = read_groups(groups, frame, self.columns_, self.id_column_, task)
        times = read_times(time, frame, self.columns_)
        self.group_column_: Any = groups.column if groups else None
        self.time_columns_ = list(times.columns) if times else []
        progress.step()

        router, findings = fit_task(task, groups, times, pins, goal, progress)
        learned = spelling.to_save()
        self.metadata_: dict[str, Any] = {SOURCE: learned} if learned != Spelling().to_save() else {}
        self._adopt(router, frame.is_named)
        self._note(findings)

    def _note(self, findings: Findings) -> None:
        estimates, lowest, self.k_scores_, self.warnings_ = findings
        self.estimates_ = {kind: each.score for kind, each in estimates.items()}
        self.estimate_errors_ = {kind: each.error for kind, each in estimates.items()}
        self.estimated_score_, self.estimated_score_error_, self.baseline_score_ = lowest.estimate
        rows, answer, classes = lowest.scored.rows, lowest.scored.answer, getattr(self, "classes_", ())
        shares = (
            answer.shares.reshape(len(rows), len(classes)) if 0 < len(classes) <= MOST_KEPT_CLASSES else None
        )
        self._hold_out(rows, self.training_targets_[rows], self._named(answer.predicted), shares)
        self._mistakes: list[tuple[int, Evidence]] | None = lowest.mistakes

    def _hold_out(
        self, positions: np.ndarray, targets: np.ndarray, predictions: np.ndarray, probabilities: Any = None
    ) -> None:
        labels = getattr(self, "classes_", None), getattr(self, "positive_", None)
        self.held_out_ = HeldOut(positions, targets, predictions, probabilities, *labels)

    def _task(self, cells: np.ndarray, targets: np.ndarray) -> Task:
        columns, classes = [column for column in self.columns_ if not column.left_out], self._classes(targets)
        return Task(read_only(cells), columns, read_only(targets), classes, self.n_jobs, self.device)

    def _adopt(self, router: Router, is_named: bool) -> None:
        main = router.fits[router.main]
        self.n_features_in_, self.n_samples_fit_ = len(self.columns_), len(main.blend.task.cells)
        self.feature_names_in_ = np.array([column.name for column in self.columns_], object)
        if not is_named:
            del self.feature_names_in_
        self.feature_importances_ = np.zeros(len(self.columns_))
        self.feature_importances_[[not column.left_out for column in self.columns_]] = main.importances
        self.choices_ = [Choice.of(member) for member in main.blend.members]
        self.n_neighbors_, self.weights_ = self.choices_[0].n_neighbors, self.choices_[0].weights
        self.scoring_, self._router = router.goal.scoring, router
        self._reader = QueryReader(main.blend.task.columns)
        self._groups = GroupReader(self.group_column_, router.group_levels) if router.group_levels else None
        self._times = TimeReader(router.time_columns, router.last_time) if router.time_columns else None

    @property
    def _main(self) -> Fitted:
        check_is_fitted(self)
        return self._router.fits[self._router.main]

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

    def _read(self, frame: Frame) -> Queries:
        source = self.metadata_.get(SOURCE, {})
        return Queries(
            self._reader.read(frame, source),
            None,
            count_threads(self.n_jobs),
            self._groups.are_new(frame, source) if self._groups else None,
            self._times.are_later(frame, source) if self._times else None,
        )

    def _queries(self, X: Any) -> Queries:
        return self._read(self._frame(X))

    def predict(self, X: Any) -> np.ndarray:
        """The prediction for each row. Columns are matched by name, or by position in an array."""
        queries = self._queries(X)
        return self._named(self._router.predict(queries)[0])

    def assess(self, X: Any, coverage: float = 0.9) -> Assessment:
        """All that the model can say of each row, in one pass.

        Parameters
        ----------
        X : table
        coverage : float
            The share of true values that the intervals are to hold.

        Returns
        -------
        Assessment
            `prediction`, `probabilities` or `interval`, `is_far`, `is_empty`, the `distance` of the nearest
            training row, and the `kind` of row: a key of `estimates_`.
        """
        if not (isinstance(coverage, numbers.Real) and 0 < float(coverage) < 1):
            raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}.")
        queries = self._queries(X)
        found = self._router.assess(queries, coverage)
        return found._replace(prediction=self._named(found.prediction))

    def drift(self, X: Any) -> Drift:
        """How new rows differ from the training rows, and what score to expect of them.

        Returns
        -------
        Drift
            `kinds` counts the rows of each kind; `drifted` and `gone_empty` name columns.
        """
        kinds, watch = self.assess(X).kind, self.drift_watch()
        return watch.drift(watch.count(X, kinds))

    def drift_watch(self) -> DriftWatch:
        """For the drift of rows that come in batches: add up what `count` gives, and pass that to `drift`."""
        check_is_fitted(self)
        return DriftWatch(self, self._router, self._queries)

    def embed(self, X: Any = None) -> np.ndarray:
        """The coordinates of rows, or of the training rows, in the space of the first of `choices_`."""
        cells = self._training().cells if X is None else self._queries(X).cells
        return self._main.blend.leader.place(cells, count_threads(self.n_jobs))

    # The training rows

    def _training(self) -> Task:
        return self._main.blend.task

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
        query = self._read(frame)
        return self._explain(query, unseen_values(frame, columns, query.cells[0]))

    def explain_training_row(self, position: int) -> Explanation:
        """As `explain`, for the training row at a position, which is left out of its own vote."""
        if not 0 <= position < len(self._training().cells):
            raise ValueError(f"There is no row {position} among the {self.n_samples_fit_} training rows.")
        query = self._main.blend.left_out(np.array([position]), count_threads(self.n_jobs))
        is_not = np.zeros(1, np.bool_)
        return self._explain(query._replace(is_new_group=is_not, is_later=is_not), {})

    def explain_mistakes(self) -> list[tuple[int, Explanation]]:
        """The five worst predictions in `held_out_`, worst first, each with its place there.

        The neighbours and their shares are those of the trial that made the prediction.
        """
        main, rows = self._main, self.held_out_.positions
        if self._mistakes is None:  # older files do not keep the trials' votes
            answer = main.blend.answer(main.blend.left_out(rows), with_shares=True)
            return [
                (at, self.explain_training_row(rows[at]))
                for at in worst_answers(main.blend.task, rows, answer)
            ]
        fitted = next((each for each in self._router.fits if each.kind == lowest_kind(self.estimates_)), main)
        return [
            (at, explain(fitted, Queries(main.blend.task.cells[rows[[at]]]), evidence, self._names(), {}, []))
            for at, evidence in self._mistakes
        ]

    def _explain(self, query: Queries, unseen: dict[str, Any]) -> Explanation:
        ((_, fitted, answer),), goal = self._router.answers(query), self._router.goal
        evidence = evidence_for(query, fitted.blend, fitted.shrinkage, fitted.blend.prior, goal)
        return explain(fitted, query, evidence, self._names(), unseen, notes_on(fitted, query, answer, goal))

    def _names(self) -> Wording:
        columns = [column.name for column in self.columns_]
        return Wording(
            getattr(self, "classes_", None), self._ids, self.target_name_, self.id_column_, columns
        )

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
        mistakes = (
            None
            if self._mistakes is None
            else [{"place": at, "evidence": each._asdict()} for at, each in self._mistakes]
        )
        return {
            "parameters": parameters | {"progress": None if callable(self.progress) else self.progress},
            "columns": [dataclasses.asdict(column) for column in self.columns_],
            "is_named": hasattr(self, "feature_names_in_"),
            "ids": self._ids,
            "held_out": dict(zip(("positions", "targets", "predictions", "probabilities"), self.held_out_)),
            "mistakes": mistakes,
            **export_router(self._router),
            **{name: getattr(self, f"{name}_") for name in _SAVED},
        }

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["parameters"] | {"device": state["device"]})
        model._take_state(migrated(state))
        return model

    def _take_state(self, state: dict[str, Any]) -> None:
        self.__dict__.update({f"{name}_": state[name] for name in _SAVED})
        self.columns_ = [Column(**column) for column in state["columns"]]
        self._ids = state["ids"]
        self._mistakes = state["mistakes"] and [
            (each["place"], Evidence(**each["evidence"])) for each in state["mistakes"]
        ]
        task = self._task(*(np.asarray(state[name], np.float64) for name in ("cells", "targets")))
        self._adopt(restore_router(state, task), state["is_named"])
        self._hold_out(**state["held_out"])
