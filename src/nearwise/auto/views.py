"""Training rows placed in one space, where they can be searched and can vote."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.auto.embedding.base import Embedding
from nearwise.auto.embedding.recipes import NORMS
from nearwise.auto.task import Task
from nearwise.metrics import definition_of
from nearwise.search import Index, RowStore, Settings
from nearwise.tables import UNSEEN
from nearwise.voting import NO_WEIGHTS, Ballots, ClassVote, Poll, Rule, ValueVote, Voters


class Queries(NamedTuple):
    """Rows to predict."""

    cells: np.ndarray
    own: np.ndarray | None = None  # for each, the place of a voter to leave out, or -1
    threads: int = 1
    is_new_group: np.ndarray | None = None  # None if there is no telling
    is_later: np.ndarray | None = None

    def part(self, some: Any) -> "Queries":
        """Some of the rows."""
        own, is_new, is_later = (
            None if each is None else each[some] for each in (self.own, self.is_new_group, self.is_later)
        )
        return Queries(self.cells[some], own, self.threads, is_new, is_later)


class Votes(NamedTuple):
    """The votes on some queries under one rule."""

    shares: Any  # (queries, classes); None in regression
    winners: Any
    means: np.ndarray  # (queries, outputs that are no class)
    nearest: np.ndarray  # the distance of the nearest row


class View:
    """`rows` are the positions of the voters in the task, and `targets` holds their outputs."""

    def __init__(
        self, task: Task, rows: np.ndarray, targets: np.ndarray, space: Embedding, metric: str
    ) -> None:
        self.task, self.rows, self.space, self.metric = task, rows, space, metric
        self.power = NORMS.get(metric, 2.0)
        self.add_lengths = {1.0: np.add, 2.0: np.hypot}.get(
            self.power, np.maximum
        )  # joins lengths along axes
        is_on_bits = definition_of(metric).values == "bits"  # there, an unseen level sets no bit
        self.unseen_offsets = {} if is_on_bits else space.unseen_offsets(task.columns, self.power)
        self._spans = space.spans(task.columns, self.add_lengths)
        device = (
            "cpu" if metric == "manhattan" else task.device
        )  # a blend may hold it, and no GPU searches by it
        settings = Settings(metric, 2, None, "auto", device)
        placed = self._place(task.cells, rows, task.threads)
        self._store = RowStore(placed, settings, task.threads, next_id=len(rows), is_saved=True)
        self._voters = Voters.of(
            self._store.snapshot, targets, NO_WEIGHTS, task.classes is None, threads=task.threads
        )

    def _place(self, cells: np.ndarray, rows: np.ndarray | None, threads: int) -> np.ndarray:
        shape = len(cells if rows is None else rows), self.space.axes + bool(self.unseen_offsets)
        return self.space.place(cells, rows, threads, np.zeros(shape, self.task.dtype))

    def is_unseen(self, cells: np.ndarray, column: int) -> np.ndarray:
        """Whether each row has a level that no training row has."""
        is_new = cells[:, column] == UNSEEN
        return is_new if self.task.columns[column].missing else is_new | np.isnan(cells[:, column])

    def place(self, cells: np.ndarray, threads: int = 1) -> np.ndarray:
        """Coordinates. Unseen levels lead out along a last axis, on which every training row is at 0."""
        placed = self._place(cells, None, threads)
        if self.unseen_offsets:
            lengths = [
                self.is_unseen(cells, column) * length for column, length in self.unseen_offsets.items()
            ]
            placed[:, -1] = self.add_lengths.reduce(lengths)
        return placed

    def lengths_outside(self, overshoots: np.ndarray) -> np.ndarray:
        """How much farther each column would take a row if its curve ran on, given `Blend.overshoots`.

        That is as far from every training row, so it is left out of the search and the vote.
        """
        return overshoots * self._spans

    def distances(self, queries: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """From each of a few rows of cells to each of a few others."""
        index = Index(self.place(cells), self.metric, n_jobs=1)
        found, places = index.query(self.place(queries), len(cells))
        return np.take_along_axis(found, np.argsort(places, axis=1), axis=1)

    def typical_distance(self, cells: np.ndarray) -> float:
        """The mean distance between two of a few rows."""
        return float(self.distances(cells, cells).sum()) / max(1, len(cells) * (len(cells) - 1))

    def _searchable(self, queries: Queries, rules: Sequence[Rule]) -> tuple[np.ndarray, list[Rule]]:
        most = len(self.rows) - (queries.own is not None)
        _, placed = self._store.prepare(self.place(queries.cells, queries.threads), "X", 1, queries.threads)
        return placed, [rule._replace(k=min(rule.k, most)) for rule in rules]

    def behind(self, query: Queries, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """The training rows that have a say on one query, and their weights."""
        placed, (rule,) = self._searchable(query, [rule])
        places, _, weights = self._voters.behind(placed, query.own, rule, query.threads)
        return self.rows[places], weights

    def votes(
        self,
        queries: Queries,
        rules: Sequence[Rule],
        receive: Callable[[int, Any, Votes], None],
        outputs: Sequence[int] | None = None,
    ) -> None:
        """Hand `receive` a rule's index, some queries' positions and their votes, from any thread.

        `outputs` says how many of the voters' outputs each rule needs, if not all.
        """
        election = ClassVote([self.task.classes] if self.task.classes else [], with_probabilities=True)

        def count(rule: int, positions: Any, poll: Poll, ballots: list[Ballots]) -> None:
            polled, found = len(poll.voters), poll.found
            winners, shares = election.count(poll, ballots)
            rest = ballots[len(winners) : None if outputs is None else outputs[rule]]
            means = np.reshape(ValueVote(len(rest)).count(poll, rest).outcomes, (len(rest), polled)).T
            nearest = found.distances[found.starts + (poll.copies[found.starts] == 0)]
            receive(
                rule,
                positions,
                Votes(shares[0] if shares else None, winners[0] if winners else None, means, nearest),
            )

        placed, rules = self._searchable(queries, rules)
        self._voters.poll(placed, queries.own, rules, count, queries.threads)
