"""Columns from the Python values that workbooks and JSON hold, where any cell may have any type."""

import datetime
import json
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

_WHOLE = 2**53  # up to here a float stands for one integer


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        if value.is_integer() and abs(value) < _WHOLE:
            return str(int(value))
        # Among text with decimal commas, a true 1.234 must not pass for a thousand and more.
        return f"{value}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", str(value)) else str(value)
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def narrowed(numbers: pl.Series) -> pl.Series:
    """Whole numbers as integers, which is how an id should be shown."""
    is_whole = ((numbers == numbers.floor()) & (numbers.abs() < _WHOLE)).all()
    return numbers.cast(pl.Int64) if is_whole else numbers


def column_of(name: str, values: Sequence[Any]) -> pl.Series:
    """A column of the type that all of `values` share, or else of text."""
    values = [(value.strip() or None) if type(value) is str else value for value in values]
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if (
        kinds
        and kinds <= {int, float}
        and all(abs(value) < _WHOLE for value in present if type(value) is int)
    ):
        return narrowed(pl.Series(name, values, pl.Float64))
    if kinds in ({str}, {bool}, {datetime.date}, {datetime.datetime}):
        return pl.Series(name, values)
    return pl.Series(name, [cell_text(value) or None for value in values], pl.String if kinds else pl.Null)
