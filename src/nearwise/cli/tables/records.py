"""JSON Lines, or one JSON array of objects."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from nearwise.cli.errors import Problem
from nearwise.cli.tables.layout import REMARK_MARKS
from nearwise.cli.tables.limits import check_memory, check_shape
from nearwise.cli.tables.table import Batch, Hints, Table
from nearwise.cli.tables.values import column_of
from nearwise.runtime.text import quoted

_REMARK = re.compile(rf"^({'|'.join(REMARK_MARKS)}).*", re.MULTILINE)  # no line of JSON starts so
_START = re.compile(r'\s*((\[\s*)?\{\s*["}]|\[\s*\]\s*$)')
_BYTES_A_CHARACTER = 5  # as text and as Python's objects


def is_json(first_block: str) -> bool:
    return bool(_START.match(_REMARK.sub("", first_block[:100_000])))


def read_records(table: Table, blocks: Iterator[str], hints: Hints) -> None:
    blocks = (_REMARK.sub("", block) for block in blocks)
    first = next(blocks)
    read = _array_batches if first.lstrip().startswith("[") else _line_batches
    batches = read(table, itertools.chain([first], blocks), hints)
    table.batches = itertools.chain([next(batches)], batches)  # the first brings the column names


def _array_batches(table: Table, blocks: Iterator[str], hints: Hints) -> Iterator[Batch]:
    held, size = [], 0
    for block in blocks:
        held.append(block)
        size += _BYTES_A_CHARACTER * len(block)
        check_memory(table.name, size, table.fraction_read())
    # Without a call into Python for each object, Ctrl-C would wait for the whole array.
    records = _parsed(table, "".join(held), 1, object_hook=lambda record: record)
    yield _batch(table, dict(enumerate(records, 1)))


def _line_batches(table: Table, blocks: Iterator[str], hints: Hints) -> Iterator[Batch]:
    done = 0
    for block in blocks:
        lines = block.split("\n")[:-1]
        records = {
            line: _parsed(table, text, line)
            for line, text in enumerate(lines, done + 1)
            if text.strip() and line not in hints.skip
        }
        yield _batch(table, records)
        done += len(lines)


def _parsed(table: Table, text: str, line: int, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise Problem(
            f"Line {line + error.lineno - 1} of {table.name} is not valid JSON, "
            f"at character {error.colno:,}: {error.msg}."
        ) from None
    except ValueError:
        raise Problem(f"{table.name} has a number of thousands of digits, in or after line {line}.") from None
    except RecursionError:
        raise Problem(f"Line {line} of {table.name} is nested too deeply.") from None


def _batch(table: Table, records: dict[int, Any]) -> Batch:
    keys = dict.fromkeys(table.columns)
    for line, record in records.items():
        if not isinstance(record, dict):
            raise Problem(f'Record {line} of {table.name} is not a JSON object such as {{"name": 1}}.')
        keys.update(record)
    check_shape(table.name, len(records), len(keys))
    table.columns = table.columns or list(keys)
    try:
        columns = [column_of(key, [record.get(key) for record in records.values()]) for key in keys]
    except UnicodeEncodeError as error:  # JSON can spell half of a pair of surrogates
        raise Problem(
            f"{table.name} has text that is cut in the middle of a character: {quoted(error.object)}."
        ) from None
    return Batch.of(pl.DataFrame(columns), list(records))
