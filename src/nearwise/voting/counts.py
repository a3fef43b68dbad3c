"""Counting ballots: the winning class and its probabilities, a mean, or a quantile."""

from typing import NamedTuple

import numpy as np

from nearwise.runtime.jit import inline, kernel, to_int
from nearwise.runtime.vectors import item
from nearwise.search.driver import TIE_TOLERANCE
from nearwise.voting.ballots import Ballots, Box, cast, row_ballot
from nearwise.voting.shares import Poll

NO_WINNER = -1


class Classes(NamedTuple):
    weights: np.ndarray  # multiplies each class's votes
    is_balanced: bool  # the weights are one over each class's total weight
    nearest_wins: bool  # a split vote goes to the class with the nearest member, not to the first


@inline
def _winner(box: Box, count: int, totals: np.ndarray, nearest_wins: bool) -> int:
    """The class with most votes. Totals that only rounding keeps from the lead are raised to it."""
    lead = -np.inf
    for ballot in range(count):
        lead = max(lead, item(totals, to_int(item(box.values, ballot))))
    winner, within = len(totals), np.inf
    for ballot in range(count):
        label = to_int(item(box.values, ballot))
        if item(totals, label) >= lead - abs(lead) * TIE_TOLERANCE:
            totals[np.uint64(label)] = lead
            if item(box.distances, ballot) <= within:
                winner = min(winner, label)
                if nearest_wins and within == np.inf:
                    within = item(box.distances, ballot) * (1.0 + TIE_TOLERANCE)
    return winner


@kernel
def elect(
    poll: Poll,
    ballots: Ballots,
    classes: Classes,
    box: Box,
    totals: np.ndarray,
    winners: np.ndarray,
    probabilities: np.ndarray,
) -> bool:
    """Fill in the winners and, unless it is empty, the probabilities. False if a query had no votes.

    `totals` and `probabilities` start as zeros. Only the classes that got a vote are visited.
    """
    all_decided = True
    for query in range(len(winners)):
        count = cast(poll, query, ballots, box)
        own_label, own_class_weight = -1, 0.0
        if classes.is_balanced and poll.own_entries[query] >= 0:  # leaving a row out makes its class rarer
            value, weight = row_ballot(ballots, poll.own_rows[query])
            own_label = to_int(value)
            own_class_weight = 1.0 / (1.0 / classes.weights[own_label] - weight)
        votes = 0.0
        for ballot in range(count):
            label = to_int(item(box.values, ballot))
            vote = item(box.weights, ballot) * (
                own_class_weight if label == own_label else item(classes.weights, label)
            )
            totals[np.uint64(label)] += vote
            votes += vote
        winners[query] = _winner(box, count, totals, classes.nearest_wins)
        if not 0.0 < abs(votes) < np.inf:
            winners[query], all_decided = NO_WINNER, False
        elif len(probabilities):
            votes = 0.0  # again, class by class: the order of equally distant rows must not show
            for label in range(len(totals)):
                votes += totals[label]
            for label in range(len(totals)):
                probabilities[query, label] = totals[label] / votes
        for ballot in range(count):
            totals[np.uint64(item(box.values, ballot))] = 0.0
    return all_decided


@inline
def _add(total: tuple[float, float], value: float) -> tuple[float, float]:
    """Add to a sum that is kept with its rounding error, so that the order of its terms hardly matters."""
    high = total[0] + value
    taken = high - total[0]
    return high, total[1] + ((total[0] - (high - taken)) + (value - taken))


@inline
def _first_reaching(box: Box, count: int, target: float) -> float:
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
def summarise(poll: Poll, ballots: Ballots, quantile: float, box: Box, results: np.ndarray) -> bool:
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
            low = _first_reaching(box, count, max(quantile - TIE_TOLERANCE, TIE_TOLERANCE) * whole)
            high = _first_reaching(box, count, min(quantile + TIE_TOLERANCE, 1.0 - TIE_TOLERANCE) * whole)
            results[query] = 0.5 * low + 0.5 * high
        all_finite &= np.isfinite(results[query])
    return all_finite
