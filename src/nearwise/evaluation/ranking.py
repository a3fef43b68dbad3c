"""How well probabilities put the rows of one class ahead of the rest.

scikit-learn's functions edit the process's warning filters, which is not safe on threads.
"""

import math

import numpy as np


def ranking_scores(is_true: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    """The area under the ROC curve, and the average precision. Both are NaN without rows of each sort."""
    if is_true.all() or not is_true.any():
        return math.nan, math.nan
    places = np.unique(-shares, return_inverse=True)[1]  # equal shares go together
    rows, hits = np.bincount(places), np.bincount(places, is_true)
    found, others = np.cumsum(hits), rows - hits
    area = others @ (found - hits / 2) / (found[-1] * others.sum())
    return float(area), float(hits @ (found / np.cumsum(rows)) / found[-1])
