"""Long jobs on threads. Only the main thread sees Ctrl-C, so the others ask now and then whether to go on."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from nearwise.auto.blas import one_blas_thread
from nearwise.runtime.threads import run_each

Item = TypeVar("Item")
Result = TypeVar("Result")

_current = threading.local()


class _AbandonedError(Exception):
    pass


def checkpoint() -> None:
    """End the job on this thread if another of its batch has failed or been interrupted."""
    abandoned = getattr(_current, "abandoned", None)
    if abandoned is not None and abandoned.is_set():
        raise _AbandonedError


def run_jobs(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """As `run_each`, for work that may take seconds and calls `checkpoint` as it goes."""
    abandoned = threading.Event()

    def run(item: Item) -> Any:
        _current.abandoned = abandoned
        try:
            with one_blas_thread():
                return work(item)
        except _AbandonedError:
            return None  # `run_each` raises the cause
        except BaseException:
            abandoned.set()
            raise
        finally:
            _current.abandoned = None

    try:
        return run_each(run, items, threads)
    finally:
        abandoned.set()  # Ctrl-C may come while this thread only waits for the others
