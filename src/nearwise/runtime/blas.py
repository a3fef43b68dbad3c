"""The thread pools of BLAS and OpenMP: reading their limits, and holding BLAS to one thread in a fit.

A fit's own threads are busy enough, and a sum that BLAS splits among its threads depends on how many
it has. Most builds of BLAS keep that number for each thread. Those on pthreads, as in NumPy's wheels,
keep one for the process, so fits that overlap share one limit: the first sets it and the last lifts it.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController


class _SharedLimit:
    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), set[object]()
        self._limit: Any = None
        self.callers_limits: list[int] | None = None  # while it is held: `pool_limits` from before

    @contextlib.contextmanager
    def held(self, libraries: ThreadpoolController) -> Iterator[None]:
        holder = object()
        try:
            with self._lock:
                self._holders.add(holder)
                if self._limit is None:
                    self.callers_limits = pool_limits()
                    self._limit = libraries.limit(limits=1)
                    # threadpoolctl heeds only the thread that set a limit, until that leaves a `with` block.
                    with libraries.limit(limits=None):
                        pass
            yield
        finally:
            with self._lock:
                self._holders.discard(holder)
                if not self._holders:
                    self._lift()

    def _lift(self) -> None:
        limit, self._limit = self._limit, None
        with limit or contextlib.nullcontext():  # leaving it restores the earlier numbers
            pass
        self.callers_limits = None

    def forget_holders(self) -> None:
        """After a fork: the threads that held the limit are not in this process."""
        self._lock, self._holders = threading.Lock(), set()
        self._lift()


_SHARED = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_SHARED.forget_holders)


@functools.cache
def _libraries() -> tuple[ThreadpoolController, ThreadpoolController]:
    """Those with a number for the process, and the others. NumPy's and SciPy's are loaded by now."""
    loaded = ThreadpoolController().select(user_api="blas")
    others = [each["filepath"] for each in loaded.info() if each.get("threading_layer") != "pthreads"]
    return loaded.select(threading_layer="pthreads"), loaded.select(filepath=others)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Each thread that works for a fit enters this."""
    of_process, of_thread = _libraries()
    with _SHARED.held(of_process), of_thread.limit(limits=1):
        yield


def pool_limits() -> list[int]:
    """The threads that each pool may use, which `threadpoolctl.threadpool_limits` lowers."""
    held = _SHARED.callers_limits
    return [pool.num_threads for pool in _pools("sklearn" in sys.modules)] if held is None else held


@functools.cache
def _pools(has_scikit_learn: bool) -> list[Any]:
    """Finding them is slow, so it is done again only once scikit-learn has brought its OpenMP."""
    is_blas_set_apart = not {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"}.isdisjoint(os.environ)
    apis = ["openmp"] if is_blas_set_apart else ["openmp", "blas"]
    return [pool for pool in ThreadpoolController().select(user_api=apis).lib_controllers if pool.num_threads]
