"""The files that a command is given: how to read them, and where it is safe to write."""

import codecs
import contextlib
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from nearwise.cli import terminal
from nearwise.cli.options import Reading
from nearwise.runtime import quoted
from nearwise.tables import Spelling
from nearwise.tables.io import Hints, InputError, Table, open_table

_MOST_SKIPPED = 1_000_000


@contextlib.contextmanager
def opened(path: str, reading: Reading, names: Sequence[str]) -> Iterator[Table]:
    """The table at `path`, in which `names` are looked for. What was assumed of it is said at the end."""
    hints = Hints(
        names,
        reading.header,
        _separator(reading.separator),
        _encoding(reading.encoding),
        reading.sheet,
        _lines(reading.skip or []),
        reading.pad,
    )
    with open_table(path, hints) as table:
        try:
            yield table
        except BrokenPipeError:
            table.notes.clear()
            raise
        finally:
            for note in table.notes:
                terminal.note(note)


def stated_spelling(reading: Reading) -> Spelling:
    return Spelling(
        missing=frozenset(word.strip().lower() for word in reading.missing or ()),
        decimal=reading.decimal and {"point": ".", "comma": ","}[reading.decimal],
        day_first=reading.dates and reading.dates == "day-first",
    )


def _separator(typed: str | None) -> str | None:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(typed or "", typed)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError(
            f"--separator takes one character such as ';', or 'tab' or 'space', not {quoted(typed)}."
        )
    return separator


def _encoding(name: str | None) -> str | None:
    try:
        "".encode(name or "ascii")
    except LookupError:
        raise InputError(
            f"There is no encoding {quoted(name)}. Some are utf-8, cp1251 and shift_jis."
        ) from None
    return name and codecs.lookup(name).name


def _lines(ranges: list[str]) -> frozenset[int]:
    lines: set[int] = set()
    for part in ",".join(ranges).split(",") if ranges else ():
        match = re.fullmatch(r"\s*(\d{1,15})(?:-(\d{1,15}))?\s*", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < len(span) <= _MOST_SKIPPED:
            raise InputError(
                f"--skip takes up to {_MOST_SKIPPED:,} lines, such as 1-3,88, not {quoted(part)}."
            )
        lines.update(span)
    return frozenset(lines)


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str], may_be_stream: bool = False) -> None:
    """Before any work is done, refuse an output that cannot be written or that is also an input."""
    sources = [os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path) for path in inputs]
    out = os.fstat(sys.stdout.fileno())
    if stat.S_ISREG(out.st_mode) and any(os.path.samestat(out, source) for source in sources):
        raise InputError("Standard output goes to an input of this command. Send it to another file.")
    paths = [Path(path).resolve() for path in outputs if path is not None]
    for name, path in zip(filter(None, outputs), paths):
        if path.is_dir():
            raise InputError(f"Cannot write {name}: it is a folder.")
        if os.path.exists(name) and not os.path.isfile(name):  # a device or a pipe must not be replaced
            if may_be_stream:
                continue
            raise InputError(f"Cannot write {name}: it is not an ordinary file.")
        if path.is_file() and any(os.path.samestat(path.stat(), source) for source in sources):
            raise InputError(
                f"{name} is an input of this command, and will not be overwritten. Choose another name."
            )
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {name}: the folder {path.parent} does not exist.")
        if not all(os.access(each, os.W_OK) for each in (path, path.parent) if each.exists()):
            raise InputError(f"Cannot write {name}: it is read-only, or its folder is.")
        if paths.count(path) > 1:
            raise InputError(f"The model and the report cannot both be written to {name}.")
