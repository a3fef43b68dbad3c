"""How a table spells its values, and what to make of 1,234 and 01/02/2024."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nearwise.tables.cells import DATE, NUMBER
from nearwise.tables.dates import parse_date
from nearwise.tables.numbers import parse_number

# These mean "no value" among numbers and dates. Among categories they are categories.
MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "nat", "null", "none", "nil", "missing", "<na>", "\\n"}
    | {"?", ".", "-", "--", "\u2013", "\u2014"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
SOURCE = "table"  # the key in a model's `metadata_` for what is known of the training table
SAMPLE_WORDS = 10_000  # of a column, which show its decimal mark or its order of dates
LIKELY_POINT = "point"  # a decimal mark that settles 1.234, but not 1,234


def is_missing(word: str) -> bool:
    return word.strip().lower() in MISSING_WORDS


@dataclass(frozen=True)
class Spelling:
    """What the user has said about a table, and what its cells have shown. None leaves a matter in doubt."""

    missing: frozenset[str] = frozenset()  # more words for "no value", which hold in every column
    decimal: str | None = None  # "." or ","
    day_first: bool | None = None
    decimals: Mapping[str, str | None] = field(default_factory=dict)  # by column
    days_first: Mapping[str, bool | None] = field(default_factory=dict)

    def settled(
        self,
        words: Mapping[str, Sequence[str]],
        kinds: Mapping[str, str],
        saved: Mapping[str, Any],
        separator: str | None = None,
    ) -> "Spelling":
        """With a decimal mark or an order for each column of numbers or dates, given its distinct `words`.

        The user's word comes first, then the column's other cells, then the table's other columns, and then
        what was `saved` from the training table. `separator` is that of a delimited file.
        """
        marks = {
            name: _shown(each, parse_number, ".,") for name, each in words.items() if kinds[name] == NUMBER
        }
        orders = {
            name: _shown(each, parse_date, (True, False))
            for name, each in words.items()
            if kinds[name] == DATE
        }
        return dataclasses.replace(
            self,
            missing=self.missing.union(saved.get("missing", ())),
            decimals=_settled(marks, self.decimal, _usual_mark(separator, saved.get("decimal"))),
            days_first=_settled(orders, self.day_first, saved.get("day_first")),
        )

    def to_save(self) -> dict[str, Any]:
        """What later tables are read by."""
        marks, orders = set(self.decimals.values()) - {LIKELY_POINT}, set(self.days_first.values())
        return {
            "missing": sorted(self.missing),
            "decimal": marks.pop() if len(marks) == 1 else None,
            "day_first": orders.pop() if len(orders) == 1 else None,
        }


def _shown(
    words: Sequence[str], parse: Callable[[str], tuple[float, float]], sides: Sequence[Any]
) -> set[Any]:
    """Those of two conventions by which alone some word can be read."""
    readings = map(parse, words[:: 1 + len(words) // (SAMPLE_WORDS + 1)])
    return {sides[first != first] for first, second in readings if (first != first) != (second != second)}


def _usual_mark(separator: str | None, saved: str | None) -> str | None:
    """The mark of a table that shows none."""
    if separator is None:
        return saved or LIKELY_POINT
    if saved == ",":
        return None if separator == "," else ","
    if separator == ",":
        return "."
    # Semicolons are what spreadsheets put between cells wherever commas are decimal.
    return None if separator == ";" and saved is None else LIKELY_POINT


def _settled(shown: Mapping[str, set[Any]], said: Any, usual: Any) -> dict[str, Any]:
    everywhere = set().union(*shown.values())
    choices = {
        name: {said} if said is not None else own or everywhere or {usual} for name, own in shown.items()
    }
    return {name: next(iter(sides)) if len(sides) == 1 else None for name, sides in choices.items()}
