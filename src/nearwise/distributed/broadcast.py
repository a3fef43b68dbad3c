"""A model that fits on each worker, applied to more queries than one machine can get through."""

import collections
import functools
import itertools
import re
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import CancelledError, Client, Future, KilledWorker
from distributed.client import ClosedClientError
from sklearn.utils.validation import check_is_fitted

from nearwise.distributed.graph import current_client, worker_threads
from nearwise.distributed.partitions import renumbering

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCHES_PER_THREAD = 2  # one at work and one waiting
_SECONDS_TO_CONNECT = 10
_CONFIGURING = threading.Lock()  # Dask has one configuration, which two threads could leave changed


class _Sized:
    """A value on a worker, with the size that tells Dask what moving it would cost."""

    def __init__(self, pickled: bytes) -> None:
        self.value, self._size = cloudpickle.loads(pickled), len(pickled)

    def __sizeof__(self) -> int:
        return self._size


def _submit(client: Client, stage: str, function: Any, *arguments: Any, home: str | None = None) -> Future:
    """Data goes inside its task, not scattered: the scheduler then has it still when a worker dies."""
    key, restrictions = (
        f"nearwise-{stage}-{uuid.uuid4().hex}",
        {"workers": [home], "allow_other_workers": True},
    )
    with _CONFIGURING, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(function, *arguments, key=key, **(restrictions if home else {}))


def predict(model: Any, X: Any, method: str = "predict", **options: Any) -> Any:
    """Apply a fitted model to each partition of a Dask array or data frame, lazily.

    Each worker of the current client gets the model once in a computation. One row is predicted straight
    away, to learn the type of the result.

    Parameters
    ----------
    model : fitted estimator
        Any model of one machine, automatic ones included. It must fit in each worker's memory.
    X : Dask array or data frame of shape (queries, columns)
        The queries.
    method : str, default="predict"
        Any method that gives one array with an entry for each row, such as "predict_proba" or
        "predict_interval".
    **options
        Keywords for that method.

    Returns
    -------
    Dask array, series or data frame
        An array for an array. For a data frame, a series named "prediction" or a data frame, with the
        same index. The columns of "predict_proba" are named by the classes.

    Examples
    --------
    With a `dask.distributed.Client` open:

    >>> import dask.array as da
    >>> X = da.arange(100, chunks=25).reshape(-1, 1)
    >>> import nearwise
    >>> model = nearwise.KNeighborsClassifier(1).fit([[0], [99]], ["low", "high"])
    >>> predict(model, X)[48:52].compute().tolist()
    ['low', 'low', 'high', 'high']
    """
    if not isinstance(X, da.Array | dd.DataFrame):
        raise TypeError(
            f"X must be a Dask array or data frame. For a {type(X).__name__}, call model.{method}."
        )
    if type(model).__module__.startswith(__package__):
        raise TypeError(f"This model is on the workers already: call model.{method}(X).")
    if not callable(getattr(model, method, None)):
        raise ValueError(f"A {type(model).__name__} has no method {method!r}.")
    check_is_fitted(model)
    client = current_client()
    sized = _submit(client, "model", _Sized, cloudpickle.dumps((model, method, options)))
    if isinstance(X, dd.DataFrame):
        example = _example(client, sized, X.partitions, X.npartitions)
        if example.ndim == 1:
            like = pd.Series(example, name="prediction")
        else:
            like = pd.DataFrame(example, columns=model.classes_ if method == "predict_proba" else None)
        meta = like.infer_objects().iloc[:0].set_axis(X._meta.index)
        return X.map_partitions(functools.partial(_on_partition, meta), dask.delayed(sized), meta=meta)
    if X.ndim != 2:
        raise ValueError(f"Input X must be a 2D array of rows and columns, not of shape {X.shape}.")
    X = X.rechunk({1: -1})
    empty = _example(client, sized, X.blocks, X.numblocks[0])[:0]
    firsts = np.cumsum([0, *X.chunks[0]]).tolist()
    return X.map_blocks(
        _on_block,
        dask.delayed(sized),
        empty.shape[1:],
        empty.dtype,
        firsts,
        drop_axis=1 if empty.ndim == 1 else [],
        chunks=(X.chunks[0], *empty.shape[1:]),
        meta=empty,
    )


