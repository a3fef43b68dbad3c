"""Results on standard output, messages on standard error. Users' text is shown, never obeyed."""

import contextlib
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from nearwise.evaluation import Block, Grid, Heading, as_plain_text
from nearwise.runtime import printable

Progress = Callable[[str, float | None], None]


def say(text: str = "") -> None:
    print(printable(text))


def heading(text: str) -> None:
    print(f"\n\x1b[1m{printable(text)}\x1b[0m" if sys.stdout.isatty() else f"\n{printable(text)}")


def say_table(rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> None:
    print(*Grid(list(rows), right).lines(), sep="\n")


def say_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, Heading):
            heading(block.text)
        else:
            print(as_plain_text([block]))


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
