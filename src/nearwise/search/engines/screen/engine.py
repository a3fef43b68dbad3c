"""The screen as an engine."""

import numpy as np

from nearwise.metrics import SQUARES, Probes, Space, plain_points
from nearwise.runtime import allocate, checkpoint, scratch
from nearwise.search import costs
from nearwise.search.engines.screen.backlog import flush_backlog, is_filling_up, new_backlog
from nearwise.search.engines.screen.blocks import build_blocks
from nearwise.search.engines.screen.codes import new_coder
from nearwise.search.engines.screen.limits import ROUNDED_QUERY
from nearwise.search.engines.screen.recheck import locate_for_recheck
from nearwise.search.engines.screen.sweep import Route, Workspace, measure_blocks, sweep
from nearwise.search.engines.screen.tiles import QUERIES, Layout, QueryTile, best_layout
from nearwise.search.kernels.batch import WHOLE, Batch, Budget, Engine, Stripe
from nearwise.search.kernels.panels import WIDTH
from nearwise.search.kernels.partition import order_queries

# Larger blocks spread the cost of rounding each query; smaller ones are skipped more often.
_BLOCK_ROWS = 4096, 8192


def pair_cost(layout: Layout, columns: int) -> float:
    """Estimated nanoseconds to screen one row for one query."""
    speed = 1.0 if layout.norm == SQUARES else costs.SCREEN_OTHER_NORMS
    return costs.SCREEN_PAIR.at(columns / (layout.word * layout.panel * speed))


class Screen(Engine):
    fewest_queries = 384  # each batch reads all the codes from memory
    can_stripe = True

    def __init__(self, space: Space, members: np.ndarray, threads: int) -> None:
        self.space = space
        self._layout = best_layout(space.norm)
        largest = int(np.clip(14 * len(members) ** 0.5, *_BLOCK_ROWS))
        self._blocks, self._outlines = build_blocks(self._layout, space, members, largest, threads)
        self._widest = int(self._blocks.records["padded"].max())
        self.most_queries = min(self.most_queries, QUERIES + (1 << 21) // len(self._blocks.records))
        self.scored_per_query, self.nominated_per_query = float(len(members)), 0.0

    def cost(self, k: int) -> float:
        columns = self.space.columns
        nominated = max(self.nominated_per_query, 4.0 * k)
        return (
            costs.SCREEN_QUERY
            + self.scored_per_query * pair_cost(self._layout, columns)
            + nominated * costs.SCREEN_SURVIVOR.at(columns)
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
        work, pairs = self._workspace(batch, probes), np.zeros(2)
        budget = Budget.of(pair_cost(self._layout, self.space.columns), batch)
        for visits, at_home in ((np.unique(homes), True), (outwards, False)):
            route, done = Route(visits, gaps, homes, at_home), 0
            while done < len(visits) * queries:
                checkpoint()
                if is_filling_up(work.backlog):
                    pairs[1] += flush_backlog(work.backlog, work.limits, work.recheck, batch)
                done, *more = sweep(
                    self._layout, self._blocks, route, budget._replace(done=done), batch, work
                )
                pairs += more
        if work.backlog.size[0]:
            pairs[1] += flush_backlog(work.backlog, work.limits, work.recheck, batch)
        self.scored_per_query, self.nominated_per_query = (stripe.among * pairs / queries).tolist()

    def _workspace(self, batch: Batch, probes: Probes) -> Workspace:
        coder = new_coder(self._layout, self.space.columns)
        # An odd number of cache lines between the queries' scores keeps them out of each other's way.
        stride = self._widest | 32
        word = np.uint64 if self._layout.word == 8 else np.uint32
        tile = QueryTile(
            scratch(len(coder.words) * QUERIES, word).reshape(-1, QUERIES),
            scratch(len(coder.sums) * QUERIES, np.int32).reshape(-1, QUERIES),
            allocate((QUERIES, stride), np.int16),
        )
        return Workspace(
            coder,
            tile,
            scratch(QUERIES, ROUNDED_QUERY),
            np.empty(self._widest, np.int64),
            scratch(self._widest // WIDTH, np.int64),
            np.empty(len(batch.queries), np.float32),
            probes,
            plain_points(probes.points),
            locate_for_recheck(self.space.source, batch),
            new_backlog(self.space, len(batch.queries)),
        )