def _example(client: Client, sized: Future, partitions: Any, count: int) -> np.ndarray:
    """The answer to the first row. It shows the type and width of the rest, which Dask must be told."""
    for number in range(count):
        answer = client.compute(dask.delayed(_try_first_row)(partitions[number], sized)).result()
        if answer is not None:
            return answer
    raise ValueError("Input X has no rows.")


def _try_first_row(rows: Any, sized: _Sized) -> np.ndarray | None:
    if not rows.shape[0]:
        return None
    answer = _apply(sized, rows.iloc[:1] if hasattr(rows, "iloc") else rows[:1])
    if not isinstance(answer, np.ndarray) or answer.shape[:1] != (1,) or answer.ndim > 2:
        raise TypeError(f"{sized.value[1]} must give one array with an entry for each row.")
    return answer


def _apply(sized: _Sized, rows: Any) -> Any:
    model, method, options = sized.value
    return getattr(model, method)(rows, **options)


def _in_partition(number: int) -> Callable[[int], str]:
    return lambda row: f"{row} of partition {number}"


def _on_block(
    rows: Any, sized: _Sized, width: tuple[int, ...], dtype: Any, firsts: list[float], block_id: Any = None
) -> np.ndarray:
    first = firsts[block_id[0]]
    with renumbering(_in_partition(block_id[0]) if np.isnan(first) else int(first).__add__):
        return _apply(sized, rows) if rows.shape[0] else np.empty((0, *width), dtype)


def _on_partition(meta: Any, rows: Any, sized: _Sized, partition_info: Any = None) -> Any:
    if not len(rows):
        return meta
    with renumbering(_in_partition(partition_info["number"])):
        values = _apply(sized, rows)
    if meta.ndim == 1:
        return pd.Series(values, rows.index, meta.dtype, meta.name)
    return pd.DataFrame(values, rows.index, meta.columns)


def map_in_order(
    client: Client, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """``map(function, items)`` on the workers, reading only a few items ahead of the results taken.

    The function, with the model that it holds, goes once to each worker that is there at the start.
    """
    threads = worker_threads(client)
    sized = _submit(client, "model", _Sized, cloudpickle.dumps(function), home=next(iter(threads)))
    # Dask drops spare copies of a result whenever no task waits for them. So each worker gets its own.
    copies = {home: _submit(client, "copy", _own_copy, sized, home=home) for home in threads}
    turns = [home for home, count in threads.items() for _ in range(count)]
    pending: collections.deque[Future] = collections.deque()
    try:
        for item, home in zip(items, itertools.cycle(turns)):
            pending.append(_submit(client, "batch", _call, copies[home], cloudpickle.dumps(item), home=home))
            if len(pending) >= _BATCHES_PER_THREAD * len(turns):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in (*pending, *copies.values(), sized):
            future.release()


def _own_copy(sized: _Sized) -> _Sized:
    return sized


def _call(sized: _Sized, item: bytes) -> Any:
    return sized.value(cloudpickle.loads(item))


def map_at(address: str, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map_in_order`, through a client of its own for the scheduler at `address`."""
    if not re.fullmatch(r"(\w+://)?[^/\s]+:\d+", address):
        raise ValueError(f"A scheduler's address looks like tcp://HOST:8786, not {address!r}.")
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except OSError as error:
        raise OSError(f"No Dask scheduler answers at {address}.") from error
    with client:
        try:
            yield from map_in_order(client, function, items)
        except (CancelledError, ClosedClientError, KilledWorker) as error:
            raise OSError(f"The cluster at {address} did not finish the work: {error}") from error
