"""How a batch of new rows differs from the training rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binom

from nearwise.auto.routing import Router
from nearwise.auto.views import Queries
from nearwise.evaluation import LATER, NEW_GROUPS, UNLIKE, expectation, rows_of_kind
from nearwise.runtime import counted, quoted, spread_evenly
from nearwise.tables import CATEGORY

_BINS = 10  # and one more for empty cells
_SAMPLE_ROWS, _FEWEST_ROWS = 20_000, 5
_UNSTABLE = 0.25  # the population stability index from which a column is usually said to have shifted
_EMPTIER = 0.3  # of the rows
_LEAST_IMPORTANCE, _MOST_NAMED = 0.01, 5


class Drift(NamedTuple):
    """How many new rows are of each kind, and the columns that have drifted or gone empty.

    Printed, it says so in sentences, with the score to expect of each kind.
    """

    kinds: dict[str, int]
    drifted: list[str]
    gone_empty: list[str]
    sentences: list[str]

    def __repr__(self) -> str:
        return "\n".join(self.sentences) or "There is no sign of drift."


@dataclass(frozen=True)
class BatchCounts:
    """Of some new rows. Those of several batches can be added."""

    kinds: Counter[str]
    cells: np.ndarray  # (columns, bins)

    def __add__(self, other: "BatchCounts") -> "BatchCounts":
        return BatchCounts(self.kinds + other.kinds, self.cells + other.cells)


class DriftWatch:
    """Bins that share out each column's training cells, in which new cells are counted batch by batch."""

    def __init__(self, model: Any, router: Router, read: Callable[[Any], Queries]) -> None:
        self._model, self._read, self._unlike_share = model, read, router.unlike_share
        task = router.fits[0].blend.task
        self._group_size = len(task.cells) / len(router.group_levels) if router.group_levels else 1.0
        self._names = [column.name for column in task.columns]
        sample = task.cells[
            spread_evenly(_SAMPLE_ROWS, len(task.cells)) if len(task.cells) > _SAMPLE_ROWS else ...
        ]
        self._edges: dict[int, np.ndarray] = {}
        self._bins_of_levels: dict[int, np.ndarray] = {}
        for at, (column, cells) in enumerate(zip(task.columns, sample.T)):
            filled = cells[~np.isnan(cells)]
            if column.kind == CATEGORY:  # the commonest have a bin each; the rest and the unseen share one
                sizes = np.bincount(filled.astype(np.int64), minlength=len(column.levels))
                ranks = np.argsort(np.argsort(-sizes, kind="stable"))
                self._bins_of_levels[at] = np.append(ranks.clip(max=_BINS - 1), _BINS - 1)
            else:
                self._edges[at] = (
                    np.unique(np.quantile(filled, np.arange(1, _BINS) / _BINS)) if len(filled) else filled
                )
        self._training = self._binned(sample)

    def count(self, X: Any, kinds: np.ndarray) -> BatchCounts:
        """Of some new rows, whose `kinds` are those that `assess` gives."""
        return BatchCounts(Counter(kinds.tolist()), self._binned(self._read(X).cells))

    def _binned(self, cells: np.ndarray) -> np.ndarray:
        counts = np.empty((len(self._names), _BINS + 1), np.int64)
        for at, values in enumerate(cells.T):
            filled = values[~np.isnan(values)]
            levels = self._bins_of_levels.get(at)
            bins = (
                np.searchsorted(self._edges[at], filled)
                if levels is None
                else levels[filled.astype(np.int64)]
            )
            counts[at] = [*np.bincount(bins, minlength=_BINS), len(values) - len(filled)]
        return counts

    def drift(self, counts: BatchCounts) -> Drift:
        """From the counts of all the batches."""
        model, kinds, total = self._model, counts.kinds, counts.kinds.total()
        # Any batch has a few distant rows. Only more than that are a sign of another population.
        is_usual = binom.sf(kinds[UNLIKE] - 1, total, min(1.5 * self._unlike_share, 1)) > 0.05
        sentences = [
            f"For {kinds[kind]:,} of {counted(total, 'row')}, expect {expectation(model, kind)}: "
            f"that is the score on {rows_of_kind(model, kind)}."
            for kind in (NEW_GROUPS, LATER, UNLIKE)
            if kinds[kind] and not (kind == UNLIKE and is_usual)
        ]
        importances = dict(zip((column.name for column in model.columns_), model.feature_importances_))
        columns = zip(self._names, self._training, counts.cells if total >= _FEWEST_ROWS else ())
        drifted, gone_empty, changes = [], [], []
        for name, old, new in sorted(columns, key=lambda each: -importances[each[0]]):
            is_watched = name not in (model.group_column_, *model.time_columns_)  # those are bound to change
            before, now = old[-1] / old.sum(), new[-1] / total
            if (
                now - before > min(_EMPTIER, 0.8 * (1 - before))
                and binom.sf(new[-1] - 1, total, before) < 1e-3
            ):
                gone_empty.append(name)
                change = f"is empty in {now:.0%} of these rows, against {before:.0%} in training"
            elif (
                is_watched
                and importances[name] >= _LEAST_IMPORTANCE
                and _has_shifted(old[:-1], new[:-1], self._group_size)
            ):
                drifted.append(name)
                change = "has drifted: its values are not spread as they were in training"
            else:
                continue
            weight = f" It has {importances[name]:.0%} of the importance." * is_watched
            changes.append(f"Column {quoted(name)} {change}.{weight}")
        if (others := len(changes) - _MOST_NAMED) > 0:
            changes[_MOST_NAMED:] = [f"The same goes for {counted(others, 'more column')}."]
        return Drift(dict(kinds), drifted, gone_empty, sentences + changes)


def _has_shifted(old: np.ndarray, new: np.ndarray, group_size: float) -> bool:
    """By the population stability index, beyond what so many rows, or groups, show by chance."""
    if min(old.sum(), new.sum()) < _FEWEST_ROWS:
        return False
    before, now = ((each + 0.5) / (each + 0.5).sum() for each in (old[old + new > 0], new[old + new > 0]))
    by_chance = 3 * _BINS * group_size * (1 / old.sum() + 1 / new.sum())
    return bool((now - before) @ np.log(now / before) > _UNSTABLE + by_chance)
