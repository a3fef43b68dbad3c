"""What each row votes for, with the ballots of identical rows bundled in advance."""

from typing import NamedTuple

import numpy as np

from nearwise.runtime import inline, item, maximum, minimum, prefetch, run_each
from nearwise.search import counting_sort, starts_of
from nearwise.voting.shares import Poll

_ROWS_PER_BUCKET, _MOST_BUCKETS = 1 << 15, 1 << 10


class Bundles(NamedTuple):
    """The ballots of each set of twins, under its first row. Rows past the end of `starts` have none."""

    starts: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    is_averaged: bool  # one ballot for the set's mean, in place of one for each distinct value


NO_BUNDLES = Bundles(np.zeros(1, np.int64), np.empty(0), np.empty(0), False)


class Ballots(NamedTuple):
    """The ballots on one output."""

    targets: np.ndarray  # (rows, outputs) of float64: class numbers, or values
    output: int
    weights: np.ndarray  # of the rows; empty if all are 1
    bundles: Bundles


def bundle(
    first: np.ndarray, values: np.ndarray, weights: np.ndarray, averaged: bool, threads: int = 1
) -> Bundles:
    """`first` gives for each row the earliest of its set."""
    count = len(first)
    if not count:
        return NO_BUNDLES
    # Whole sets go to each bucket, in order, so that the buckets can be bundled apart and laid end to end.
    rows, buckets = np.arange(count, dtype=np.int32), min(1 + count // _ROWS_PER_BUCKET, _MOST_BUCKETS)
    ranks = np.cumsum(first == rows)
    bucket_of = ((ranks - 1) * buckets // ranks[-1]).astype(np.uint16)
    edges = counting_sort(
        rows, lambda some, out: np.copyto(out, bucket_of[first[some]]), buckets, 5.0, threads
    )

    def bundle_bucket(bucket: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weighed = weights[bucket] if len(weights) else np.ones(len(bucket))
        return _bundle(first[bucket], values[bucket], weighed, averaged)

    parts = run_each(bundle_bucket, list(filter(len, np.split(rows, edges[1:-1]))), threads)
    owners, bundled, totals = map(np.concatenate, zip(*parts))
    return Bundles(starts_of(np.bincount(owners, minlength=count)), bundled, totals, averaged)


def _bundle(
    owners: np.ndarray, values: np.ndarray, weights: np.ndarray, averaged: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The owner, value and weight of each bundled ballot."""
    # By owner and then value, so that row order cannot change a sum of values. Sorting one integer
    # key is several times as fast as `lexsort`.
    by_value = np.argsort(values)
    order = by_value[np.sort(owners[by_value].astype(np.int64) << 32 | np.arange(len(values))) & 0xFFFFFFFF]
    owners, values, weights = owners[order], values[order], weights[order]
    is_new = owners[1:] != owners[:-1]
    firsts = np.flatnonzero(np.append(True, is_new if averaged else is_new | (values[1:] != values[:-1])))
    totals, lowest = np.add.reduceat(weights, firsts), values[firsts]
    if averaged:  # from the lowest value up, so that equal values average to themselves
        rises = values - np.repeat(lowest, np.diff(firsts, append=len(values)))
        lowest = lowest + np.add.reduceat(rises * weights, firsts) / totals
    return owners[firsts], lowest, totals


@inline
def row_ballot(ballots: Ballots, row: int) -> tuple[float, float]:
    """A row's value and weight."""
    value = item(ballots.targets, row * ballots.targets.shape[1] + ballots.output)
    return value, item(ballots.weights, row) if len(ballots.weights) else 1.0


@inline
def _without(bundles: Bundles, value: float, weight: float, own: tuple[float, float]) -> tuple[float, float]:
    """A bundled ballot, less the part that came from the query's own row."""
    own_value, own_weight = own
    rest = weight - own_weight
    if bundles.is_averaged and rest > 0:
        return value + (value - own_value) * own_weight / rest, rest
    return value, maximum(rest, 0.0) if value == own_value or bundles.is_averaged else weight


class BallotBox(NamedTuple):
    """Room for the ballots cast for one query, nearest first."""

    values: np.ndarray
    weights: np.ndarray
    distances: np.ndarray


def new_box(poll: Poll, ballots: Ballots) -> BallotBox:
    room = len(poll.shares) + len(ballots.bundles.values)
    return BallotBox(np.empty(room), np.empty(room), np.empty(room))


@inline
def _add_ballot(box: BallotBox, count: int, value: float, weight: float, distance: float) -> int:
    """Put a ballot in the box, unless it weighs nothing. Returns the new count."""
    if weight == 0.0:
        return count
    at = np.uint64(count)
    box.values[at], box.weights[at], box.distances[at] = value, weight, distance
    return count + 1


@inline
def cast(poll: Poll, query: int, ballots: Ballots, box: BallotBox) -> int:
    """Put a query's ballots in the box, each weighted by its row's share. Returns how many there are."""
    bundles, first, count = ballots.bundles, poll.found.starts[query], 0
    ahead = minimum(query + 2, len(poll.voters) - 1)  # targets lie far apart in memory: ask early
    for entry in range(poll.found.starts[ahead], poll.found.starts[ahead] + poll.voters[ahead]):
        prefetch(ballots.targets, item(poll.found.rows, entry) * ballots.targets.shape[1])
    for entry in range(first, first + poll.voters[query]):
        row, share = item(poll.found.rows, entry), item(poll.shares, entry)
        distance = item(poll.found.distances, entry)
        if row + 1 >= len(bundles.starts):
            value, weight = row_ballot(ballots, row)
            count = _add_ballot(box, count, value, weight * share, distance)
            continue
        for each in range(item(bundles.starts, row), item(bundles.starts, row + 1)):
            value, weight = item(bundles.values, each), item(bundles.weights, each)
            if entry == poll.own_entries[query]:
                value, weight = _without(bundles, value, weight, row_ballot(ballots, poll.own_rows[query]))
            count = _add_ballot(box, count, value, weight * share, distance)
    return count
