"""The evidence for one prediction, and how it prints."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nearwise.runtime.text import printable, shortened

_SHOWN_NEIGHBOURS, _SHOWN_COLUMNS, _WIDEST_CELL = 10, 6, 32
_NAMED_COLUMNS = 3


@dataclass(frozen=True)
class Neighbour:
    """A training row that had a say.

    `gaps` gives each column's fraction of the distance. `far` names the columns with the largest, and
    `near` those in which the row is much closer to the query than a typical row is.
    """

    position: int
    id: Any
    values: dict[str, Any]
    target: Any
    distance: float
    share: float
    gaps: dict[str, float]
    near: list[str]
    far: list[str]
    adjustment: float = 0.0
    scaled: dict[str, float] | None = None


@dataclass(frozen=True)
class Explanation:
    """A prediction and the neighbours that made it, nearest first. Their shares add up to 1.

    A class's probability is the sum of its neighbours' shares. A predicted mean is the sum of
    ``share * (target + adjustment)``.
    """

    prediction: Any
    probabilities: dict[Any, float] | None
    row: dict[str, Any]
    neighbours: list[Neighbour]
    scaled: dict[str, float] | None = None
    notes: list[str] = field(default_factory=list)

    def heaviest(self, count: int) -> list[Neighbour]:
        """The `count` neighbours with the largest shares, nearest first."""
        ranked = sorted(range(len(self.neighbours)), key=lambda at: -self.neighbours[at].share)
        return [self.neighbours[at] for at in sorted(ranked[:count])]

    def __repr__(self) -> str:
        heading, tables, notes = self._parts()
        lines = [heading]
        for table in tables:
            widths = [max(map(len, column)) for column in zip(*table)]
            lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)]
        return "\n".join([*lines, *[""] * bool(notes), *notes])

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Iterable[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        heading, tables, notes = self._parts()
        bodies = [
            f"<table><thead><tr>{tagged('th', header)}</tr></thead><tbody>"
            + "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows)
            + "</tbody></table>"
            for header, *rows in tables
        ]
        return f"<div><p>{tagged('strong', [heading])}</p>{''.join(bodies)}{tagged('p', notes)}</div>"

    def _parts(self) -> tuple[str, list[list[list[str]]], list[str]]:
        """A heading, tables of text with their headers first, and closing sentences."""
        heading = f"Prediction: {as_text(self.prediction)}"
        if self.probabilities:
            likeliest = sorted(self.probabilities.items(), key=lambda pair: -pair[1])[:5]
            heading += (
                f" ({', '.join(f'{as_text(label)} {share:.1%}' for label, share in likeliest if share)})"
            )
        shown, notes = self.heaviest(_SHOWN_NEIGHBOURS), [printable(note) for note in self.notes]
        if not shown:
            return heading, [], notes
        if rest := len(self.neighbours) - len(shown):
            left = max(0.0, 1 - sum(each.share for each in shown))
            notes.insert(
                0, f"{rest:,} more neighbour{'s hold' if rest > 1 else ' holds'} {left:.1%} of the vote."
            )

        is_adjusted = any(each.adjustment for each in shown)
        votes = [["id", "target", *["adjustment"] * is_adjusted, "distance", "share", "near in", "far in"]]
        for each in shown:
            figures = [
                *[f"{each.adjustment:+.5g}"] * is_adjusted,
                f"{each.distance:.5g}",
                f"{each.share:.1%}",
            ]
            reasons = [", ".join(map(as_text, names[:2])) for names in (each.near, each.far)]
            votes.append([as_text(each.id), as_text(each.target), *figures, *reasons])

        mentions = [name for each in shown for name in (*each.near, *each.far)]
        telling = set(sorted(self.row, key=lambda name: -mentions.count(name))[:_SHOWN_COLUMNS])
        names = [name for name in self.row if name in telling]
        rows = [
            ("id", dict(zip(names, names))),
            ("query", self.row),
            *((each.id, each.values) for each in shown),
        ]
        values = [[as_text(label), *(as_text(row[name]) for name in names)] for label, row in rows]
        if len(names) < len(self.row):
            notes.append(f"The {len(names)} most telling of {len(self.row):,} columns are shown.")
        return heading, [votes, values] if names else [votes], notes


def as_text(value: Any) -> str:
    """A value, short and safe enough for a cell of a printed table."""
    text = "" if value is None else f"{value:.7g}" if isinstance(value, float) else printable(str(value))
    return shortened(text, _WIDEST_CELL)


def gap_sizes(differences: np.ndarray, power: float) -> np.ndarray:
    """What each difference adds to a Minkowski distance's power, in a unit that cannot overflow."""
    sizes = np.nan_to_num(np.abs(differences))
    sizes /= sizes.max(initial=0) or 1.0
    if power == np.inf:
        return np.where(sizes == sizes.max(axis=1, keepdims=True), sizes, 0.0)
    return sizes**power if power else np.sign(sizes)


def reasons(
    names: Sequence[str], sizes: np.ndarray, typical: np.ndarray
) -> tuple[dict[str, float], list[str], list[str]]:
    """A neighbour's `gaps`, `near` and `far`, from the columns' parts in its distance and a typical row's."""
    gaps, savings = sizes / (sizes.sum() or 1.0), typical - sizes
    near = [at for at in np.argsort(-savings, kind="stable") if savings[at] > 0.5 * typical[at] > 0]
    near = near[:_NAMED_COLUMNS]
    far = [at for at in np.argsort(-gaps, kind="stable")[:_NAMED_COLUMNS] if gaps[at] > 0.5 / len(names)]
    # A column may save much and still be most of what is left. It is named once, for the larger fact.
    near = [at for at in near if at not in far or gaps[at] < typical[at] / typical.sum()]
    far = [at for at in far if at not in near]
    return dict(zip(names, gaps.tolist())), [names[at] for at in near], [names[at] for at in far]
