"""How many threads to use, given the limits that the process is under."""

import functools
import multiprocessing
import numbers
import os
import sys
import threading
import traceback

import joblib

from nearwise.runtime.blas import pool_limits

MOST_THREADS = 1024


def count_threads(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` stands for; -1 is every core, -2 all but one."""
    if n_jobs is None:
        return (
            1
            if _inside_worker()
            else min(_allowed_cores(), *environment_limits(), *pool_limits(), MOST_THREADS)
        )
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    return min(int(n_jobs), MOST_THREADS) if n_jobs > 0 else max(1, _allowed_cores() + 1 + int(n_jobs))


@functools.cache  # as OpenMP and Numba read them once
def environment_limits() -> list[int]:
    """The thread counts that environment variables set. OpenMP's may list one for each level of nesting."""
    values = (
        os.environ.get(name, "").split(",")[0].strip() for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
    )
    return [int(value) for value in values if value.isdecimal() and int(value)]


@functools.cache
def _allowed_cores() -> int:
    return joblib.cpu_count()  # respects affinity and container quotas


def _inside_worker() -> bool:
    """Whether this is one of several workers, which would each take every core."""
    if multiprocessing.parent_process() is not None:
        return True
    if threading.current_thread() is threading.main_thread():
        return False  # the usual case, and far quicker to tell
    dask = sys.modules.get("distributed.worker")
    if dask is not None and hasattr(dask.thread_state, "execution_state"):
        return True
    # Dask's threaded scheduler leaves no mark on its threads but its own frames.
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe()))
    if "dask.local" in sys.modules and "dask.local" in callers:
        return True
    backend, _ = joblib.parallel.get_active_backend()
    return bool(backend.nesting_level)
