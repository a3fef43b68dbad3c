"""How a file spells its values."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

# These mean "no value" among numbers and dates. Among categories they are categories.
MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "nat", "null", "none", "nil", "missing", "<na>", "\\n"}
    | {"?", ".", "-", "--", "\u2013", "\u2014"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)


@dataclass(frozen=True)
class Spelling:
    """What the user has said about a file, and what its first rows have shown, by column."""

    missing: frozenset[str] = frozenset()  # more words for "no value", which hold in every column
    decimal: str | None = None  # "." or ","
    day_first: bool | None = None
    decimals: Mapping[str, str | None] = field(default_factory=dict)
    days_first: Mapping[str, bool | None] = field(default_factory=dict)

    def without_missing(self, column: pl.Series) -> pl.Series:
        """`column` with null for the user's own words for "no value"."""
        if not self.missing:
            return column
        return blanked(column, as_text(column).str.to_lowercase().is_in(list(self.missing)))


def blanked(column: pl.Series, where: pl.Series) -> pl.Series:
    return column.clone().scatter(where.arg_true(), None) if where.any() else column


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text. A whole number has no decimals, whichever type the file gave it."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series(
            column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String
        )
    return column.cast(pl.String)


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(list(MISSING_WORDS)).fill_null(True)
