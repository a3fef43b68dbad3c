"""Compiled kernels on disk. This uses private parts of Numba, so pyproject.toml bounds its version."""

import contextlib
import functools
import hashlib
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, config, serialize
from numba.core.runtime import rtsys

from nearwise.runtime.files import replacing

_SOURCES = Path(__file__).parents[2]
_IMPORT = re.compile(rb"\nfrom (nearwise[\w.]*) import (\([^)]*|.*)")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.FunctionCache):
    """Numba's cache of one function, with a store of our own."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _KernelFiles(Path(self.cache_path), function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first ready its whole compiler. Finished code links only to its runtime."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _KernelFiles:
    """One file per compiled signature, named by all that the machine code depends on.

    Numba's own store shares an index among signatures, so two processes that compile at once
    can leave it pointing at each other's code.
    """

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        self._folder, self._module = folder, function.__module__
        self._name = f"{self._module.rpartition('.')[2]}.{function.__qualname__}"

    def _path(self, key: Any) -> Path:
        variant = hashlib.sha256(repr((key, config.BOUNDSCHECK)).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{_source_digest(self._module)}.{variant}.nbc"

    def load(self, key: Any) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        # Damaged machine code would load, and then crash.
        return pickle.loads(code) if hashlib.sha256(code).digest() == checksum else None

    def save(self, key: Any, compiled: Any) -> None:
        code = serialize.dumps(compiled)
        with contextlib.suppress(OSError):  # a full disk costs the next process a compilation, no more
            with replacing(self._path(key)) as temporary:
                temporary.write_bytes(hashlib.sha256(code).digest() + code)
            for path in self._folder.glob(f"{self._name}.*.nbc"):
                if _source_digest(self._module) not in path.name:
                    path.unlink()


@functools.cache
def _source_digest(module: str) -> str:
    """Changes with the module and all that it imports, since kernels inline helpers and constants."""
    reached, waiting = set(), {module}
    while waiting:
        reached.add(name := waiting.pop())
        waiting |= _source(name)[1] - reached
    digests = [_source(name)[0] for name in sorted(reached)]
    return hashlib.sha256(b"".join([numba.__version__.encode(), *digests])).hexdigest()[:16]


@functools.cache
def _source(module: str) -> tuple[bytes, set[str]]:
    """The digest of a module, and the names that it imports from nearwise. Any of those may be a module."""
    stem = _SOURCES.joinpath(*module.split("."))
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    if not path.is_file():
        return b"", set()
    text, imported = path.read_bytes(), set()
    for origin, names in _IMPORT.findall(text):
        imported.add(origin.decode())
        if _SOURCES.joinpath(*origin.decode().split(".")).is_dir():
            imported.update(f"{origin.decode()}.{name}" for name in re.findall(r"\w+", names.decode()))
    return hashlib.sha256(text).digest(), imported
