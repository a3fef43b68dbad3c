"""The gradient of neighbourhood components analysis (Goldberger and others, 2004)."""

from typing import NamedTuple

import numpy as np

from nearwise.runtime import kernel, load, maximum, minimum, smallest, splat, square_root, store, total, where

LEAST_CHANCE = 0.03  # bounds the gradient from a row whose class gets no votes
SOFTENING = 0.01  # added to squared distances, to round off the kink at zero

_LANES = 16
_OUT_OF_REACH = 1e15


class _PointArrays(NamedTuple):
    """Float32, with an entry for each point."""

    lengths: np.ndarray  # squared
    targets: np.ndarray
    votes: np.ndarray  # on one query
    pair_sums: np.ndarray


def gradient(
    points: np.ndarray,
    targets: np.ndarray,
    are_classes: bool,
    queries: int,
    largest_miss: float,
    is_barred: np.ndarray | None = None,
) -> tuple[np.ndarray, float]:
    """The gradient, by float32 `points`, of the loss of votes on the first `queries`; and their mean miss.

    Every other point that is not barred votes, with a weight of exp(-distance). For classes the loss is
    minus the logarithm of the true class's share. For values it is Huber's: half the squared miss, up to
    `largest_miss`.
    """
    count, axes = points.shape
    padded = np.zeros((count + -count % _LANES, axes), np.float32)
    padded[:count] = points
    lengths, labels, _, pair_sums = work = _PointArrays(*np.zeros((4, len(padded)), np.float32))
    lengths[:count], lengths[count:] = np.einsum("ij,ij->i", points, points), _OUT_OF_REACH
    labels[:count] = targets
    pairs = padded[:queries] @ padded.T
    if is_barred is not None:
        pairs[:, :count] -= is_barred * np.float32(_OUT_OF_REACH)
    misses = _pair_gradients(pairs, are_classes, largest_miss, work)
    gradients = pair_sums[:, None] * padded - pairs.T @ padded[:queries]
    gradients[:queries] -= pairs @ padded
    return gradients[:count], misses / queries


@kernel
def _pair_gradients(pairs: np.ndarray, are_classes: bool, largest_miss: float, work: _PointArrays) -> float:
    """Turn dot products into the loss's slope by each distance, over that distance.

    `pair_sums` gets the sum of those for each point. Returns the sum of the misses.
    """
    lengths, targets, votes, pair_sums = work
    count, misses = len(lengths), 0.0
    zeros, ones = splat(np.float32(0), _LANES), splat(np.float32(1), _LANES)
    for query in range(len(pairs)):
        first, truth, nearest = query * count, targets[query], ones * _OUT_OF_REACH
        pairs[query, query] = -_OUT_OF_REACH
        for at in range(0, count, _LANES):
            squares = load(lengths, at, _LANES) + lengths[query] - load(pairs, first + at, _LANES) * 2.0
            distances = square_root(maximum(squares, 0.0) + SOFTENING)
            store(pairs, first + at, distances)
            nearest = minimum(nearest, distances)

        least, weights, products = smallest(nearest), zeros, zeros
        for at in range(0, count, _LANES):
            # exp(-x) as (1 - x / 256) ** 256, stopping short of denormal numbers, which are slow.
            vote = ones - minimum(load(pairs, first + at, _LANES) - least, 30.0) * (1 / 256)
            for _ in range(8):
                vote = vote * vote
            store(votes, at, vote)
            ballots = load(targets, at, _LANES)
            weights += vote
            products += where(ballots == truth, vote, zeros) if are_classes else vote * ballots

        whole = total(weights)
        outcome = total(products) / whole
        miss = outcome - truth
        misses += abs(miss)
        blame = -1 / (outcome + LEAST_CHANCE) if are_classes else min(max(miss, -largest_miss), largest_miss)
        strength = np.float32(blame / whole)
        for voter in range(count):
            ballot = np.float32(targets[voter] == truth) if are_classes else targets[voter]
            pairs[query, voter] = strength * (outcome - ballot) * votes[voter] / pairs[query, voter]
        sums = zeros
        for at in range(0, count, _LANES):
            some = load(pairs, first + at, _LANES)
            store(pair_sums, at, load(pair_sums, at, _LANES) + some)
            sums += some
        pair_sums[query] += total(sums)
    return misses
