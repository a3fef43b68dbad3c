"""JSON Lines, or one JSON array of objects."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from nearwise.runtime import quoted
from nearwise.tables.io.extent import REMARK_MARKS
from nearwise.tables.io.limits import InputError, check_memory, check_shape
from nearwise.tables.io.table import Chunk, Hints, Table
from nearwise.tables.io.values import column_of

_REMARK = re.compile(rf"^({'|'.join(REMARK_MARKS)}).*", re.MULTILINE)  # no line of JSON starts so
_START = re.compile(r'\s*((\[\s*)?\{\s*["}]|\[\s*\]\s*$)')
_BYTES_A_CHARACTER = 5  # as text and as Python's objects


def is_json(first_block: str) -> bool:
    return bool(_START.match(_REMARK.sub("", first_block[:100_000])))


def read_records(table: Table, blocks: Iterator[str], hints: Hints) -> None:
    blocks = (_REMARK.sub("", block) for block in blocks)
    first = next(blocks)
    read = _array_chunks if first.lstrip().startswith("[") else _line_chunks
    chunks = read(table, itertools.chain([first], blocks), hints)
    table.chunks = itertools.chain([next(chunks)], chunks)  # the first brings the column names


def _array_chunks(table: Table, blocks: Iterator[str], hints: Hints) -> Iterator[Chunk]:
    held, size = [], 0
    for block in blocks:
        held.append(block)
        size += _BYTES_A_CHARACTER * len(block)
        check_memory(table.name, size, table.fraction_read())
    # Without a call into Python for each object, Ctrl-C would wait for the whole array.
    records = _parsed(table, "".join(held), 1, object_hook=lambda record: record)
    yield _chunk(table, dict(enumerate(records, 1)))


def _line_chunks(table: Table, blocks: Iterator[str], hints: Hints) -> Iterator[Chunk]:
    done = 0
    for block in blocks:
        lines = block.split("\n")[:-1]
        records = {
            line: _parsed(table, text, line)
            for line, text in enumerate(lines, done + 1)
            if text.strip() and line not in hints.skip
        }
        yield _chunk(table, records)
        done += len(lines)


def _parsed(table: Table, text: str, line: int, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {line + error.lineno - 1} of {table.name} is not valid JSON, "
            f"at character {error.colno:,}: {error.msg}."
        ) from None
    except ValueError:
        raise InputError(
            f"{table.name} has a number of thousands of digits, in or after line {line}."
        ) from None
    except RecursionError:
        raise InputError(f"Line {line} of {table.name} is nested too deeply.") from None


def _chunk(table: Table, records: dict[int, Any]) -> Chunk:
    keys = dict.fromkeys(table.columns)
    for line, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f'Record {line} of {table.name} is not a JSON object such as {{"name": 1}}.')
        keys.update(record)
    check_shape(table.name, len(records), len(keys))
    table.columns = table.columns or list(keys)
    try:
        columns = [column_of(key, [record.get(key) for record in records.values()]) for key in keys]
    except UnicodeEncodeError as error:  # JSON can spell half of a pair of surrogates
        raise InputError(
            f"{table.name} has text that is cut in the middle of a character: {quoted(error.object)}."
        ) from None
    return Chunk.of(pl.DataFrame(columns), list(records))
