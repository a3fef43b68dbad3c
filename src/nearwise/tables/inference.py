"""Telling what kind of values a column of a training table holds."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nearwise.runtime import quoted
from nearwise.tables.cells import BOOLEAN, CATEGORY, DATE, NUMBER, TEXT, Cells
from nearwise.tables.dates import parse_counted_date, parse_date
from nearwise.tables.names import words_in
from nearwise.tables.numbers import parse_number
from nearwise.tables.spelling import is_missing

FEW_VALUES = 12  # whole numbers with more values than this are amounts
CODE = r"^0\d+$|^\d{17,}$"  # as a number it would lose digits

_DATE_WORDS = {"date", "datetime", "datum", "fecha", "dob", "birthdate", "timestamp"}
_AMOUNT_WORDS = {"to", "at", "by", "per", "since", "days", "id", "count"}  # as in sales_to_date
_TRIAL_WORDS = 1000


class Guess(NamedTuple):
    kind: str
    remark: str = ""


def guess_kind(cells: Cells, name: str = "", place: Callable[[int], str] = "row {}".format) -> Guess:
    """A column with a few stray words among numbers is of numbers, so that converting it names them."""
    guess = _guess_from_words(cells, place) if cells.kind == TEXT else Guess(cells.kind)
    if guess.kind == NUMBER and _are_counted_dates(cells, name):
        return Guess(DATE, "from numbers")
    return guess


def _guess_from_words(cells: Cells, place: Callable[[int], str]) -> Guess:
    is_filled = np.array([not is_missing(word) for word in cells.labels], np.bool_)
    filled, counts = [word for word, has in zip(cells.labels, is_filled) if has], cells.counts()[is_filled]
    if not filled:
        return Guess(CATEGORY)
    if all(word.strip().lower() in ("true", "false") for word in filled):
        return Guess(BOOLEAN)

    total, is_word = counts.sum(), _is_unread(filled, parse_number)
    if counts[is_word].sum() <= total / 2:
        if code := next(filter(re.compile(CODE).match, map(str.strip, filled)), None):
            return Guess(CATEGORY, f"codes such as {quoted(code)}")
        if not is_word.any() or _are_strays(counts[is_word], total, (~is_word).sum()):
            return Guess(NUMBER)
        row = int(np.isin(cells.values, np.flatnonzero(is_filled)[is_word]).argmax())
        word = cells.labels[int(cells.values[row])]
        return Guess(CATEGORY, f"numbers and words, such as {quoted(word)} in {place(row)}")
    has_dates = not _is_unread(filled[:: 1 + len(filled) // _TRIAL_WORDS], parse_date).all()
    if has_dates and counts[_is_unread(filled, parse_date)].sum() <= max(total / 10, min(2, total / 3)):
        return Guess(DATE)
    return Guess(CATEGORY)


def _is_unread(words: Sequence[str], parse: Callable[[str], tuple[float, float]]) -> np.ndarray:
    return np.array([first != first and second != second for first, second in map(parse, words)], np.bool_)


def _are_strays(counts: np.ndarray, total: int, distinct_numbers: int) -> bool:
    """Whether words with these counts among numbers are intruders, unlike the '3+' among 0, 1 and 2."""
    if distinct_numbers <= FEW_VALUES and (counts >= 5).all():
        return False
    return counts.sum() <= max(2, total / 10) or len(counts) <= 2


def _are_counted_dates(cells: Cells, name: str) -> bool:
    """Whether a column is named as a date, and holds only day counts or the like of 20240131."""
    words = set(words_in(name))
    if words.isdisjoint(_DATE_WORDS) or words & _AMOUNT_WORDS:
        return False
    filled = [word for word in cells.as_text().labels if not is_missing(word)]
    return bool(filled) and not any(np.isnan(parse_counted_date(word)) for word in filled)
