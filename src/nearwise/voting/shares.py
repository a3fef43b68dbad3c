"""Sharing out the k places of a vote among a query's neighbours.

Each row nearer than the k-th has a place of its own. Rows as far away as the k-th, however many,
share the remaining places equally, so that the order of the rows decides nothing.
"""

from typing import NamedTuple

import numpy as np

from nearwise.runtime import inline, item, kernel, minimum
from nearwise.search import TIE_TOLERANCE, Found
from nearwise.voting.weights import weight

NO_ROWS = np.empty(0, np.int64)


class Poll(NamedTuple):
    """A batch of queries' neighbours, and what each is worth. An entry may stand for several twins."""

    found: Found
    copies: np.ndarray  # how many rows each entry stands for: 0 for a query's own row, left out
    own_entries: np.ndarray  # for each query, the entry that its own row was taken out of, or -1
    own_rows: np.ndarray
    voters: np.ndarray  # for each query, how many of its entries have a share
    shares: np.ndarray  # for each entry, the weight of each of its rows


def open_poll(
    found: Found, twin_counts: np.ndarray, own_rows: np.ndarray = NO_ROWS, listed_as: np.ndarray = NO_ROWS
) -> Poll:
    """`own_rows`, if not empty, are left out of their queries' votes; `found` has them as `listed_as`."""
    queries, entries = len(found.sizes), len(found.rows)
    own_entries, voters = np.empty(queries, np.int64), np.empty(queries, np.int64)
    poll = Poll(found, np.empty(entries, np.int64), own_entries, own_rows, voters, np.empty(entries))
    count_copies(poll, twin_counts, listed_as)
    return poll


@kernel
def count_copies(poll: Poll, twin_counts: np.ndarray, listed_as: np.ndarray) -> None:
    """Fill in `poll.copies` and `poll.own_entries`."""
    found = poll.found
    for query in range(len(found.sizes)):
        poll.own_entries[query] = -1
        for entry in range(found.starts[query], found.starts[query] + found.sizes[query]):
            row = found.rows[entry]
            poll.copies[entry] = twin_counts[row] if row < len(twin_counts) else 1
            if len(listed_as) and row == listed_as[query]:
                poll.copies[entry] -= 1
                poll.own_entries[query] = entry


@inline
def _last_place(poll: Poll, first: int, stop: int, k: int) -> tuple[float, int, int]:
    """The distance of the nearest row, the entry that holds the k-th, and the places filled."""
    nearest, last, filled = 0.0, first - 1, 0
    while last + 1 < stop and filled < k:
        last += 1
        nearest = nearest if filled else item(poll.found.distances, last)
        filled += item(poll.copies, last)
    return nearest, last, minimum(filled, k)


@kernel
def share_out(poll: Poll, k: int, share_ties: bool, weighting: int, given: np.ndarray) -> None:
    """Fill in `poll.shares` and `poll.voters`. `given`, if not empty, holds each entry's weight."""
    distances, copies, shares = poll.found.distances, poll.copies, poll.shares
    for query in range(len(poll.voters)):
        first = poll.found.starts[query]
        stop = first + poll.found.sizes[query]
        nearest, last, places = _last_place(poll, first, stop, k)
        farthest = item(distances, last) if places else 0.0
        lowest_tied = farthest * (1.0 - TIE_TOLERANCE) if share_ties else np.inf
        highest_tied = farthest * (1.0 + TIE_TOLERANCE) if share_ties else -1.0

        entry, first_tied, places_left = first, stop, places
        pot, tied = 0.0, 0
        while entry <= last or (entry < stop and item(distances, entry) <= highest_tied):
            distance, rows = item(distances, entry), item(copies, entry)
            taken = minimum(rows, places_left)
            places_left -= taken
            worth = 0.0
            if taken:
                worth = (
                    item(given, entry)
                    if len(given)
                    else weight(weighting, distance, nearest, farthest, places)
                )
            shares[np.uint64(entry)] = worth
            if distance >= lowest_tied:
                first_tied, pot, tied = minimum(first_tied, entry), pot + worth * taken, tied + rows
            entry += 1
        poll.voters[query] = entry - first
        for each in range(first_tied, entry):
            shares[np.uint64(each)] = pot / tied if item(copies, each) else 0.0
