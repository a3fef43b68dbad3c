"""A Dask array, data frame or series, or data in memory, as rows that tasks can ask for by number."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from distributed import Client
from scipy import sparse

from nearwise.distributed.graph import Graph, holders
from nearwise.runtime import RowError
from nearwise.search import as_table

Span = tuple[int, int]  # the rows from one number up to another


class Partitions:
    """Partition i holds the rows from ``edges[i]`` to ``edges[i + 1]``."""

    def __init__(self, data: Any, name: str) -> None:
        self.name, self.is_lazy = name, dask.is_dask_collection(data)
        self.source = HighLevelGraph({}, {})
        self.holders: list[str | None] = []
        lengths: Sequence[float]  # NaN where they are not known yet
        if not self.is_lazy:
            self.parts = [_values(data)]
            self.shape, lengths = self.parts[0].shape, [_length(self.parts[0])]
        elif isinstance(data, da.Array):
            data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1)) if data.npartitions > 1 else data
            self._take_parts(data.to_delayed().ravel())
            self.shape, lengths = data.shape, data.chunks[0] if data.ndim else [0]
        else:
            # Optimised apart, X and y would each repeat any shuffle, and might not agree on the order.
            self._take_parts(data.to_delayed(optimize_graph=False))
            self.shape, lengths = (np.nan, *data._meta.shape[1:]), [np.nan] * len(self.parts)
        self.is_measured = not np.isnan(lengths).any()
        self.edges = np.cumsum([0, *lengths])

    def _take_parts(self, delayed: Sequence[Any]) -> None:
        self.parts, graph = [TaskRef(part.key) for part in delayed], delayed[0].dask
        is_layered = isinstance(graph, HighLevelGraph)
        self.source = graph if is_layered else HighLevelGraph.from_collections(f"source-{id(self)}", graph)

    def __len__(self) -> int:
        return int(self.edges[-1])

    def rows(self, spans: Sequence[Span]) -> Any:
        """A task's argument that turns into these rows, as one new array."""
        pieces = []
        for start, stop in spans:
            first = int(np.searchsorted(self.edges, start, "right")) - 1
            for part in range(first, int(np.searchsorted(self.edges, stop))):
                offset, end = self.edges[part : part + 2].tolist()
                cut = self.parts[part], max(start - offset, 0), min(stop, end) - offset, end - offset
                if end > offset:
                    pieces.append(Task(None, _cut, *cut) if self.is_lazy else _cut(*cut))
        return Task(None, _stack, *pieces)

    def spans(self) -> list[Span]:
        """The rows of each partition."""
        return list(itertools.pairwise(self.edges.tolist()))


def table(data: Any, name: str) -> Partitions:
    """Rows of numbers. What can be refused without reading them is refused here."""
    for column, dtype in data.dtypes.items() if _is_frame(data) else ():
        if not pd.api.types.is_numeric_dtype(dtype):
            raise ValueError(
                f"Input {name} must hold real numbers, but column {column!r} is of type {dtype}."
            )
    rows = Partitions(data, name)
    if len(rows.shape) != 2:
        raise ValueError(f"Input {name} must be a 2D array of rows and columns, not of shape {rows.shape}.")
    return rows


def measure(client: Client, inputs: Sequence[Partitions], keep: bool = False) -> None:
    """Count the rows of each partition. With `keep`, partitions stay on the workers while `inputs` live."""
    pending = [each for each in inputs if each.is_lazy and (keep or not each.is_measured)]
    if pending:
        graph = Graph(client)
        for each in pending:
            graph.include(each.source)
            for part in each.parts:
                graph.add("read", _values if keep else _length, part)
        results = graph.start("read")
        lengths = client.gather(client.map(_length, results) if keep else results)
        places, first = holders(client, results) if keep else [], 0
        for each in pending:
            own = slice(first, first := first + len(each.parts))
            each.edges, each.holders = np.cumsum([0, *lengths[own]]), places[own]
            if keep:
                each.parts, each.source = results[own], HighLevelGraph({}, {})
    for other in inputs[1:]:
        if len(other) != len(inputs[0]):
            raise ValueError(
                f"{inputs[0].name} and {other.name} have inconsistent numbers of samples: "
                f"{len(inputs[0])} and {len(other)}."
            )


@contextlib.contextmanager
def renumbering(number: Callable[[int], Any]) -> Iterator[None]:
    """Errors count the rows of the piece at hand. Make them count the rows of the whole."""
    try:
        yield
    except RowError as error:
        error.renumber(number)
        raise


def _is_frame(data: Any) -> bool:
    return isinstance(getattr(data, "dtypes", None), pd.Series)


def _length(part: Any) -> int:
    return part.shape[0] if part.shape else 0


def _values(part: Any) -> Any:
    if sparse.issparse(part) or isinstance(part, np.ma.MaskedArray):
        return as_table(part, "X")
    values = np.asarray(part)
    if values.dtype == object and _is_frame(part) and all(map(pd.api.types.is_numeric_dtype, part.dtypes)):
        return part.to_numpy(np.float64, na_value=np.nan)  # booleans among numbers, or nullable columns
    return values


def _cut(part: Any, start: int, stop: int, length: int) -> Any:
    if _length(part) != length:
        raise ValueError(f"A partition had {length} rows, and on being read again has {_length(part)}.")
    return _values(part.iloc[start:stop]) if hasattr(part, "iloc") else _values(part)[start:stop]


def _stack(*pieces: Any) -> Any:
    if sparse.issparse(pieces[0]):
        return sparse.vstack(pieces, format="csr")
    # Frames hold columns; kernels want rows, and would copy once more.
    shape = sum(map(len, pieces)), *pieces[0].shape[1:]
    return np.concatenate(pieces, out=np.empty(shape, np.result_type(*{piece.dtype for piece in pieces})))
