"""A stable counting sort of ids into numbered buckets, on all threads."""

from collections.abc import Callable

import numpy as np

from nearwise.runtime import item, kernel, run_each, split

# Is given some ids, and writes the number of each one's bucket to an array of uint16.
Label = Callable[[np.ndarray, np.ndarray], None]


def counting_sort(ids: np.ndarray, label: Label, buckets: int, cost_each: float, threads: int) -> np.ndarray:
    """Reorder `ids` bucket after bucket. Returns where each bucket starts, and the end of the last."""
    # Each block has a count for every bucket, and one thread adds those up: keep the blocks few.
    blocks = split(len(ids), cost_each, threads, fewest=max(16 * buckets, len(ids) // (2 * threads)))
    labels, unsorted = np.empty(len(ids), np.uint16), np.empty_like(ids)
    counts = np.zeros((len(blocks), buckets), np.int64)

    def count(index: int) -> None:
        some = blocks[index]
        unsorted[some] = ids[some]
        label(unsorted[some], labels[some])
        _count(labels[some], counts[index])

    run_each(count, range(len(blocks)), threads)
    starts = np.append(0, np.cumsum(counts.sum(axis=0)))
    places = starts[:-1] + np.cumsum(counts, axis=0) - counts
    run_each(
        lambda i: _place(unsorted[blocks[i]], labels[blocks[i]], places[i], ids), range(len(blocks)), threads
    )
    return starts


@kernel
def _count(labels: np.ndarray, counts: np.ndarray) -> None:
    for position in range(len(labels)):
        counts[item(labels, position)] += 1


@kernel
def _place(ids: np.ndarray, labels: np.ndarray, places: np.ndarray, placed: np.ndarray) -> None:
    for position in range(len(ids)):
        bucket = item(labels, position)
        placed[np.uint64(places[bucket])] = item(ids, position)
        places[bucket] += 1
