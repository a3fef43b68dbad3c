"""Categories and labels: kept as typed, apart from slips such as another letter case."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from nearwise.tables.cells import CATEGORY, Cells
from nearwise.tables.spelling import is_missing

_SLIP = 0.1  # a spelling with less than this share of its category's rows is taken for a slip
_LAST_STOP = re.compile(r"(?<=[^\W\d_])\.$")
# Spreadsheets and pandas turn 3 into 3.0 and a day into its midnight, and back.
_PADDING = re.compile(r"^(-?\d+)[.,]0+$|^(\d{4}-\d\d-\d\d)[ tT]00:00:00(?:\.0+)?$")


def _key(label: str, keep_case: bool) -> str:
    """Equal for spellings that differ in spaces, Unicode form, a full stop at the end, or letter case."""
    key = _LAST_STOP.sub("", " ".join(unicodedata.normalize("NFKC", label).split()).strip(" \0"))
    return key if keep_case else key.lower()


class Unified(NamedTuple):
    cells: Cells  # each category in its commonest spelling
    replaced: dict[str, str]
    codes: list[tuple[str, str]]  # spellings that were kept apart, since their letter case may carry meaning


def unify(cells: Cells, case: str | None = None) -> Unified:
    """`case` is "keep", "ignore", or None to ignore it wherever it cannot be part of a code."""
    if case is None and len(cells.labels) > max(len(cells.values) / 2, 100):  # ids or free text
        return Unified(cells, {}, [])
    counts, spellings = dict(zip(cells.labels, cells.counts().tolist())), defaultdict(list)
    for label in sorted(cells.labels, key=lambda label: -counts[label]):
        spellings[_key(label, case == "keep")].append(label)
    replaced: dict[str, str] = {}
    codes = []
    for usual, *others in (group for group in spellings.values() if len(group) > 1):
        is_common = counts[others[0]] > _SLIP * sum(counts[each] for each in (usual, *others))
        if case is None and is_common and _are_codes(usual, others[0]):
            codes.append((usual, others[0]))
        else:
            replaced |= dict.fromkeys(others, usual)
    return Unified(
        cells.relabelled(CATEGORY, [replaced.get(each, each) for each in cells.labels]), replaced, codes
    )


def _are_codes(one: str, other: str) -> bool:
    """Whether letter case may carry meaning, as in 'a' and 'A', 'Mb' and 'MB', or 'AaBb' and 'aaBb'."""
    one, other = _key(one, keep_case=True), _key(other, keep_case=True)
    is_short = sum(map(str.isalpha, one)) <= 2 and one.lower() not in ("no", "ok", "ja", "si")
    is_odd = all(
        word not in (word.lower(), word.upper(), word.title(), word.capitalize()) for word in (one, other)
    )
    return one != other and (is_short or is_odd)


class Levels:
    """The categories that a model knows."""

    def __init__(self, levels: Sequence[str]) -> None:
        self.positions = {level: at for at, level in enumerate(levels)}

    def spelled(self, label: str, keep_case: bool = False) -> str | None:
        """The level that a label stands for. Failing that, None for a word for "no value", or the label."""
        if label in self.positions:
            return label
        alike = self._by_key.get(_unpadded_key(label, False), [])
        alike = [each for each in alike if _unpadded_key(each, keep_case) == _unpadded_key(label, keep_case)]
        return alike[0] if len(alike) == 1 else None if is_missing(label) else label

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        levels: dict[str, list[str]] = {}
        for level in self.positions:
            levels.setdefault(_unpadded_key(level, False), []).append(level)
        return levels


def _unpadded_key(label: str, keep_case: bool) -> str:
    return _PADDING.sub(r"\1\2", _key(label, keep_case))
