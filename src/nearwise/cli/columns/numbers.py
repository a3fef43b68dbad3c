"""Numbers as people write them: 1,234.5, 1.234,5, (12), 12%, $3."""

from typing import NamedTuple

import polars as pl

from nearwise.cli.columns.spelling import as_text, blanked

_CURRENCY = "[$€£¥₹]"


class Readings(NamedTuple):
    """A column read by two conventions, with null where a cell does not follow one."""

    first: pl.Series
    second: pl.Series

    def shown(self) -> set[bool]:
        """True if some cell can be read only by the first convention, False if only by the second."""
        only_first, only_second = self.first.is_not_null(), self.second.is_not_null()
        return {
            side
            for side, only in ((True, only_first & ~only_second), (False, only_second & ~only_first))
            if only.any()
        }

    def is_ambiguous(self) -> pl.Series:
        return (self.first != self.second).fill_null(False)

    def values(self, prefer_first: bool = True) -> pl.Series:
        preferred, other = self if prefer_first else self[::-1]
        return preferred.zip_with(preferred.is_not_null(), other)


def plain_numbers(column: pl.Series) -> pl.Series:
    """The cells that are numbers as a program would write them, and null for the rest."""
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    source = column if column.dtype.is_numeric() or column.dtype == pl.Boolean else as_text(column)
    return source.cast(pl.Float64, strict=False).fill_nan(None)


def read_numbers(column: pl.Series) -> Readings:
    """The column read with a decimal point, and with a decimal comma."""
    if column.dtype != pl.String:
        numbers = plain_numbers(column)
        return Readings(numbers, numbers)
    tidy = (
        pl.col("text")
        .str.normalize("NFKC")
        .str.strip_chars()
        .str.replace("[\u2212\u2013]", "-")
        .str.replace(rf"^([-+(]?)\s*{_CURRENCY}\s*|\s*{_CURRENCY}$", "$1")
        .str.replace(r"^\((.*)\)$|^(.*\d)-$", "-$1$2")
    )
    frame = column.to_frame("text").select(tidy)
    frame = frame.select(
        text=pl.col("text").str.strip_suffix("%").str.strip_chars_end(),
        unit=pl.when(pl.col("text").str.ends_with("%")).then(100).otherwise(1),
    )
    point, comma = frame.select(point=_with_mark(".", ","), comma=_with_mark(",", ".")).get_columns()
    return Readings(*(blanked(each, each.is_nan()).alias(column.name) for each in (point, comma)))


def _with_mark(decimal: str, thousands: str) -> pl.Expr:
    text, between = pl.col("text"), rf"[{thousands} '\u{{2019}}]"
    is_grouped = text.str.contains(
        rf"^[-+]?[1-9]\d{{0,2}}({between}\d{{2,3}})*{between}\d{{3}}([{decimal}]\d*)?$"
    )
    bare = pl.when(is_grouped).then(text.str.replace_all(between, "")).otherwise(text)
    number = bare.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False) / pl.col("unit")
    return pl.when(~bare.str.contains(thousands, literal=True)).then(number)
