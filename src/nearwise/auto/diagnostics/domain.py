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

    @classmethod
    def of(cls, blend: Blend, sample: np.ndarray) -> "Domain":
        """`sample` holds some training rows, drawn at random."""
        task = blend.task
        lows, highs = blend.lows, blend.highs
        margins = np.where([column.kind == CATEGORY for column in task.columns], np.inf, highs - lows)
        if len(sample) < 2:
            return cls(0.0, lows - margins, highs + margins, 0.0)
        nearest = blend.answer(blend.left_out(sample, task.threads)).nearest
        typical = blend.leader.typical_distance(task.cells[sample[:128]])
        reach = max(1.5 * float(np.quantile(nearest, 0.99)), 0.1 * typical)
        return cls(reach, lows - margins, highs + margins, float(np.median(nearest)) / (typical or 1.0))

    def is_far(self, cells: np.ndarray, answer: Answer) -> np.ndarray:
        """Whether each row lies outside."""
        is_outside = ((cells < self.lows) | (cells > self.highs)).any(axis=1)
        return (is_outside | (answer.nearest > self.reach)) & ~answer.is_empty
