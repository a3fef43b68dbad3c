"""The page's tables. Each knows how much room it needs, so that the page can stack it and cut nothing off."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

_LONGEST_WORD = 12  # characters; longer text may break anywhere
_NUMBER = re.compile(r"[-+\d.,:e%]{1,24}")
# In rem, as page.html styles them. The character is a generous one: a digit of DejaVu Sans.
_CHARACTER, _PADDING, _LONG_TEXT = 0.58, 0.8, 6


class PageTable(NamedTuple):
    headings: Sequence[str]
    lines: Sequence[Sequence[str]]
    right: Sequence[int] = ()  # the columns that are lined up at their ends

    def style(self, column: int, cell: str) -> str:
        """The cell's CSS classes."""
        return ("whole" if _is_whole(cell) else "long") + " right" * (column in self.right)

    def width(self) -> int:
        """The room, in rem, in which the columns fit side by side."""
        needed = sum(max(map(_room, column)) + _PADDING for column in zip(self.headings, *self.lines))
        return math.ceil(needed)


def _is_whole(cell: str) -> bool:
    """Whether it stays on one line. A number that was broken would read as two."""
    return len(cell) <= _LONGEST_WORD or bool(_NUMBER.fullmatch(cell))


def _room(cell: str) -> float:
    if not _is_whole(cell):
        return _LONG_TEXT
    return _CHARACTER * sum(_characters(each) for each in cell)


def _characters(character: str) -> float:
    """Its width, in digits."""
    if character in "mwMW%@" or unicodedata.east_asian_width(character) in "WF":
        return 1.75
    return 0.6 if character in " .,:-fijlrt" else 1.2 if character.isupper() else 1.0
