"""A saved model applied to tables: its own column types rule, whatever a new file looks like."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import nearwise
from nearwise.cli.columns.categories import to_levels
from nearwise.cli.columns.convert import convert, learn_spelling
from nearwise.cli.columns.spelling import Spelling, as_text
from nearwise.cli.errors import Problem, counted, did_you_mean, listed, quoted
from nearwise.cli.tables.names import made_distinct, match_names
from nearwise.cli.tables.table import Batch, Table, positional_name

SOURCE = "table"  # the key in a model's `metadata_` for what `fit` has noted of the training file


class Predictor:
    """What the commands need to know of a model, be it automatic or one of scikit-learn's kind."""

    def __init__(self, model: Any) -> None:
        if not hasattr(model, "predict"):
            raise Problem(
                f"The model is a {type(model).__name__}, which finds neighbours but predicts nothing."
            )
        self.model = model
        self.is_automatic = hasattr(model, "assess")
        self.classes = getattr(model, "classes_", None)
        self.source: Mapping[str, Any] = getattr(model, "metadata_", {}).get(SOURCE, {})
        self.target: str | None = getattr(model, "target_name_", None)
        self.is_positional = not (hasattr(model, "feature_names_in_") and self.source.get("has_header", True))
        if self.is_automatic:
            self.inputs = [column.name for column in model.columns_]
            self.kinds = {column.name: column.kind for column in model.columns_ if not column.left_out}
            self.levels = {column.name: column.levels for column in model.columns_}
        else:
            self.inputs = list(
                getattr(model, "feature_names_in_", map(positional_name, range(model.n_features_in_)))
            )
            self.kinds, self.levels = dict.fromkeys(self.inputs, "number"), {}

    @classmethod
    def load(cls, path: str, device: str = "cpu") -> "Predictor":
        if path.lower().endswith((".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".gz")):
            raise Problem(f"{path} looks like a table. The model comes first, and then the table.")
        return cls(nearwise.load(path, device))

    @property
    def names(self) -> list[str]:
        """The names that would mark a table's header."""
        return [*self.inputs, *filter(None, [self.target])]


@dataclass(frozen=True)
class Binding:
    """How one table meets a model. It is settled from the first rows, so that batches are independent."""

    columns: Mapping[
        str, str
    ]  # the table's column for each of the model's, and for the target if it is there
    target: str | None
    spelling: Spelling


def bind(
    predictor: Predictor, table: Table, stated: Spelling, by_position: bool = False, target: str | None = None
) -> tuple[Binding, Iterator[Batch]]:
    """The binding, and the table's batches. `target` is a column of answers that will be read too."""
    first = next(table.batches)
    columns = _match(predictor, table, by_position)
    target = target or columns.get(predictor.target or "")
    kinds = {columns[name]: kind for name, kind in predictor.kinds.items()}
    if target and predictor.classes is None:
        kinds[target] = "number"
    stated = dataclasses.replace(stated, missing=stated.missing.union(predictor.source.get("missing", ())))
    spelling = learn_spelling(stated, first.cells, kinds, table.separator, predictor.source)
    return Binding(columns, target, spelling), itertools.chain([first], table.batches)


def _match(predictor: Predictor, table: Table, by_position: bool) -> dict[str, str]:
    matches = match_names(predictor.names, table.columns) if table.has_header else {}
    absent = [name for name in predictor.kinds if name not in matches]
    if not absent:
        return matches
    if predictor.is_positional or by_position:
        with_target = predictor.source.get("columns") or [*predictor.inputs, predictor.target or ""]
        for names in (predictor.inputs, with_target):
            if len(names) == len(table.columns):
                return dict(zip(names, table.columns))
        raise Problem(
            f"Columns are matched by position here, so {table.name} must have {len(predictor.inputs)} of "
            "them, or "
            f"{len(with_target)} with the target. It has {len(table.columns)}."
        )
    if not table.has_header:
        raise Problem(
            f"{table.name} seems to have no header, and the model needs {listed(absent)}. Add a header, "
            "or pass "
            "--no-header if its columns are in the order of the training table."
        )
    spare = [column for column in table.columns if column not in matches.values()]
    raise Problem(
        f"{table.name} lacks {counted(len(absent), 'column')} that the model needs: "
        f"{listed([quoted(name) for name in absent])}.{did_you_mean(absent[0], spare)} "
        f"It has {listed(table.columns, 20)}."
    )


def read_inputs(predictor: Predictor, binding: Binding, batch: Batch) -> Any:
    """The batch's rows in the form that the model takes."""
    columns = []
    for name, kind in predictor.kinds.items():
        column = binding.columns[name]
        if kind == "category":
            values = read_categories(
                predictor, binding, batch.cells.get_column(column), predictor.levels[name]
            )
        else:
            values = convert(batch, column, kind, binding.spelling)
        if not predictor.is_automatic and values.has_nulls() and predictor.model.metric != "nan_euclidean":
            raise Problem(
                f"In {batch.place(values.is_null().arg_true()[0])}, column {quoted(column)} has no value, "
                "which a "
                f"{type(predictor.model).__name__} cannot do without. A model from `nearwise fit` can."
            )
        columns.append(values.alias(name))
    frame = pl.DataFrame(columns)
    if hasattr(predictor.model, "feature_names_in_"):
        return frame
    # A model that was fitted to an array goes by position, so even the columns that it left out need a place.
    frame = frame.select(
        pl.col(name) if name in frame else pl.lit(np.nan).alias(name) for name in predictor.inputs
    )
    return frame if predictor.is_automatic else frame.to_numpy()


def read_categories(
    predictor: Predictor, binding: Binding, column: pl.Series, levels: Sequence[str]
) -> pl.Series:
    text = as_text(binding.spelling.without_missing(column))
    return to_levels(text, levels, predictor.source.get("keep_case", False))


class Outcome(NamedTuple):
    prediction: np.ndarray
    probabilities: np.ndarray | None
    interval: np.ndarray | None
    is_unusual: np.ndarray | None


def assess(predictor: Predictor, inputs: Any, coverage: float) -> Outcome:
    model, is_classifier = predictor.model, predictor.classes is not None
    if predictor.is_automatic:
        found = model.assess(inputs) if is_classifier else model.assess(inputs, coverage=coverage)
        return Outcome(found.prediction, found.probabilities, found.interval, found.is_far | found.is_empty)
    prediction = model.predict(inputs)
    if prediction.ndim > 1:
        raise Problem("The model predicts several columns at once, which only Python can ask of it.")
    return Outcome(prediction, model.predict_proba(inputs) if is_classifier else None, None, None)


def _no_outcome(predictor: Predictor) -> Outcome:
    flags = np.empty(0, np.bool_) if predictor.is_automatic else None
    if predictor.classes is not None:
        return Outcome(predictor.classes[:0], np.empty((0, len(predictor.classes))), None, flags)
    return Outcome(np.empty(0), None, np.empty((0, 2)) if predictor.is_automatic else None, flags)


def predict_batch(
    predictor: Predictor, binding: Binding, batch: Batch, coverage: float = 0.9, each_class: bool = False
) -> pl.DataFrame:
    """The batch's cells, then the predictions. It keeps no state, so batches can go to other processes."""
    if batch.cells.is_empty():
        outcome = _no_outcome(predictor)
    else:
        outcome = assess(predictor, read_inputs(predictor, binding, batch), coverage)
    added: dict[str, Any] = {"prediction": outcome.prediction}
    if outcome.probabilities is not None:
        labels = pl.Series(predictor.model.classes_.tolist())
        chosen = class_codes(predictor, outcome.prediction)
        added = {
            "prediction": labels.gather(chosen),
            "probability": outcome.probabilities[np.arange(len(chosen)), chosen].round(6),
        }
        if each_class:
            added |= {
                f"probability_{label}": each.round(6) for label, each in zip(labels, outcome.probabilities.T)
            }
    if outcome.interval is not None:
        added["lower"], added["upper"] = outcome.interval.T
    if outcome.is_unusual is not None:
        added["unusual"] = outcome.is_unusual
    names = made_distinct(list(added), taken=batch.cells.columns)
    return batch.cells.hstack([pl.Series(name, values) for name, values in zip(names, added.values())])


def class_codes(predictor: Predictor, labels: np.ndarray) -> np.ndarray:
    """The position of each label among the model's classes."""
    return np.searchsorted(predictor.model.classes_, labels)
