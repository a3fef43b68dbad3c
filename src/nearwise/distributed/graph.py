"""Handing tasks to Dask, some of them with a home: the worker that holds what they need."""

import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from dask.bag import Bag
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import Task, TaskRef
from distributed import Client, Future, futures_of, stealing

# Idle workers steal tasks along with their inputs, and would each build the engine of a stolen shard
# or model again. The scheduler imports this module with the first such task, and leaves them be.
# Dask does not document this set. Without it answers are the same, and some come later.
getattr(stealing, "fast_tasks", set[str]()).update(
    {"nearwise-shard", "nearwise-search", "nearwise-copy", "nearwise-batch"}
)

_PATIENCE = 30  # seconds to wait for a first worker before saying so


def current_client() -> Client:
    """The caller's client, or an error that says how to make one."""
    try:
        return Client.current()
    except ValueError:
        raise RuntimeError(
            "nearwise.distributed needs a Dask client. Make one first: dask.distributed.Client(ADDRESS)."
        ) from None


def worker_threads(client: Client) -> dict[str, int]:
    """The number of threads of each worker, by address."""
    # A cluster that adapts to its load may have no workers until it is given a task.
    while not (threads := client.nthreads()):
        demand = client.submit(int, pure=False)
        try:
            demand.result(_PATIENCE)
        except TimeoutError:
            warnings.warn("The Dask cluster has no workers yet. Waiting for one.", stacklevel=2)
    return threads


def holders(client: Client, futures: list[Future]) -> list[str | None]:
    """For each result a worker that has it, or None while it is being computed again."""
    places = client.who_has(futures)
    return [next(iter(places.get(future.key, ())), None) for future in futures]


class Graph:
    """Tasks in named stages, each of which may use the stages before it.

    It goes to the scheduler whole, which can then finish one block of queries before loading the
    next, and unoptimised, because optimising drops the homes.
    """

    def __init__(self, client: Client) -> None:
        self._client, self._token = client, uuid.uuid4().hex
        self._sources: list[HighLevelGraph] = []
        self._stages: dict[str, dict[Any, Task]] = defaultdict(dict)
        self._homes: dict[Any, list[str]] = {}

    def include(self, source: HighLevelGraph) -> None:
        """Make the results of another graph available."""
        self._sources.append(source)

    def add(self, stage: str, function: Callable[..., Any], *arguments: Any, home: str | None = None) -> Any:
        """A reference to a call's result. The call runs at its `home` as long as that worker lives."""
        name = self.name(stage)
        key = name, len(self._stages[name])
        self._stages[name][key] = Task(key, function, *arguments)
        self._homes[key] = [home] if home else []
        return TaskRef(key)

    def start(self, stage: str) -> list[Future]:
        """Start computing, and keep the results of one stage on the workers."""
        merged = HighLevelGraph.merge(*self._sources)
        layers, needs = dict(merged.layers), dict(merged.dependencies)
        for name, tasks in self._stages.items():
            homes = {key: self._homes[key] for key in tasks}
            restrictions = (
                {"workers": homes.get, "allow_other_workers": True} if any(homes.values()) else None
            )
            needs[name] = set(layers)
            layers[name] = MaterializedLayer(tasks, annotations=restrictions)
        name = self.name(stage)
        results = Bag(HighLevelGraph(layers, needs), name, len(self._stages[name]))
        futures = futures_of(self._client.persist(results, optimize_graph=False))
        return sorted(futures, key=lambda future: future.key)

    def name(self, stage: str) -> str:
        """The name of a stage's tasks in this graph."""
        return f"nearwise-{stage}-{self._token}"
