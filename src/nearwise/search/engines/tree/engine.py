"""The engine behind ``algorithm="kd_tree"`` and ``"ball_tree"``."""

from collections.abc import Callable

import numpy as np

from nearwise.metrics import LANES, Probes, Space
from nearwise.runtime import bound, checkpoint, read_only, scratch
from nearwise.search import costs
from nearwise.search.engines.tree.nodes import build_nodes
from nearwise.search.engines.tree.walk import Path, Source, walk
from nearwise.search.kernels.batch import WHOLE, Batch, Budget, Engine, Stripe
from nearwise.search.kernels.panels import WIDTH
from nearwise.search.kernels.partition import order_queries

_CACHED_BYTES = 1 << 19  # a smaller tree stays in a core's cache whatever the order of the queries


class Tree(Engine):
    def __init__(
        self,
        space: Space,
        members: np.ndarray,
        threads: int,
        balls: bool = False,
        nodes_per_query: float = np.inf,
    ) -> None:
        self.name = "ball_tree" if balls else "kd_tree"
        self._space = space
        self._nodes = build_nodes(space, members, balls, threads)
        # A guess that errs on the high side, until a search has shown better.
        self.nodes_per_query = min(
            2 * nodes_per_query, len(self._nodes.children), 8 * 1.7 ** min(space.columns, 60)
        )

    def node_cost(self) -> float:
        return costs.TREE_NODE.at(self._space.columns * self._nodes.lows.itemsize)

    def cost(self, k: int) -> float:
        return self.nodes_per_query * self.node_cost() + costs.TREE_NEIGHBOUR * k

    def order(self, queries: np.ndarray, scales: np.ndarray, threads: int) -> np.ndarray | None:
        if self._nodes.leaves.nbytes < _CACHED_BYTES:
            return None
        # Neighbouring queries open the same nodes, and then find them in the cache.
        together = 384 if self._space.columns <= 4 else 48
        return order_queries(self._space.query_points(queries, scales), together, threads)

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        probes, workspace, budget = (
            self._locate(batch),
            self._workspace(batch),
            Budget.of(self.node_cost(), batch),
        )
        done = opened = 0
        while done < len(batch.queries):
            checkpoint()
            done, more = walk(self._nodes, probes, batch, *workspace, budget._replace(done=done))
            opened += more
        self.nodes_per_query = opened / len(batch.queries)

    def bind(self, batch: Batch) -> Callable[[], None]:
        probes = self._locate(batch)
        walk_again = bound(walk, self._nodes, probes, batch, *self._workspace(batch), Budget(np.inf, np.inf))

        def search() -> None:
            probes.points[:], probes.slack[:] = self._locate(batch)[:2]
            self.nodes_per_query = walk_again()[1] / len(batch.queries)

        return search

    def _locate(self, batch: Batch) -> Probes:
        return self._space.locate(batch.queries, self._nodes.lows.dtype)

    def _workspace(self, batch: Batch) -> tuple[Source, Path]:
        nodes = self._nodes
        is_leaves = nodes.holds_rows and self._space.columns < LANES
        source = Source(read_only(nodes.leaves) if is_leaves else batch.rows.reshape(-1), is_leaves)
        return source, Path(scratch(nodes.height * WIDTH, np.int32), scratch(2 * nodes.height, np.int64))
