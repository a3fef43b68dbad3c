"""The evidence for one prediction."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nearwise.evaluation.blocks import as_html, as_plain_text
from nearwise.evaluation.walkthrough import explanation_blocks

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
class PriorShare:
    """A part of the vote that the training rows have as a whole. `target` is a class, or their mean."""

    target: Any
    share: float


class Background(NamedTuple):
    """What the printed form of an explanation says of an automatic model."""

    target: str | None = None
    id_column: str | None = None
    choices: Sequence[Any] = ()
    importances: dict[str, float] | None = None


@dataclass(frozen=True)
class Explanation:
    """A prediction and the neighbours that made it, nearest first.

    Their shares and those in `prior` add up to 1. A class's probability is the sum of its shares in both.
    A predicted mean is the sum of ``share * (target + adjustment)``, where the prior has no adjustment.
    """

    prediction: Any
    probabilities: dict[Any, float] | None
    row: dict[str, Any]
    neighbours: list[Neighbour]
    scaled: dict[str, float] | None = None
    notes: list[str] = field(default_factory=list)
    prior: list[PriorShare] = field(default_factory=list)
    background: dataclasses.InitVar[Background] = Background()  # noqa: RUF009 (it cannot change)

    def __post_init__(self, background: Background) -> None:
        object.__setattr__(
            self, "background", background
        )  # no field, so that `asdict` gives the evidence alone

    def heaviest(self, count: int) -> list[Neighbour]:
        """The `count` neighbours with the largest shares, nearest first."""
        ranked = sorted(range(len(self.neighbours)), key=lambda at: -self.neighbours[at].share)
        return [self.neighbours[at] for at in sorted(ranked[:count])]

    def main_columns(self, count: int) -> list[str]:
        """Those that matter most to the model, or else to these neighbours, in the table's order."""
        mentions = Counter(name for each in self.neighbours for name in (*each.near, *each.far))
        weights = vars(self)["background"].importances or mentions
        chosen = set(sorted(self.row, key=lambda name: -weights[name])[:count])
        return [name for name in self.row if name in chosen]

    def __repr__(self) -> str:
        return as_plain_text(explanation_blocks(self))

    def _repr_html_(self) -> str:
        return as_html(explanation_blocks(self))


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
