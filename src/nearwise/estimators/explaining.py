"""Explaining a plain estimator's prediction."""

import bisect
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from nearwise.estimators.explanation import Explanation, Neighbour, gap_sizes, reasons
from nearwise.tables.cells import as_python
from nearwise.tables.frames import index_labels
from nearwise.voting.shares import Poll

_TYPICAL_ROWS = 256


class RowLabels(NamedTuple):
    """The pandas indexes of the training frames, each with the id of its first row."""

    parts: list[tuple[int, np.ndarray]]

    def add(self, X: Any, first: int) -> None:
        if (labels := index_labels(X)) is not None:
            self.parts.append((first, labels))

    def of(self, id: int) -> Any:
        """A row's label, or else its id."""
        at = bisect.bisect_right(self.parts, id, key=lambda part: part[0]) - 1
        first, labels = self.parts[at] if at >= 0 else (0, np.empty(0))
        return as_python(labels[id - first : id - first + 1])[0] if id - first < len(labels) else id


def voters_of(poll: Poll) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, distances and weights in a poll of one query, in which each twin is listed."""
    entries = poll.found.starts[0] + np.arange(poll.voters[0])
    entries = entries[poll.shares[entries] != 0]
    return poll.found.rows[entries], poll.found.distances[entries], poll.shares[entries]


def explain_vote(model: Any, row: Any) -> Explanation:
    """`model` is a fitted classifier or regressor."""
    model._check_fitted()
    table = _one_row(model, row)
    if table.shape[0] != 1:
        raise ValueError(f"explain takes one row, not {table.shape[0]}.")
    has_outputs = model._targets.shape[1] > 1
    if has_outputs and getattr(model, "class_weight", None) is not None:
        raise ValueError(
            "With class weights, each output has shares of its own. Explain a model of one output."
        )

    polled = []
    model._vote(table, [model._rule()], lambda _: lambda *counted: polled.append(voters_of(counted[2])), True)
    ((positions, distances, shares),), snapshot = polled, model._store.snapshot
    ids = snapshot.ids_of(positions)
    if len(model._row_weights):
        shares = shares * model._row_weights[ids]
    targets, probabilities, notes = model._targets[ids], None, []
    if is_classifier(model):
        shares = shares * model._classes_in_vote()[0].weights[targets[:, 0].astype(np.int64)]
        targets = model._named(targets.astype(np.int64))
        if not has_outputs:
            probabilities = dict(zip(model.classes_.tolist(), model.predict_proba(table)[0].tolist()))
    else:
        targets = targets if has_outputs else targets[:, 0]
        if model.statistic != "mean":
            notes.append(f"The prediction is the quantile at {model._quantile():g} of the weighted targets.")
    if not len(ids):
        notes.append("No training row lies within the radius.")

    names, values, sizes = _compare(model, table, positions)
    typical = sizes[len(ids) :].mean(axis=0)
    neighbours = [
        Neighbour(
            id,
            model._row_labels.of(id),
            dict(zip(names, as_python(cells))),
            target,
            distance,
            share,
            *reasons(names, own, typical),
        )
        for id, cells, own, target, distance, share in zip(
            ids.tolist(),
            values[1:],
            sizes,
            targets.tolist(),
            distances.tolist(),
            (shares / shares.sum()).tolist(),
        )
    ]
    prediction = model.predict(table).tolist()[0]
    return Explanation(
        prediction, probabilities, dict(zip(names, as_python(values[0]))), neighbours, notes=notes
    )


def _one_row(model: Any, row: Any) -> Any:
    if hasattr(row, "to_frame") and hasattr(row, "index"):  # a pandas Series
        return row.to_frame().T
    if isinstance(row, Mapping):
        raise ValueError("Give the row as a list of values, or as a table of one row.")
    table = row if hasattr(row, "shape") else np.asarray(row)
    return table.reshape(1, -1) if len(table.shape) == 1 else table


def _compare(model: Any, table: Any, positions: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Column names; the values of the query, then of the neighbours and some typical rows; and their gaps."""
    snapshot, query, *_ = model._queries(table, 0)
    stored, formula = snapshot.rows.shape[0], snapshot.metric.formula
    rows = snapshot.rows[np.append(positions, np.arange(0, stored, 1 + stored // _TYPICAL_ROWS))]
    columns = np.arange(0 if snapshot.metric.name == "precomputed" else rows.shape[1])
    if sparse.issparse(rows) and len(columns):  # only where the query or a neighbour has a value
        columns = np.union1d(sparse.csr_array(query).indices, rows[: len(positions)].indices)
    parts = [each[:, columns] for each in (query, rows)]
    values = np.vstack(
        [each.toarray() if sparse.issparse(each) else each for each in parts], dtype=np.float64
    )

    points = values * formula.scales[columns] if formula else values
    if snapshot.metric.name == "cosine":
        points = points / np.linalg.norm(points, axis=1, keepdims=True).clip(np.finfo(float).tiny)
    given = getattr(model, "feature_names_in_", None)
    names = [f"x{column}" if given is None else given[column] for column in columns]
    return names, values, gap_sizes(points[1:] - points[0], formula.p if formula else 2.0)
