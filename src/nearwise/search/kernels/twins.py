"""Identical rows. Engines index the first of each set, so masses of duplicates cost one row's work."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.runtime import kernel, read_only, run_blocks, spread_evenly, to_int
from nearwise.search.kernels.counting_sort import counting_sort

_FEWEST_ROWS = 1024
# In a sample of 2 sqrt(n) rows, each further twin of the average row adds about two matching pairs.
_PAIRS_THAT_PAY = 12
_ROWS_PER_BUCKET, _MOST_BUCKETS = 1 << 14, 1 << 10


class Twins(NamedTuple):
    """The arrays are empty if the rows were not grouped."""

    first: np.ndarray  # for each row, the earliest one that is identical to it
    following: np.ndarray  # the next one that is, or -1
    copies: np.ndarray  # for the earliest row of a set, the size of the set; 0 for the others


NO_TWINS = Twins(*np.empty((3, 0), np.int32))


def find_twins(rows: np.ndarray, threads: int) -> Twins:
    """Group identical rows, if a sample shows enough of them to be worth a pass over all."""
    count = len(rows)
    if count < _FEWEST_ROWS:
        return NO_TWINS
    sample = [hash(rows[pick].tobytes()) for pick in spread_evenly(2 * math.isqrt(count), count).tolist()]
    sizes = np.unique(sample, return_counts=True)[1]
    if sizes @ (sizes - 1) < 2 * _PAIRS_THAT_PAY:
        return NO_TWINS

    # Twins have the same hash, so they land in the same bucket, and buckets can be searched apart.
    words, hashes = read_only(rows.view(f"u{rows.itemsize}")), np.empty(count, np.uint32)
    ids, buckets = np.arange(count, dtype=np.int32), min(1 + count // _ROWS_PER_BUCKET, _MOST_BUCKETS)
    cost = 5.0 + rows.shape[1]
    starts = counting_sort(
        ids, lambda some, out: _hash(words, some, hashes, buckets, out), buckets, cost, threads
    )
    twins = Twins(*np.empty((3, count), np.int32))

    def link(some: slice) -> None:
        for bucket in np.split(ids, starts[some.start : some.stop + 1])[1:-1]:
            _link(
                words, bucket, hashes, np.full(1 << (3 * len(bucket) // 2).bit_length(), -1, np.int32), twins
            )

    run_blocks(link, buckets, (10.0 + cost) * count / buckets, threads)
    return twins


@kernel
def _hash(words: np.ndarray, ids: np.ndarray, hashes: np.ndarray, buckets: int, labels: np.ndarray) -> None:
    half = np.uint64(32)
    for position in range(len(ids)):
        row, mixed = np.uint64(ids[position]), np.uint64(1)
        for column in range(words.shape[1]):
            mixed = (mixed ^ mixed >> half ^ words[row, column]) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> half) * np.uint64(0x9E3779B97F4A7C15) >> half
        hashes[row], labels[position] = mixed, mixed * np.uint64(buckets) >> half


@kernel
def _link(words: np.ndarray, ids: np.ndarray, hashes: np.ndarray, latest: np.ndarray, twins: Twins) -> None:
    """`ids` rise. `latest` is an open-addressed table of the last row seen of each set."""
    for row in ids:
        slot = to_int(hashes[row]) & (len(latest) - 1)
        twins.first[row], twins.following[row], twins.copies[row] = row, -1, 0
        while latest[slot] >= 0:
            other = latest[slot]
            if hashes[other] == hashes[row]:
                differences = 0
                for column in range(words.shape[1]):
                    differences += words[row, column] != words[other, column]
                if not differences:
                    twins.first[row], twins.following[other] = twins.first[other], row
                    break
            slot = (slot + 1) & (len(latest) - 1)
        latest[slot] = row
        twins.copies[twins.first[row]] += 1
