"""Counting ballots: the winning class and its probabilities, a mean, or a quantile."""

from typing import NamedTuple

import numpy as np

from nearwise.runtime import inline, item, kernel, maximum, minimum, to_int
from nearwise.search import TIE_TOLERANCE
from nearwise.voting.ballots import BallotBox, Ballots, cast, row_ballot
from nearwise.voting.shares import Poll

NO_WINNER = -1
_UNSEEN = -np.inf  # the total of a class that has no ballot yet


class Classes(NamedTuple):
    weights: np.ndarray  # multiplies each class's votes
    is_balanced: bool  # the weights are one over each class's total weight
    nearest_wins: bool  # a split vote goes to the class with the nearest member, not to the first


@inline
def _add_up(box: BallotBox, count: int, totals: np.ndarray) -> int:
    """Add the ballots to `totals`, and leave in the box only the nearest of each class. Returns how many."""
    candidates = 0
    for ballot in range(count):
        value = item(box.values, ballot)
        so_far = item(totals, to_int(value))
        if so_far == _UNSEEN:
            box.values[candidates], box.distances[candidates] = value, box.distances[ballot]
            candidates, so_far = candidates + 1, 0.0
        totals[np.uint64(to_int(value))] = so_far + item(box.weights, ballot)
    return candidates


@inline
def _winner(box: BallotBox, candidates: int, totals: np.ndarray, lead: float, nearest_wins: bool) -> int:
    """The class with most votes. Totals that only rounding keeps from the lead are raised to it."""
    winner, within = len(totals), np.inf
    for candidate in range(candidates):
        label = to_int(box.values[candidate])
        if totals[label] >= lead - abs(lead) * TIE_TOLERANCE:
            totals[label] = lead
            if box.distances[candidate] <= within:
                winner = minimum(winner, label)
                if nearest_wins and within == np.inf:
                    within = box.distances[candidate] * (1.0 + TIE_TOLERANCE)
    return winner


@inline
def _class_weight(poll: Poll, query: int, ballots: Ballots, classes: Classes, label: int) -> float:
    if classes.is_balanced and len(poll.own_rows) and poll.own_rows[query] >= 0:
        # Leaving a row out makes its class rarer.
        own_label, own_weight = row_ballot(ballots, poll.own_rows[query])
        if label == own_label:
            return 1.0 / (1.0 / classes.weights[label] - own_weight)
    return classes.weights[label]


@kernel
def elect(
    poll: Poll,
    ballots: Ballots,
    classes: Classes,
    box: BallotBox,
    totals: np.ndarray,
    winners: np.ndarray,
    probabilities: np.ndarray,
) -> bool:
    """Fill in the winners and, unless it is empty, the probabilities. False if a query had no votes.

    `probabilities` starts as zeros. For a winner, only the classes that got a vote are visited.
    """
    all_decided = True
    for label in range(len(totals)):
        totals[label] = _UNSEEN
    for query in range(len(winners)):
        candidates = _add_up(box, cast(poll, query, ballots, box), totals)
        votes, lead = 0.0, -np.inf
        for candidate in range(candidates):
            label = to_int(box.values[candidate])
            totals[label] *= _class_weight(poll, query, ballots, classes, label)
            votes, lead = votes + totals[label], maximum(lead, totals[label])
        winners[query] = _winner(box, candidates, totals, lead, classes.nearest_wins)
        if not 0.0 < abs(votes) < np.inf:
            winners[query], all_decided = NO_WINNER, False
        elif len(probabilities):
            votes = 0.0  # again, in the order of the classes: that of equally distant rows must not show
            for label in range(len(totals)):
                votes += 0.0 if totals[label] == _UNSEEN else totals[label]
            for candidate in range(candidates):
                label = to_int(box.values[candidate])
                probabilities[query, label] = totals[label] / votes
        for candidate in range(candidates):
            totals[to_int(box.values[candidate])] = _UNSEEN
    return all_decided


@inline
def _add(total: tuple[float, float], value: float) -> tuple[float, float]:
    """Add to a sum that is kept with its rounding error, so that the order of its terms hardly matters."""
    high = total[0] + value
    taken = high - total[0]
    return high, total[1] + ((total[0] - (high - taken)) + (value - taken))


@inline
def _first_reaching(box: BallotBox, count: int, target: float) -> float:
    """The least value such that the ballots up to it weigh `target` or more."""
    too_low, best = -np.inf, np.inf
    while True:
        undecided = 0
        for ballot in range(count):
            undecided += too_low < box.values[ballot] < best
        if not undecided:
            return best
        skip, pivot = undecided // 2, 0.0
        for ballot in range(count):
            if too_low < box.values[ballot] < best:
                pivot, skip = box.values[ballot] if skip == 0 else pivot, skip - 1
        weight = 0.0
        for ballot in range(count):
            weight += box.weights[ballot] if box.values[ballot] <= pivot else 0.0
        too_low, best = (too_low, pivot) if weight >= target else (pivot, best)


@kernel
def summarise(poll: Poll, ballots: Ballots, quantile: float, box: BallotBox, results: np.ndarray) -> bool:
    """Each query's weighted quantile, or its mean if `quantile` is NaN. False if one is not finite."""
    all_finite = True
    for query in range(len(results)):
        count = cast(poll, query, ballots, box)
        weights = products = (0.0, 0.0)
        for ballot in range(count):
            weights = _add(weights, box.weights[ballot])
            products = _add(products, box.weights[ballot] * box.values[ballot])
        whole = weights[0] + weights[1]
        if np.isnan(quantile) or not count:
            results[query] = (products[0] + products[1]) / whole
        else:
            # Where the quantile falls just between two values, take their midpoint, as a median does.
            low = _first_reaching(box, count, maximum(quantile - TIE_TOLERANCE, TIE_TOLERANCE) * whole)
            high = _first_reaching(box, count, minimum(quantile + TIE_TOLERANCE, 1.0 - TIE_TOLERANCE) * whole)
            results[query] = 0.5 * low + 0.5 * high
        all_finite &= np.isfinite(results[query])
    return all_finite
