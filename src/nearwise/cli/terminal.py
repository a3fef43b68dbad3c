"""Results on standard output, messages on standard error. Users' text is shown, never obeyed."""

import contextlib
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rich.cells import cell_len

from nearwise.runtime.text import printable, shortened

Progress = Callable[[str, float | None], None]


def say(text: str = "") -> None:
    print(printable(text))


def heading(text: str) -> None:
    print(f"\n\x1b[1m{printable(text)}\x1b[0m" if sys.stdout.isatty() else f"\n{printable(text)}")


def say_table(rows: Iterable[Sequence[object]], right: Iterable[int] = ()) -> None:
    """Lined-up columns; those at the positions in `right` are lined up at their ends."""
    cells = [[printable(shortened(str(cell), 200)) for cell in row] for row in rows]
    widths, right = [max(map(cell_len, column)) for column in zip(*cells)], set(right)
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths)]
        padded = [gap + cell if at in right else cell + gap for at, (cell, gap) in enumerate(zip(row, gaps))]
        print("  " + "  ".join(padded).rstrip())


def say_json(result: dict[str, Any]) -> None:
    print(json.dumps(_as_json(result), indent=2, default=str))


def _as_json(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def complain(error: Exception) -> None:
    if isinstance(error, OSError) and error.filename:
        note(f"Error: {error.filename}: {error.strerror}.")
    elif isinstance(error, MemoryError):
        note("Error: There is not enough memory for this table.")
    else:
        note(f"Error: {str(error).replace(chr(10), ' ')}")


@contextlib.contextmanager
def warnings_as_notes() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        yield


@contextlib.contextmanager
def working(with_bar: bool = True) -> Iterator[Progress]:
    """Says why there is a wait, if code has to be compiled, and gives a progress bar on a terminal."""
    with _announcing_compilation():
        if not (with_bar and sys.stderr.isatty()):
            yield lambda stage, fraction: None
            return
        from rich import console, progress

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
        )
        with progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task("Starting", total=None)
            yield lambda stage, fraction: bar.update(
                task, description=stage, total=None if fraction is None else 1.001, completed=fraction
            )


def _announcing_compilation() -> contextlib.AbstractContextManager[Any]:
    from numba.core import event

    class Announcer(event.Listener):
        has_spoken = False

        def on_start(self, happening: Any) -> None:
            kernel = happening.data["dispatcher"]
            if not self.has_spoken and kernel.py_func.__module__.startswith("nearwise"):
                self.has_spoken = True
                note(
                    "Compiling the search for this processor. That is slow, but is kept for next time."
                    if kernel.stats.cache_path
                    else "Compiling the search for this processor. To keep the result for next time, "
                    "set NUMBA_CACHE_DIR to a folder that can be written."
                )

        def on_end(self, happening: Any) -> None:
            """Numba requires this method."""

    return event.install_listener("numba:compile", Announcer())
