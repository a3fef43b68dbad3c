"""Blocks of work on threads.

Kernels release the GIL, so plain threads run them in parallel. Unlike Numba's threading layers this
is safe with concurrent callers and after a fork, and Ctrl-C is seen between blocks.
"""

import functools
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from nearwise.runtime.cores import MOST_THREADS

Item = TypeVar("Item")
Result = TypeVar("Result")

# Costs are estimates in nanoseconds of one core. They size blocks and choose engines; answers never
# depend on them.
_WORTH_A_THREAD = 1.5e5
LONGEST_BLOCK = 5e7
_PATIENCE = 4e8  # the longest that Ctrl-C should wait for a block
_BLOCKS_PER_THREAD = 8


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="nearwise")  # threads start on demand


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits none of the threads


class ProcessLock:
    """A reentrant lock that is free in a forked child, where the thread that held it does not exist."""

    def __init__(self) -> None:
        self._locks: dict[int, Any] = {}

    def __enter__(self) -> None:
        process = os.getpid()
        (self._locks.get(process) or self._locks.setdefault(process, threading.RLock())).acquire()

    def __exit__(self, *_: object) -> None:
        self._locks[os.getpid()].release()


class _Job(threading.local):
    failed: threading.Event | None = None  # of the `run_each` that this thread works for


class _Abandoned(BaseException):
    """Unwinds a block whose job has failed on another thread."""


_job = _Job()


def checkpoint() -> None:
    """End this thread's block if its job has failed elsewhere. Only the main thread sees Ctrl-C itself."""
    if _job.failed is not None and _job.failed.is_set():
        raise _Abandoned


def steps(count: int, cost_each: float) -> Iterator[slice]:
    """Cut the work within one block into steps, with a `checkpoint` before each."""
    size = 1 + int(LONGEST_BLOCK / (cost_each + 1))
    for start in range(0, count, size):
        checkpoint()
        yield slice(start, start + size)


def run_each(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """``[work(item) for item in items]`` on up to `threads` threads, the caller's among them."""
    if threads == 1 or len(items) <= 1:
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    positions = itertools.count()
    failed = threading.Event()

    def drain() -> None:
        outer, _job.failed = _job.failed, failed
        try:
            while not failed.is_set() and (position := next(positions)) < len(items):
                results[position] = work(items[position])
        except _Abandoned:
            pass  # the thread that failed has the error to tell
        except BaseException:
            failed.set()
            raise
        finally:
            _job.failed = outer

    helpers = [_pool().submit(drain) for _ in range(min(threads, len(items)) - 1)]
    try:
        drain()
    finally:
        try:
            errors = [helper.exception() for helper in helpers if not helper.cancel()]
        finally:
            failed.set()  # Ctrl-C may come while this thread only waits for the others
    for error in filter(None, errors):
        raise error
    return results


def split(
    count: int, cost_each: float, threads: int, fewest: int = 1, most: int = sys.maxsize
) -> list[slice]:
    """Cut ``range(count)`` into blocks that keep `threads` busy.

    A block holds at most `most` items, and at least `fewest` unless that would leave a thread idle
    or take very long.
    """
    cost = count * cost_each
    if cost < 2 * _WORTH_A_THREAD and count <= most:
        return [slice(0, count)]
    fewest = max(1, min(fewest, int(_PATIENCE / (cost_each + 1))))
    balanced = min(cost / _WORTH_A_THREAD, threads * _BLOCKS_PER_THREAD if threads > 1 else 1)
    blocks = max(1, int(min(max(balanced, cost / LONGEST_BLOCK), count / fewest)), -(-count // most))
    blocks = min(count, -(-blocks // threads) * threads)
    return [slice(count * block // blocks, count * (block + 1) // blocks) for block in range(blocks)]


def count_stripes(cost: float, threads: int) -> int:
    """Into how many parts to cut one job, when each part has a set-up of its own to pay for."""
    return max(
        int(min(threads, cost / (4 * _WORTH_A_THREAD))), int(cost / LONGEST_BLOCK / threads) * threads, 1
    )


def run_blocks(work: Callable[[slice], Result], count: int, cost_each: float, threads: int) -> list[Result]:
    """Call `work` on slices that together cover ``range(count)``."""
    return run_each(work, split(count, cost_each, threads), threads)
