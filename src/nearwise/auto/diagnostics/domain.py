"""The applicability domain: which rows lie too far from the training rows to be trusted."""

from typing import NamedTuple

import numpy as np

from nearwise.auto.blend import Answer, Blend
from nearwise.tables import CATEGORY


class Domain(NamedTuple):
    """Where the training rows lie."""

    reach: float  # a row whose nearest neighbour is beyond this is far
    lows: np.ndarray  # and so is one with a cell outside these, which a bounded curve would hide
    highs: np.ndarray
    contrast: float  # a row's distance from its nearest, over that from a typical one
    sample: np.ndarray  # the positions of some typical rows

    @classmethod
    def of(cls, blend: Blend, nearest: np.ndarray, order: np.ndarray) -> "Domain":
        """`nearest` holds usual distances from the nearest row, and `order` the rows, shuffled."""
        task, sample = blend.task, order[:128].copy()
        lows, highs = blend.lows, blend.highs
        margins = np.where([column.kind == CATEGORY for column in task.columns], np.inf, highs - lows)
        if not len(nearest):
            return cls(0.0, lows - margins, highs + margins, 0.0, sample)
        typical = blend.leader.typical_distance(task.cells[sample])
        reach = max(1.5 * float(np.quantile(nearest, 0.99)), 0.1 * typical)
        return cls(
            reach, lows - margins, highs + margins, float(np.median(nearest)) / (typical or 1.0), sample
        )

    def is_far(self, cells: np.ndarray, answer: Answer) -> np.ndarray:
        """Whether each row lies outside."""
        is_outside = ((cells < self.lows) | (cells > self.highs)).any(axis=1)
        return (is_outside | (answer.nearest > self.reach)) & ~answer.is_empty


def nearest_distances(blend: Blend, voters: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From each of some training rows to the nearest other among `voters`, in the blend's leading space."""
    if len(voters) < 2:
        return np.empty(0)
    lone = blend.revoted(blend.members[0].alone())
    if len(voters) < len(blend.rows):
        lone = Blend(blend.task, np.sort(voters), lone.members, lone.spaces, None)
    return lone.answer(lone.left_out(rows, blend.task.threads)).nearest
