"""The decorators that compile Python to machine code.

Compiled functions allocate nothing and hold no references: callers hand them every array. That
removes reference counting from inner loops and shortens compilation.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import codegen, config

from nearwise.runtime.cache import KernelCache

if config.DISABLE_JIT:
    raise ImportError(
        "nearwise cannot run with NUMBA_DISABLE_JIT set: its kernels exist only as machine code."
    )

F = TypeVar("F", bound=Callable[..., Any])

# fastmath stays off everywhere: a distance must not depend on how LLVM chose to regroup a sum.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}

# The conversion to a 64-bit integer inside kernels, where `int` would leave a narrower one as it is.
to_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        compiled._cache = KernelCache(function)
    return compiled


def bound(compiled: Any, *arguments: Any) -> Callable[[], Any]:
    """A kernel with these very arguments. Numba finds their types once, which takes half of a short call."""
    return functools.partial(compiled.compile(tuple(map(numba.typeof, arguments))), *arguments)


def inline(function: F) -> F:
    """Compile a helper of kernels into each of its callers."""
    return _helper(function, forceinline=True)


def spliced(function: F) -> F:
    """`inline`, for a helper that mostly calls large ones.

    Numba compiles a function with all that it calls. Pasting this one into its callers beforehand
    spares one such round.
    """
    return _helper(function, inline="always")


def subroutine(function: F) -> F:
    """Compile a helper of kernels that is too large or too rarely run to be worth inlining."""
    return _helper(function)


def _helper(function: F, **options: Any) -> F:
    compiled = numba.njit(no_cpython_wrapper=True, **options, **_OPTIONS)(function)
    # Numba would compile it anew for each constant argument. LLVM folds those at no such cost.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(numba.types.unliteral, args)), kws)
    return compiled


@functools.cache
def target_features() -> frozenset[str]:
    """The instruction sets that Numba compiles for, which the environment may have narrowed."""
    listed = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return frozenset(feature[1:] for feature in listed.split(",") if feature.startswith("+"))
