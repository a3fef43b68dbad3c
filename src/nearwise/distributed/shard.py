"""A worker's part of the training rows."""

import zlib
from typing import Any

import numpy as np
from scipy import sparse

from nearwise.distributed.candidates import Candidates, PooledVoters, join_voters, listed
from nearwise.distributed.partitions import Span, renumbering
from nearwise.runtime import count_threads
from nearwise.search import Ragged, RowStore, Settings, Wanted, starts_of
from nearwise.voting import Bundles, bundle

_LAST_ID = np.iinfo(np.int64).max


def ids_in(spans: list[Span]) -> np.ndarray:
    """The numbers of the rows in these spans."""
    return np.concatenate([np.arange(start, stop) for start, stop in spans])


class Shard:
    """Rows under their ids in the whole, with their targets if they are to vote.

    The engine is built by the queries, as on one machine, and lives as long as the shard.
    """

    def __init__(
        self, settings: Settings, n_jobs: int | None, spans: list[Span], rows: Any, votes: Any = None
    ) -> None:
        """`votes` are the rows' targets in their stored form, their weights, and which rows are absent."""
        ids, threads = ids_in(spans), count_threads(n_jobs)
        with renumbering(ids.__getitem__):
            self.store = RowStore(rows, settings, threads, ids, spans[-1][1])
        self.targets = self.weights = np.empty(0)
        if votes is not None:
            targets, weights, is_absent = votes
            self.store.remove(ids[is_absent], threads, at_once=True)
            self.targets, self.weights = targets[~is_absent], weights[~is_absent] if len(weights) else weights
        self._n_jobs = n_jobs
        self._sets: dict[bool, PooledVoters] = {}
        self.checksum = 0
        for array in self._arrays():
            self.checksum = zlib.crc32(array.data, self.checksum)

    def _arrays(self) -> list[np.ndarray]:
        rows = self.store.snapshot.rows
        stored = [rows.data, rows.indices, rows.indptr] if sparse.issparse(rows) else [rows]
        return [*stored, self.store.snapshot.all_ids(), self.targets, self.weights]

    def __sizeof__(self) -> int:
        """Dask goes by this in sparing a worker's memory, and in moving work to data."""
        return sum(array.nbytes for array in self._arrays())

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_sets": {}}  # they go by the snapshot's twins, which are found anew

    def summary(self) -> tuple[int, int]:
        """The number of rows that can be neighbours, and a checksum of all that the shard holds."""
        return self.store.snapshot.count, self.checksum

    def candidates(
        self, checksum: int, wanted: Wanted, averaged: bool | None, name: str, first: int, block: Any
    ) -> Candidates:
        """For the queries from number `first` on. For a vote, `averaged` says whether means will do."""
        if checksum != self.checksum:
            raise RuntimeError(
                "A worker was lost, and the training rows that it held are not the same on being read "
                "again. Their source has changed, or gives them in no fixed order. Fit again."
            )
        threads = count_threads(self._n_jobs)
        with renumbering(first.__add__):
            snapshot, queries = self.store.prepare(block, name, wanted.k, threads)
            lists = listed(snapshot, queries, wanted._replace(k=min(wanted.k, snapshot.count)), threads)
        if averaged is None:
            return Candidates(lists._replace(ids=snapshot.ids_of(lists.ids)))
        is_grouped = not wanted.each_twin and len(snapshot.twins.first) > 0
        return self._with_voters(lists, wanted.k, self._twin_sets(averaged) if is_grouped else None, averaged)

    def _with_voters(self, lists: Ragged, k: int, sets: PooledVoters | None, averaged: bool) -> Candidates:
        """Past its first k entries a list holds only ties, however many. Those at one distance pool."""
        starts, distances, rows = lists
        owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        is_pooled = np.arange(len(rows)) - starts[owners] >= k
        if sets is not None:
            is_pooled &= sets.copies[rows] == 1
        pooled = np.flatnonzero(is_pooled)
        opens_pool = (np.diff(owners[pooled], prepend=-1) != 0) | (
            np.diff(distances[pooled], prepend=-1) != 0
        )
        pools = self._pooled(rows[pooled], np.cumsum(opens_pool) - 1, averaged)

        chosen, positions = np.unique(rows[~is_pooled], return_inverse=True)
        voters = self._singly(chosen) if sets is None else sets.take(chosen)
        numbers, is_sent = np.empty_like(rows), ~is_pooled
        numbers[is_sent], numbers[pooled[opens_pool]] = positions, len(chosen) + np.arange(len(pools.ids))
        is_sent[pooled[opens_pool]] = True
        sent = Ragged(starts_of(is_sent)[starts], distances[is_sent], numbers[is_sent])
        return Candidates(sent, join_voters([voters, pools]))

    def _singly(self, rows: np.ndarray) -> PooledVoters:
        starts, weights = np.arange(len(rows) + 1), self._weights_of(rows)
        bundles = [Bundles(starts, values, weights, False) for values in self.targets[rows].T]
        return PooledVoters(self.store.snapshot.ids_of(rows), np.ones(len(rows), np.int64), bundles)

    def _pooled(self, rows: np.ndarray, pools: np.ndarray, averaged: bool) -> PooledVoters:
        copies = np.bincount(pools)
        ids = np.full(len(rows), _LAST_ID)  # a pool comes after the rows that are listed in their own right
        return self._grouped(rows, pools, ids, averaged).take(np.arange(len(copies)))

    def _twin_sets(self, averaged: bool) -> PooledVoters:
        """Each set of identical rows, at the position of its first."""
        if averaged not in self._sets:
            snapshot = self.store.snapshot
            rows = np.arange(snapshot.count)
            self._sets[averaged] = self._grouped(rows, snapshot.twins.first, snapshot.all_ids(), averaged)
        return self._sets[averaged]

    def _grouped(self, rows: np.ndarray, groups: np.ndarray, ids: np.ndarray, averaged: bool) -> PooledVoters:
        weights = self._weights_of(rows)
        bundles = [bundle(groups, values, weights, averaged) for values in self.targets[rows].T]
        return PooledVoters(ids, np.bincount(groups, minlength=len(rows)), bundles)

    def _weights_of(self, rows: np.ndarray) -> np.ndarray:
        return self.weights[rows] if len(self.weights) else np.ones(len(rows))
