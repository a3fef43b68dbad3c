"""The screen as an engine."""

import numpy as np

from nearwise.metrics.scorer import SQUARES
from nearwise.runtime.threads import checkpoint
from nearwise.search.arrays import allocate, scratch
from nearwise.search.batch import WHOLE, Batch, Budget, Engine, Stripe
from nearwise.search.panels import WIDTH
from nearwise.search.partition import order_queries
from nearwise.search.screen.backlog import is_filling_up, new_backlog, work_off
from nearwise.search.screen.blocks import build_blocks
from nearwise.search.screen.codes import new_coder
from nearwise.search.screen.limits import SEAT
from nearwise.search.screen.recheck import locate_for_recheck
from nearwise.search.screen.sweep import Route, Workspace, measure_blocks, sweep
from nearwise.search.screen.tiles import QUERIES, Layout, Queries, best_layout
from nearwise.search.space import Space, plain_points

# Larger blocks spread the cost of rounding each query; smaller ones are skipped more often.
_BLOCK_ROWS = 4096, 8192


def pair_cost(layout: Layout, columns: int) -> float:
    """Estimated nanoseconds to screen one row for one query."""
    bytes_per_nanosecond = 2.6 * layout.word * layout.panel * (1.0 if layout.fold == SQUARES else 0.9)
    return 0.04 + columns / bytes_per_nanosecond


class Screen(Engine):
    fewest_queries = 384  # each batch reads all the codes from memory
    can_stripe = True

    def __init__(self, space: Space, members: np.ndarray, threads: int) -> None:
        self.space = space
        self._layout = best_layout(space.fold)
        largest = int(np.clip(14 * len(members) ** 0.5, *_BLOCK_ROWS))
        self._blocks, self._outlines = build_blocks(self._layout, space, members, largest, threads)
        self._widest = int(self._blocks.records["padded"].max())
        self.most_queries = min(self.most_queries, QUERIES + (1 << 21) // len(self._blocks.records))
        self.scored_per_query, self.nominated_per_query = float(len(members)), 0.0

    def cost(self, k: int) -> float:
        columns = self.space.columns
        nominated = max(self.nominated_per_query, 4.0 * k)
        return (
            1000.0
            + self.scored_per_query * pair_cost(self._layout, columns)
            + nominated * (30.0 + 0.2 * columns)
        )

    def order(self, queries: np.ndarray, scales: np.ndarray, threads: int) -> np.ndarray | None:
        # Neighbouring queries want the same blocks, so they fill the tile's places together.
        return order_queries(self.space.query_points(queries, scales), 96, threads)

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        probes = self.space.locate(batch.queries, np.float64)
        queries, count = len(batch.queries), len(self._blocks.records)
        gaps, to_centres = np.empty((2, queries, -(-count // WIDTH) * WIDTH), np.float32)
        measure_blocks(self._outlines, count, probes, gaps, to_centres)
        # A good bound early spares most of the work. So each query starts in the block nearest to
        # it, and then the batch moves outwards.
        mine = np.arange(stripe.number, count, stripe.among)
        if not len(mine):
            return
        to_mine = to_centres[:, stripe.number : count : stripe.among]
        homes, outwards = mine[to_mine.argmin(axis=1)], mine[to_mine.min(axis=0).argsort()]
        space, located = self._workspace(batch), plain_points(probes.points)
        budget = Budget.of(pair_cost(self._layout, self.space.columns), batch)
        layout, blocks, work = self._layout, self._blocks, np.zeros(2)
        for visits, at_home in ((np.unique(homes), True), (outwards, False)):
            route, done = Route(visits, gaps, homes, at_home), 0
            while done < len(visits) * queries:
                checkpoint()
                if is_filling_up(space.backlog):
                    work[1] += work_off(space.backlog, space.limits, space.recheck, batch)
                done, *more = sweep(layout, blocks, route, done, budget, probes, located, batch, space)
                work += more
        if space.backlog.size[0]:
            work[1] += work_off(space.backlog, space.limits, space.recheck, batch)
        self.scored_per_query, self.nominated_per_query = (stripe.among * work / queries).tolist()

    def _workspace(self, batch: Batch) -> Workspace:
        coder = new_coder(self._layout, self.space.columns)
        # An odd number of cache lines between the queries' scores keeps them out of each other's way.
        stride = self._widest | 32
        word = np.uint64 if self._layout.word == 8 else np.uint32
        tile = Queries(
            scratch(len(coder.words) * QUERIES, word).reshape(-1, QUERIES),
            scratch(len(coder.sums) * QUERIES, np.int32).reshape(-1, QUERIES),
            allocate((QUERIES, stride), np.int16),
        )
        return Workspace(
            coder,
            tile,
            scratch(QUERIES, SEAT),
            np.empty(self._widest, np.int64),
            scratch(self._widest // WIDTH, np.int64),
            np.empty(len(batch.queries), np.float32),
            locate_for_recheck(self.space.source, batch),
            new_backlog(self.space, len(batch.queries)),
        )
