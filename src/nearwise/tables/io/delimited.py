"""CSV and its relatives, a block of text at a time."""

import csv
import io
import itertools
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from nearwise.runtime import counted
from nearwise.tables.io.extent import HEAD_ROWS, REMARK_MARKS, Extent, count_names, find_extent, trimmed
from nearwise.tables.io.limits import LONGEST_CELL, LONGEST_LINE, MOST_COLUMNS, InputError, check_shape
from nearwise.tables.io.table import Chunk, Hints, Table

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 20_000
_NEVER_TYPED = "\x1f"  # stands in as the separator of a table with one column


def read_delimited(table: Table, blocks: Iterator[str], hints: Hints) -> None:
    """Lay out `table` from the first of `blocks`, each of which is whole lines, and give it its chunks."""
    csv.field_size_limit(LONGEST_CELL)
    first = next(blocks, "")
    table.separator = hints.separator or _find_separator(first, hints)
    parser = _Parser(table, hints)
    head = list(itertools.islice(parser.records(first), HEAD_ROWS))
    extent = find_extent(table, [cells for cells, _ in head], hints)
    parser.start_at(extent)
    body = first.split("\n", head[extent.start - 1][1])[-1] if extent.start else first
    table.chunks = trimmed(table, parser.chunks(itertools.chain([body], blocks)))


def _find_separator(text: str, hints: Hints) -> str:
    lines = [line for line in text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES] if line.strip()]
    if lines and (declared := re.fullmatch(r'"?sep=([\t !#-~])"?', lines[0])):  # as Excel understands it
        return declared[1]
    # A header that is split in the right places shows the names that are looked for. Sniffing alone
    # cannot tell a lone column of decimal commas from two columns, for one.
    bare = [line.replace('"', "") for line in lines]
    found = {
        separator: max(
            (count_names(line.split(separator, MOST_COLUMNS), hints.names) for line in bare), default=0
        )
        for separator in (",", ";", "\t", "|", " ", _NEVER_TYPED)
    }
    likely = [separator for separator, count in found.items() if count == max(found.values())]
    if len(likely) == 1:
        return likely[0]
    if found[_NEVER_TYPED] == max(found.values()) > 0 and len(hints.names) > 1:
        return _NEVER_TYPED
    import clevercsv  # slow to import

    sample = "\n".join(lines)[:_SAMPLE_CHARACTERS].replace("\0", "")  # which CleverCSV refuses
    dialect = clevercsv.Detector().detect(sample, delimiters=likely) if sample else None
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _is_quoted_by_the_book(block: str, separator: str) -> bool:
    """Given a stray quote, Polars would drop it, or join rows, and say nothing."""
    ends = rf"\x{ord(separator):02x}\n"
    return pl.Series([block]).str.contains(rf'^((("[^"]*")+|[^"{ends}]*)[{ends}])*$').item()


