"""Writing chunks of rows. A file appears only once it is complete."""

import contextlib
import gzip
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from nearwise.runtime import first_line, printable, quoted, replacing, scratch_folder
from nearwise.tables.io.limits import InputError

_FORMATS = {
    "csv": "csv",
    "txt": "csv",
    "tsv": "tsv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "parquet": "parquet",
    "pq": "parquet",
    "xlsx": "xlsx",
}

# A spreadsheet runs what starts with one of these signs. Signs alone, and signed numbers, do nothing.
_FORMULA = r'(?s)^\s*[=+@-].*[\w"]'
_SIGNED_NUMBER = r"(?i)^[+-]([$€£]?[\d.,'\s]+(e[+-]?\d+)?\s?[%€]?|inf|infinity)$"

Frames = Iterable[pl.DataFrame]


def output_format(path: str | None, asked: str | None) -> str:
    """The format that is asked for, or else the one that the file's name says."""
    name = asked or Path((path or "").lower().removesuffix(".gz")).suffix[1:] or "csv"
    if name not in _FORMATS:
        raise InputError(
            f"Cannot write {quoted(name)} files. End the name in .csv, .tsv, .jsonl, .parquet or .xlsx, "
            "or pass --format."
        )
    if path is None and _FORMATS[name] in ("parquet", "xlsx") and sys.stdout.isatty():
        raise InputError(f"{name} is not text, and would garble the terminal. Name a file with -o.")
    return _FORMATS[name]


def write_table(frames: Frames, path: str | None, form: str) -> None:
    """Write to a file, or to standard output if `path` is None."""
    if path is None and sys.stdout.isatty():
        frames = (_each_text(frame, _harmless_in_terminal) for frame in frames)
    with _opened(path) as file:
        _WRITERS[form](frames if form in ("jsonl", "parquet") else _flattened(frames), file)


@contextlib.contextmanager
def _opened(path: str | None) -> Iterator[Any]:
    if path is None:
        # Under PYTHONUNBUFFERED, sys.stdout.buffer may write part of what it is given, and say nothing.
        with open(sys.stdout.fileno(), "wb", closefd=False) as out:
            yield out
        return
    is_stream = Path(path).exists() and not Path(path).is_file()  # such as /dev/null, or a named pipe
    with (
        contextlib.nullcontext(Path(path)) if is_stream else replacing(path) as place,
        place.open("wb") as file,
    ):
        if path.lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 1, file) as packed:
                yield packed
        else:
            yield file


def _flattened(frames: Frames) -> Iterator[pl.DataFrame]:
    """Frames that fit a grid: the same columns in each, and nothing nested."""
    columns = None
    for frame in frames:
        columns = columns or frame.columns
        if late := [name for name in frame.columns if name not in columns]:
            raise InputError(
                f"The key {quoted(late[0])} first comes up after the header. Write .jsonl or .parquet."
            )
        yield pl.DataFrame([_flat(column) for column in frame])


def _flat(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        spell = (lambda value: json.dumps(value, default=str)) if column.dtype.is_nested() else str
        return pl.Series(
            column.name, [None if value is None else spell(value) for value in column.to_list()], pl.String
        )
    return column


def _each_text(frame: pl.DataFrame, change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """`frame` with `change` made to its names and to every column of text."""
    names = change(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame(
        [
            (change(column) if column.dtype == pl.String else column).alias(name)
            for name, column in zip(names, frame)
        ]
    )


def _harmless_in_terminal(text: pl.Series) -> pl.Series:
    return pl.Series([cell and printable(cell) for cell in text], dtype=pl.String)


def _harmless_in_spreadsheet(text: pl.Series) -> pl.Series:
    is_formula = text.str.contains(_FORMULA)
    if not is_formula.any():
        return text
    suspects = is_formula.arg_true()
    formulas = suspects.filter(~text.gather(suspects).str.contains(_SIGNED_NUMBER))
    return text.clone().scatter(formulas, "'" + text.gather(formulas)) if len(formulas) else text


def _write_delimited(frames: Frames, file: IO[bytes], separator: str) -> None:
    for count, frame in enumerate(frames):
        safe = _each_text(frame, _harmless_in_spreadsheet)
        file.write(safe.write_csv(include_header=not count, separator=separator).encode())


def _write_records(frames: Frames, file: IO[bytes]) -> None:
    for frame in frames:
        flat = [_flat(column) if column.dtype == pl.Binary else column for column in frame]
        file.write(pl.DataFrame(flat).write_ndjson().encode())


def _private_folder() -> contextlib.AbstractContextManager[Path]:
    return scratch_folder(tempfile.gettempdir(), 0o700)


def _write_parquet(frames: Frames, file: IO[bytes]) -> None:
    """By way of a file for each chunk, since a column's type may widen from one chunk to the next."""
    with _private_folder() as folder:
        parts = []
        for count, frame in enumerate(frames):
            part = folder / f"{count}.arrow"
            part.write_bytes(frame.write_ipc(None, compression="lz4").getvalue())
            parts.append(pl.scan_ipc(part, glob=False))
        try:
            pl.concat(parts, how="diagonal_relaxed", parallel=False).sink_parquet(file)
        except pl.exceptions.PolarsError as error:  # which is also how Polars reports a full disk
            raise InputError(f"Cannot write the rows as Parquet: {first_line(error)}") from None


def _write_workbook(frames: Frames, file: IO[bytes]) -> None:
    from nearwise.tables.io.sheet import as_workbook

    with _private_folder() as folder:
        workbook = as_workbook(frames, folder)
    file.write(workbook)


_WRITERS: dict[str, Callable[[Frames, IO[bytes]], None]] = {
    "csv": lambda frames, file: _write_delimited(frames, file, ","),
    "tsv": lambda frames, file: _write_delimited(frames, file, "\t"),
    "jsonl": _write_records,
    "parquet": _write_parquet,
    "xlsx": _write_workbook,
}
