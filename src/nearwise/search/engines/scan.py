"""The engine with nothing to build: it nominates every row. For small jobs and freshly added rows."""

import numpy as np

from nearwise.metrics import Formula
from nearwise.runtime import kernel, minimum, prefetch_row, to_int
from nearwise.search import costs
from nearwise.search.kernels.batch import WHOLE, Batch, Engine, Stripe, nominate

_STRETCH_BYTES = 1 << 17  # all queries pass over this many bytes of rows while they are in the cache


class Scan(Engine):
    name = "scan"
    can_stripe = True

    def __init__(self, formula: Formula, members: np.ndarray) -> None:
        self._members = members
        self._cost = len(members) * formula.cost

    def cost(self, k: int) -> float:
        return self._cost + costs.SCAN_NEIGHBOUR * k

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        _scan(stripe.of(self._members), batch)


@kernel
def _scan(members: np.ndarray, batch: Batch) -> None:
    stretch = 1 + _STRETCH_BYTES // (batch.rows.shape[1] * batch.rows.itemsize)
    for first in range(0, len(members), stretch):
        for query in range(len(batch.queries)):
            for member in range(first, minimum(first + stretch, len(members))):
                nominate(batch, query, to_int(members[np.uint64(member)]))


@kernel
def nominate_pairs(queries: np.ndarray, rows: np.ndarray, batch: Batch) -> None:
    """For engines whose screen runs elsewhere: nominate each row to the query beside it."""
    for pair in range(len(rows)):
        prefetch_row(batch.rows, rows[minimum(pair + 4, len(rows) - 1)], 8)
        nominate(batch, queries[pair], to_int(rows[pair]))