class _Parser:
    """Polars reads regular blocks. Python's reader, which takes more and can name a line, reads the rest."""

    def __init__(self, table: Table, hints: Hints) -> None:
        self._table, self._hints = table, hints
        self._separator = table.separator or ","
        self._line = 0  # of the last record before the block at hand
        self._unfinished = ""  # a record whose quote is still open at the end of a block
        self._kept: list[int] = []

    def start_at(self, extent: Extent) -> None:
        self._line, self._kept, self._unfinished = extent.start, extent.kept, ""

    def chunks(self, blocks: Iterator[str]) -> Iterator[Chunk]:
        for block in blocks:
            block, self._unfinished = self._unfinished + block, ""
            yield self._regular(block) or self._irregular(block)
            if len(self._unfinished) > LONGEST_LINE:
                break
        if self._unfinished:
            raise InputError(
                f"Line {self._line + 1} of {self._table.name} opens a quote that is never closed."
            )

    def records(self, block: str) -> Iterator[tuple[list[str], int]]:
        """Each record's cells, and how many of the block's lines have been used up."""
        separator = self._separator
        if separator == " ":  # columns may be lined up with any number of spaces
            block = re.sub(r"(?<! ) +$", "", block, flags=re.MULTILINE)
        elif '" ' in block:
            block = re.sub(rf'(?<=[^"])" +(?={re.escape(separator)}|\n)', '"', block)
        reader = csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True, strict=True)
        count = used = 0
        try:
            for cells in reader:
                count, used = count + 1, reader.line_num
                check_shape(self._table.name, 1, len(cells))
                yield [cell.strip() for cell in cells], used
        except csv.Error as error:
            if "end of data" not in str(error):
                raise InputError(
                    f"Line {self._line + count + 1} of {self._table.name} has a stray or unclosed quote, "
                    f"or a cell of over {LONGEST_CELL:,} characters ({error}). "
                    "Inside a quoted cell, write a quote twice."
                ) from None
            self._unfinished = block.split("\n", used)[-1]

    def _regular(self, block: str) -> Chunk | None:
        """The block's rows if each has exactly the table's columns and all quoting is by the book."""
        separator, columns = self._separator, self._table.columns
        has_quotes, has_spaces = '"' in block, " " in block or "\t" in block or not block.isascii()
        if (
            separator == " "
            or self._kept[0]
            or len(columns) == 1
            or len(block) > LONGEST_CELL
            # Short rows or blank lines, which Polars would fill out to any width.
            or block.count("\n") * (len(columns) - 1) > 10 * len(block)
            or (has_quotes and not _is_quoted_by_the_book(block, separator))
        ):
            return None
        try:
            # The header keeps Polars from mistaking the first bytes for those of a compressed file.
            header = separator.join(f"c{at}" for at in range(len(columns)))
            cells = pl.read_csv(f"{header}\n{block}".encode(), separator=separator, infer_schema=False)
        except pl.exceptions.PolarsError:
            return None
        if cells[:, -1].has_nulls():  # which is also how Polars shows a short row or a blank line
            inside = (
                sum(int(column.str.count_matches(separator, literal=True).sum()) for column in cells)
                if has_quotes
                else 0
            )
            if block.count(separator) - inside != cells.height * (len(columns) - 1):
                return None
        if has_spaces or has_quotes:
            stripped = pl.all().str.strip_chars()
            cells = cells.select(pl.when(stripped != "").then(stripped))
        cells.columns = columns
        lines = self._line + np.arange(1, cells.height + 1)
        self._line += cells.height
        return Chunk.of(cells, lines).where(~np.isin(lines, list(self._hints.skip)))

    def _irregular(self, block: str) -> Chunk:
        start, end = self._kept[0], self._kept[-1] + 1
        rows: list[list[str]] = []
        lines, line = [], self._line
        for line, (cells, _) in enumerate(self.records(block), self._line + 1):
            if line in self._hints.skip or (len(cells) < max(end, 2) and not any(cells)):
                continue
            if len(cells) < end and cells[0].startswith(REMARK_MARKS):
                continue
            if any(cells[:start]) or any(cells[end:]) or (len(cells) < end and not self._hints.pad):
                raise self._misfit(line, len(cells), end)
            check_shape(self._table.name, len(rows), len(self._kept))
            rows.append(cells[start:end] + [""] * (end - max(len(cells), start)))
            lines.append(line)
        self._line = line
        frame = pl.DataFrame(rows, dict.fromkeys(self._table.columns, pl.String), orient="row")
        return Chunk.of(frame.select(pl.when(pl.all() != "").then(pl.all())), lines)

    def _misfit(self, line: int, count: int, expected: int) -> InputError:
        advice = (
            "Pass --pad if its last cells are just empty"
            if count < expected
            else f"Put quotes around a cell that holds {self._separator!r}, pass the right --separator"
        )
        return InputError(
            f"Line {line} of {self._table.name} has {counted(count, 'cell')}, which does not fit the table's "
            f"{counted(len(self._kept), 'column')}. {advice}, or leave it out with --skip {line}."
        )
