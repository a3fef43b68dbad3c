"""Explaining a plain estimator's prediction."""

import bisect
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.evaluation import Neighbour, gap_sizes, reasons
from nearwise.search import Snapshot
from nearwise.tables import as_python, index_labels
from nearwise.voting import ClassVote, Tally, Vote, Voters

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


class Names(NamedTuple):
    columns: np.ndarray | None  # None for x0, x1 and so on
    rows: RowLabels


def describe_vote(
    voters: Voters, vote: Vote, behind: tuple[np.ndarray, ...], query: Any, targets: np.ndarray, names: Names
) -> tuple[dict[str, Any], list[Neighbour]]:
    """A checked query's values, and the rows that `Voters.behind` gave for it. `targets` go by id."""
    positions, distances, shares = behind
    ids = voters.snapshot.ids_of(positions)
    outcomes = list(targets[ids].T)
    if isinstance(vote, ClassVote):
        outcomes = [each.astype(np.int64) for each in outcomes]
        shares = shares * vote.outputs[0].weights[outcomes[0]]
    given = vote.response(Tally(outcomes, []))
    given = given.ravel() if len(outcomes) == 1 else given

    columns, values, sizes = _compare(voters.snapshot, query, positions)
    headings = [f"x{at}" if names.columns is None else names.columns[at] for at in columns]
    own, *records = (dict(zip(headings, as_python(cells))) for cells in values[: 1 + len(ids)])
    figures = zip(given.tolist(), distances.tolist(), (shares / shares.sum()).tolist())
    typical = sizes[len(ids) :].mean(axis=0)
    return own, [
        Neighbour(id, names.rows.of(id), record, *each, *reasons(headings, size, typical))
        for id, record, each, size in zip(ids.tolist(), records, figures, sizes)
    ]


def one_row_table(row: Any) -> Any:
    if hasattr(row, "to_frame") and hasattr(row, "index"):  # a pandas Series
        return row.to_frame().T
    if isinstance(row, Mapping):
        raise ValueError("Give the row as a list of values, or as a table of one row.")
    table = row if hasattr(row, "shape") else np.asarray(row)
    if len(table.shape) > 1 and table.shape[0] != 1:
        raise ValueError(f"explain takes one row, not {table.shape[0]}.")
    return table.reshape(1, -1) if len(table.shape) == 1 else table


def _compare(snapshot: Snapshot, query: Any, positions: np.ndarray) -> tuple[np.ndarray, ...]:
    """Columns; the values there of the query, the neighbours and some typical rows; and the rows' gaps."""
    stored, formula = snapshot.rows.shape[0], snapshot.metric.formula
    rows = snapshot.rows[np.append(positions, np.arange(0, stored, 1 + stored // _TYPICAL_ROWS))]
    columns = np.arange(0 if snapshot.metric.definition.is_precomputed else rows.shape[1])
    if sparse.issparse(rows) and len(columns):  # only where the query or a neighbour has a value
        columns = np.union1d(sparse.csr_array(query).indices, rows[: len(positions)].indices)
    parts = [each[:, columns] for each in (query, rows)]
    values = np.vstack(
        [each.toarray() if sparse.issparse(each) else each for each in parts], dtype=np.float64
    )

    points = values * formula.scales[columns] if formula else values
    if formula and formula.is_unit:
        points = points / np.linalg.norm(points, axis=1, keepdims=True).clip(np.finfo(float).tiny)
    return columns, values, gap_sizes(points[1:] - points[0], formula.p if formula else 2.0)
