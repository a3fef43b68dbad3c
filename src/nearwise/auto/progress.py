"""Telling the user how far a fit has got."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Self

_PATIENCE = 2.0  # seconds before a line appears on a terminal


class Progress:
    """Counts steps. `listener` is a function of a stage and a fraction, False, or None for a terminal."""

    def __init__(self, listener: Any) -> None:
        self._listener: Callable[[str, float], None] | None = listener if callable(listener) else None
        if listener is True or (listener is None and _is_watched()):
            self._listener = self._print
        self._start, self._has_printed = time.monotonic(), False
        self._lock = threading.Lock()
        self._stage, self._fraction, self._stride = "", 0.0, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_printed:
            print(f"\r{'':50}\r", end="", file=sys.stderr, flush=True)

    def begin(self, stage: str, until: float, steps: int = 1) -> None:
        """Start a stage whose steps will bring the fraction to `until`."""
        self._stage, self._stride = stage, (until - self._fraction) / max(steps, 1)
        self._advance(0.0)

    def step(self) -> None:
        """Count a step, from any thread."""
        self._advance(self._stride)

    def _advance(self, stride: float) -> None:
        with self._lock:
            self._fraction += stride
            if self._listener:
                self._listener(self._stage, round(self._fraction, 6))

    def _print(self, stage: str, fraction: float) -> None:
        if time.monotonic() - self._start > _PATIENCE:
            self._has_printed = True
            print(f"\r{fraction:4.0%} {stage:45}", end="", file=sys.stderr, flush=True)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
