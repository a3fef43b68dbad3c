"""What a shard puts forward for a block of queries, and how the candidates of several are merged."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.metrics import Metric, definition_of
from nearwise.search import (
    Engine,
    Piece,
    Precomputed,
    Ragged,
    Settings,
    Snapshot,
    Wanted,
    entries_of,
    join,
    pack,
    search,
    starts_of,
)
from nearwise.voting import Bundles


class PooledVoters(NamedTuple):
    """All that a vote needs of some rows. One voter may stand for many rows that are equally far away."""

    ids: np.ndarray  # these order the voters that are equally far from a query
    copies: np.ndarray
    bundles: list[Bundles]  # for each output

    def take(self, chosen: np.ndarray) -> "PooledVoters":
        """The voters at these positions."""
        bundles = []
        for each in self.bundles:
            sizes = each.starts[chosen + 1] - each.starts[chosen]
            ballots = entries_of(each.starts[chosen], sizes)
            bundles.append(Bundles(starts_of(sizes), each.values[ballots], each.weights[ballots], False))
        return PooledVoters(self.ids[chosen], self.copies[chosen], bundles)


def join_voters(groups: Sequence[PooledVoters]) -> PooledVoters:
    """The groups, end to end."""
    ids, copies, outputs = zip(*groups)
    bundles = [
        Bundles(
            starts_of(np.concatenate([np.diff(each.starts) for each in output])),
            np.concatenate([each.values for each in output]),
            np.concatenate([each.weights for each in output]),
            False,
        )
        for output in zip(*outputs)
    ]
    return PooledVoters(np.concatenate(ids), np.concatenate(copies), bundles)


class Candidates(NamedTuple):
    """For each query, the rows that may be its neighbours: by id or, for a vote, as positions in `voters`."""

    lists: Ragged
    voters: PooledVoters | None = None


def listed(snapshot: Snapshot, queries: Any, wanted: Wanted, threads: int) -> Ragged:
    """The wanted rows, by their positions in the snapshot."""
    pieces: list[Piece] = []
    if snapshot.count:
        search(snapshot, queries, wanted, lambda some, found: pieces.append((some, pack(found))), threads)
    return join(queries.shape[0], pieces, threads)


class Union(Snapshot):
    """The candidates of several shards, as rows whose distances are known.

    Searching it with `queries` is the merge, so the collector that orders neighbours and keeps ties
    on one machine does so here.
    """

    def __init__(self, parts: Sequence[Candidates], metric: Any) -> None:
        lists = [part.lists for part in parts]
        groups = [part.voters for part in parts if part.voters is not None]
        self.voters = None
        if groups:  # the collector breaks ties by position, so positions must rise with ids
            voters = join_voters(groups)
            order = np.argsort(voters.ids, kind="stable")
            self.voters, ranks = voters.take(order), np.empty_like(order)
            ranks[order] = np.arange(len(order))
            firsts = starts_of(np.array([len(group.ids) for group in groups]))
            lists = [each._replace(ids=ranks[first + each.ids]) for each, first in zip(lists, firsts)]
        count = len(lists[0].starts) - 1
        starts, distances, rows = join(count, [(slice(None), each) for each in lists])
        width = int(rows.max(initial=0)) + 1
        self.queries = sparse.csr_array((distances, rows, starts), (count, width))
        super().__init__(
            np.empty((width, 0)),
            None,
            Metric(metric, {}, definition_of(metric)),
            Settings(metric, None, None, "brute"),
            1,
        )

    def engines(self, *work: Any) -> list[Engine]:
        return [Precomputed(self.count)]


def merge(wanted: Wanted, metric: Any, *parts: Candidates) -> Candidates:
    """What one shard that held the rows of all these would have put forward."""
    union = Union(parts, metric)
    lists = listed(union, union.queries, wanted._replace(each_twin=True), 1)
    if union.voters is None:
        return Candidates(lists)
    chosen, positions = np.unique(lists.ids, return_inverse=True)
    return Candidates(lists._replace(ids=positions), union.voters.take(chosen))
