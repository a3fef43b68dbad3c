"""The client's handle on the shards: building them, and putting queries to them.

A shard is the result of an ordinary task. If its worker dies, Dask runs that task again elsewhere.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task
from distributed import Client

from nearwise.distributed.candidates import merge
from nearwise.distributed.graph import Graph, holders, worker_threads
from nearwise.distributed.partitions import Partitions, Span, measure, renumbering, table
from nearwise.distributed.placement import ShardPlan, place
from nearwise.distributed.shard import Shard
from nearwise.metrics import resolve_metric
from nearwise.runtime import check_count
from nearwise.search import Ragged, Settings, Wanted, check_settings, column_names, column_order

_SHARD_VALUES = 1 << 27  # 1 GiB of float64: what a thread holds twice over while it builds a shard
_BLOCK_VALUES = 1 << 22  # of the queries in one task
_BLOCK_ENTRIES = 1 << 18  # neighbours that one task finds
_FAN_IN = 16  # shards, or earlier merges, in one merge


class ShardedRows:
    """Made in two steps, between which a supervised model learns its classes: `plans`, then `build`."""

    def __init__(self, client: Client, X: Any, settings: Settings, n_jobs: int | None) -> None:
        self.client, self._settings, self._n_jobs = client, settings, n_jobs
        self.names, self._rows = column_names(X), table(X, "X")
        self.columns: int = self._rows.shape[1]
        if settings.algorithm == "approximate":
            raise ValueError("Shards are searched exactly: algorithm='approximate' is for one machine.")
        self.resolved_metric = resolve_metric(
            settings.metric, settings.p, settings.metric_params, self.columns
        )
        check_settings(settings, self.resolved_metric, np.empty((0, self.columns)))  # before anything is read
        self.metric = self.resolved_metric.name
        if self.resolved_metric.definition.is_precomputed:
            raise ValueError("Precomputed distances cannot be sharded. Pass the rows and a metric.")

    def plans(self, shard_size: int | None, alongside: Sequence[Partitions] = ()) -> list[ShardPlan]:
        """Read the rows, and what goes `alongside` them, and decide which go where."""
        if shard_size is not None:
            check_count(shard_size, "shard_size")
        threads = worker_threads(self.client)
        measure(self.client, [self._rows, *alongside], keep=True)
        self.total = len(self._rows)
        if not self.total:
            raise ValueError(f"Input X is empty: it has 0 rows and {self.columns} columns.")
        return place(self._rows, threads, shard_size or 1 + _SHARD_VALUES // self.columns)

    def build(self, plans: list[ShardPlan], votes: Sequence[Any] | None = None) -> None:
        """`votes` has for each plan a task's argument that gives its rows' targets."""
        graph = Graph(self.client)
        for plan, vote in zip(plans, votes or itertools.repeat(None)):
            rows = self._rows.rows(plan.spans)
            graph.add("shard", Shard, self._settings, self._n_jobs, plan.spans, rows, vote, home=plan.home)
        self.shards = graph.start("shard")
        del graph, rows, self._rows  # so that each partition is let go once its rows are in shards
        graph = Graph(self.client)
        for plan, shard in zip(plans, self.shards):
            graph.add("search", Shard.summary, shard, home=plan.home)
        counts, self._checksums = zip(*self.client.gather(graph.start("search")))
        self.count: int = sum(counts)  # of rows that can be neighbours

    def queries(self, data: Any, name: str, alongside: Sequence[Partitions] = ()) -> Partitions:
        """Queries that fit the rows, with them and what goes `alongside` counted."""
        if order := column_order(data, self.names, name):
            data = data.iloc[:, order] if hasattr(data, "iloc") else data.select(self.names)
        queries = table(data, name)
        if queries.shape[1] != self.columns:
            raise ValueError(
                f"Input {name} has {queries.shape[1]} columns, but the index has {self.columns}."
            )
        measure(self.client, [queries, *alongside])
        return queries

    def search(
        self,
        graph: Graph,
        queries: Partitions,
        wanted: Wanted,
        decide: Callable[..., Any],
        averaged: bool | None = None,
    ) -> list[tuple[Span, Any]]:
        """Add the tasks that search every shard. Returns blocks of queries, each with its answer.

        `decide` turns a block's candidates, from a few shards or merges of shards, into a tuple of arrays.
        """
        graph.include(queries.source)
        homes = holders(self.client, self.shards)
        partial = wanted._replace(allow_none=True)
        most = 1 + min(_BLOCK_VALUES // self.columns, _BLOCK_ENTRIES // (wanted.k or 128))
        count, answers = -(-len(queries) // most), []
        for number in range(count):
            start, stop = len(queries) * number // count, len(queries) * (number + 1) // count
            block = graph.add("queries", _itself, queries.rows([(start, stop)]))
            question = partial, averaged, queries.name, start, block
            parts = [
                graph.add("search", Shard.candidates, shard, checksum, *question, home=home)
                for shard, checksum, home in zip(self.shards, self._checksums, homes)
            ]
            while len(parts) > _FAN_IN:
                groups = -(-len(parts) // _FAN_IN)
                parts = [
                    graph.add("merge", merge, partial, self.metric, *parts[group::groups])
                    for group in range(groups)
                ]
            answers.append(((start, stop), graph.add("decide", _decide, decide, start, *parts)))
        return answers

    def answer(
        self,
        queries: Partitions,
        wanted: Wanted,
        decide: Callable[..., Any],
        empty: Sequence[np.ndarray],
        averaged: bool | None = None,
    ) -> list[Any]:
        """The arrays that `decide` gives, for all queries. `empty` is what it would give for none.

        For a Dask collection they are Dask arrays, cut as it is, whose computation has begun.
        """
        graph = Graph(self.client)
        answers = self.search(graph, queries, wanted, decide, averaged)
        edges = np.array([0, *(stop for (_, stop), _ in answers)])
        for start, stop in queries.spans():
            first, last = np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop)
            rows = slice(start - edges[first], stop - edges[first])
            graph.add("answer", _rows_of, rows, empty, *(answer for _, answer in answers[first:last]))
        futures = graph.start("answer")
        if not queries.is_lazy:
            return self.client.gather(futures[0])
        arrays, lengths = [], tuple(np.diff(queries.edges).tolist())
        for position, like in enumerate(empty):
            name = graph.name(f"result{position}")
            # A `Task` holds on to its future. From a plain tuple, optimising would keep just the key.
            keys = [(name, part, *[0] * (like.ndim - 1)) for part in range(len(futures))]
            tasks: dict[Any, Any] = {
                key: Task(key, operator.getitem, future, position) for key, future in zip(keys, futures)
            }
            tasks |= {future.key: future for future in futures}  # where `wait` and `progress` look
            layers = HighLevelGraph.from_collections(name, tasks)
            arrays.append(
                da.Array(layers, name, (lengths, *((width,) for width in like.shape[1:])), meta=like)
            )
        return arrays

    def nearest(self, queries: Partitions, k: int) -> list[Any]:
        """The distances and ids of each query's k nearest rows."""
        decide = functools.partial(_nearest, k, self.metric)
        return self.answer(queries, Wanted(k), decide, [np.empty((0, k)), np.empty((0, k), np.int64)])

    def within(self, queries: Partitions, radius: float) -> list[Any]:
        """The distances and ids of the rows within a radius of each query."""
        decide = functools.partial(_within, radius, self.metric)
        return self.answer(queries, Wanted(radius=radius), decide, [np.empty(0, object)] * 2)


def _itself(value: Any) -> Any:
    return value


def _decide(decide: Callable[..., Any], first: int, *parts: Any) -> Any:
    with renumbering(first.__add__):
        return decide(parts)


def _rows_of(rows: slice, empty: Sequence[np.ndarray], *answers: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [np.concatenate(arrays)[rows].copy() for arrays in zip(empty, *answers)]


def _nearest(k: int, metric: Any, parts: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    lists: Ragged = merge(Wanted(k), metric, *parts).lists
    return lists.distances.reshape(-1, k), lists.ids.reshape(-1, k)


def _within(radius: float, metric: Any, parts: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    return merge(Wanted(radius=radius), metric, *parts).lists.per_query()
