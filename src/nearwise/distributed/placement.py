"""Which rows go to which worker."""

from typing import NamedTuple

import numpy as np

from nearwise.distributed.partitions import Partitions, Span


class ShardPlan(NamedTuple):
    """The rows of one shard, in rising order, and the worker that is to hold them."""

    home: str
    spans: list[Span]


def place(rows: Partitions, threads: dict[str, int], most_rows: int) -> list[ShardPlan]:
    """Give every thread as many rows as the next, in as few shards as may be, and move few of them.

    Each shard costs every query a search, so partitions, which are small, do not become shards.
    """
    ends = [len(rows) * int(so_far) // sum(threads.values()) for so_far in np.cumsum(list(threads.values()))]
    room = dict(zip(threads, np.diff([0, *ends]).tolist()))
    owned: dict[str, list[Span]] = {worker: [] for worker in threads}
    unplaced = []
    for (start, stop), holder in zip(rows.spans(), rows.holders or [None]):
        if holder is not None and room.get(holder):
            kept = min(stop - start, room[holder])
            owned[holder].append((start, start + kept))
            room[holder], start = room[holder] - kept, start + kept
        unplaced.append((start, stop))
    for worker, spans in zip(room, _cut_spans(unplaced, list(room.values()))):
        owned[worker] += spans

    plans = []
    for worker, spans in owned.items():
        count = sum(stop - start for start, stop in spans)
        shards = max(1, -(-count // (most_rows * threads[worker]))) * threads[worker]
        sizes = [(count + shard) // shards for shard in range(shards)]
        plans += [ShardPlan(worker, part) for part in _cut_spans(sorted(spans), sizes) if part]
    return plans


def _cut_spans(spans: list[Span], sizes: list[int]) -> list[list[Span]]:
    """Cut the spans, in order, into parts of these numbers of rows."""
    left, parts = [span for span in reversed(spans) if span[1] > span[0]], []
    for size in sizes:
        part = []
        while size:
            start, stop = left.pop()
            if stop - start > size:
                left.append((start + size, stop))
                stop = start + size
            part.append((start, stop))
            size -= stop - start
        parts.append(part)
    return parts
