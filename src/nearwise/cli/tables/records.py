"""JSON Lines, or one JSON array of objects."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from nearwise.cli.errors import Problem
from nearwise.cli.tables.layout import is_remark
from nearwise.cli.tables.table import Batch, Hints, Table
from nearwise.cli.tables.values import column_of


def read_records(table: Table, blocks: Iterator[str], hints: Hints) -> None:
    first = next(blocks)
    if first.lstrip().startswith("["):
        records = _parsed(table, "".join([first, *blocks]), 1)
        batches = iter([_batch(table, dict(enumerate(records, 1)))])
    else:
        batches = _line_batches(table, itertools.chain([first], blocks), hints)
    table.batches = itertools.chain([next(batches)], batches)  # the first brings the column names


def _line_batches(table: Table, blocks: Iterator[str], hints: Hints) -> Iterator[Batch]:
    done = 0
    for block in blocks:
        lines = block.split("\n")[:-1]
        numbered = [
            (line, text)
            for line, text in enumerate(lines, done + 1)
            if text.strip() and line not in hints.skip and not is_remark([text])
        ]
        yield _batch(table, {line: _parsed(table, text, line) for line, text in numbered})
        done += len(lines)


def _parsed(table: Table, text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise Problem(
            f"Line {line + error.lineno - 1} of {table.name} is not valid JSON: {error.msg}."
        ) from None
    except RecursionError:
        raise Problem(f"Line {line} of {table.name} is nested too deeply.") from None


def _batch(table: Table, records: dict[int, Any]) -> Batch:
    for line, record in records.items():
        if not isinstance(record, dict):
            raise Problem(f'Record {line} of {table.name} is not a JSON object such as {{"name": 1}}.')
    keys = list(dict.fromkeys(itertools.chain(table.columns, *records.values())))
    table.columns = table.columns or keys
    columns = [column_of(key, [record.get(key) for record in records.values()]) for key in keys]
    return Batch.of(pl.DataFrame(columns), list(records))
