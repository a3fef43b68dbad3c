"""Dealing ids into numbered piles, on all threads: a stable counting sort."""

from collections.abc import Callable

import numpy as np

from nearwise.runtime.jit import kernel
from nearwise.runtime.threads import run_each, split
from nearwise.runtime.vectors import item

# Is given some ids, and writes the number of each one's pile to an array of uint16.
Label = Callable[[np.ndarray, np.ndarray], None]


def deal(ids: np.ndarray, label: Label, piles: int, cost_each: float, threads: int) -> np.ndarray:
    """Reorder `ids` pile after pile. Returns where each pile starts, and the end of the last."""
    # Each block has a count for every pile, and one thread adds those up: keep the blocks few.
    blocks = split(len(ids), cost_each, threads, fewest=max(16 * piles, len(ids) // (2 * threads)))
    labels, undealt = np.empty(len(ids), np.uint16), np.empty_like(ids)
    counts = np.zeros((len(blocks), piles), np.int64)

    def count(index: int) -> None:
        some = blocks[index]
        undealt[some] = ids[some]
        label(undealt[some], labels[some])
        _count(labels[some], counts[index])

    run_each(count, range(len(blocks)), threads)
    starts = np.append(0, np.cumsum(counts.sum(axis=0)))
    places = starts[:-1] + np.cumsum(counts, axis=0) - counts
    run_each(
        lambda i: _place(undealt[blocks[i]], labels[blocks[i]], places[i], ids), range(len(blocks)), threads
    )
    return starts


@kernel
def _count(labels: np.ndarray, counts: np.ndarray) -> None:
    for position in range(len(labels)):
        counts[item(labels, position)] += 1


@kernel
def _place(ids: np.ndarray, labels: np.ndarray, places: np.ndarray, dealt: np.ndarray) -> None:
    for position in range(len(ids)):
        pile = item(labels, position)
        dealt[np.uint64(places[pile])] = item(ids, position)
        places[pile] += 1
