"""The decorators that compile Python to machine code, and the disk cache behind them.

Compiled functions allocate nothing and hold no references: callers hand them every array. That
removes reference counting from inner loops and shortens compilation.
"""

import contextlib
import functools
import hashlib
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching, codegen, config, serialize
from numba.core.runtime import rtsys

from nearwise.runtime.files import replacing

F = TypeVar("F", bound=Callable[..., Any])

# fastmath stays off everywhere: a distance must not depend on how LLVM chose to regroup a sum.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}

# The conversion to a 64-bit integer inside kernels, where `int` would leave a narrower one as it is.
to_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        compiled._cache = _KernelCache(function)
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


@functools.cache
def _source_digest() -> str:
    """Changes with any source that a kernel may have inlined. Numba checks the defining file alone."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "runtime" or b"runtime.jit import" in source:
            digest.update(source)
    return digest.hexdigest()[:16]


class _KernelCache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _KernelFiles(Path(self.cache_path), function.__qualname__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first ready its whole compiler. Finished code links only to its runtime."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _KernelFiles:
    """One file per compiled signature, named by all that the machine code depends on.

    Numba's own store shares an index among signatures, so two processes that compile at once
    can leave it pointing at each other's code.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def _path(self, key: Any) -> Path:
        variant = hashlib.sha256(repr((key, config.BOUNDSCHECK)).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{_source_digest()}.{variant}.nbc"

    def load(self, key: Any) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, key: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the next process a compilation, no more
            with replacing(self._path(key)) as temporary:
                temporary.write_bytes(serialize.dumps(compiled))
            for path in self._folder.glob(f"{self._name}.*.nbc"):
                if _source_digest() not in path.name:
                    os.unlink(path)
