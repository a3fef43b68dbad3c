"""Identical rows. Engines index the first of each set, so masses of duplicates cost one row's work."""

import math
from typing import NamedTuple

import numpy as np

from nearwise.runtime.jit import kernel, to_int
from nearwise.runtime.threads import run_blocks
from nearwise.search.arrays import read_only

_FEWEST_ROWS = 1024
# In a sample of 2 sqrt(n) rows, each further twin of the average row adds about two matching pairs.
_PAIRS_THAT_PAY = 12


class Twins(NamedTuple):
    """Both arrays are empty if the rows were not grouped."""

    first: np.ndarray  # for each row, the earliest one that is identical to it
    following: np.ndarray  # the next one that is, or -1


NO_TWINS = Twins(np.empty(0, np.int32), np.empty(0, np.int32))


def find_twins(rows: np.ndarray, threads: int) -> Twins:
    """Group identical rows, if a sample shows enough of them to be worth a pass over all."""
    count = len(rows)
    if count < _FEWEST_ROWS:
        return NO_TWINS
    # Multiples of the golden ratio spread evenly, and fall into step with no period in the data.
    picks = np.arange(2 * math.isqrt(count)) * ((5**0.5 - 1) / 2) % 1 * count
    sample = [hash(rows[pick].tobytes()) for pick in picks.astype(np.int64).tolist()]
    sizes = np.unique(sample, return_counts=True)[1]
    if sizes @ (sizes - 1) < 2 * _PAIRS_THAT_PAY:
        return NO_TWINS

    raw = read_only(rows.view(np.uint8))
    hashes = np.empty(count, np.uint64)
    run_blocks(lambda block: _hash(raw[block], hashes[block]), count, raw.shape[1], threads)
    twins = Twins(np.empty(count, np.int32), np.full(count, -1, np.int32))
    _link(raw, hashes, np.full(1 << (count + count // 2).bit_length(), -1, np.int32), twins)
    return twins


@kernel
def _hash(raw: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(raw)):
        mixed = np.uint64(0)
        for byte in range(raw.shape[1]):
            mixed = (mixed + raw[row, byte] + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        hashes[row] = mixed


@kernel
def _link(raw: np.ndarray, hashes: np.ndarray, latest: np.ndarray, twins: Twins) -> None:
    """`latest` is an open-addressed table of the last row seen of each set."""
    for row in range(len(raw)):
        slot = to_int(hashes[row] >> np.uint64(32)) & (len(latest) - 1)
        twins.first[row] = row
        while latest[slot] >= 0:
            other = latest[slot]
            if hashes[other] == hashes[row]:
                differences = 0
                for byte in range(raw.shape[1]):
                    differences |= raw[row, byte] ^ raw[other, byte]
                if not differences:
                    twins.first[row], twins.following[other] = twins.first[other], row
                    break
            slot = (slot + 1) & (len(latest) - 1)
        latest[slot] = row
