"""Choosing an engine from the data and the work asked for, and building it when it will pay."""

import math
import threading
from collections.abc import Callable

import numpy as np

from nearwise.metrics.scorer import SQUARES, Formula, scoring_cost
from nearwise.search.batch import Engine
from nearwise.search.panels import WIDTH
from nearwise.search.scan import Scan
from nearwise.search.screen import Screen, projection
from nearwise.search.screen.engine import pair_cost
from nearwise.search.screen.tiles import best_layout
from nearwise.search.space import Space, space_for
from nearwise.search.tree import Tree

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")

_ALWAYS_TREE, _NEVER_TREE = 4, 128  # columns
_TRIAL_QUERIES = 24

# Runs an engine for the k nearest to some of the rows, so that it learns what a query costs.
Rehearse = Callable[[Engine, np.ndarray, int], None]


class Planner:
    """Holds the engine for a fixed set of rows.

    Like a skier who rents until the rent would have bought skis, it scans until the queries so far
    would have paid for a build. A large batch tips that at once.
    """

    def __init__(
        self, algorithm: str, formula: Formula, rows: np.ndarray, row_scales: np.ndarray, members: np.ndarray
    ) -> None:
        self._algorithm, self._formula, self._members = algorithm, formula, members
        self._rows, self._row_scales = rows, row_scales
        self._lock = threading.Lock()
        self._queries = 0
        self._projectable: Space | None = None
        self.engine: Engine = Scan(formula, members)
        self.build_cost = 4e5 + len(members) * (50.0 + 2.5 * rows.shape[1])

    def engine_for(self, queries: int, k: int, threads: int, rehearse: Rehearse) -> Engine:
        with self._lock:
            self._queries += queries
            if isinstance(self.engine, Scan) and self._is_build_due(k):
                self._build(k, threads, rehearse)
            elif self._projectable is not None and self._is_projection_due(self._projectable):
                self._build_screen(self._projectable, threads, keep_current=True)
            return self.engine

    def _is_build_due(self, k: int) -> bool:
        if self._algorithm != "auto":
            return True
        avoidable = max(0, len(self._members) - 4 * k - WIDTH) * scoring_cost(self._formula)
        return self._queries * avoidable > self.build_cost

    def _is_projection_due(self, space: Space) -> bool:
        screening = self._queries * len(self._members) * pair_cost(best_layout(SQUARES), space.columns)
        axes = min(space.columns // 2, 256)
        projecting = (len(self._members) + self._queries + 12000) * space.columns * axes / 40
        return screening > 2 * projecting

    def _build(self, k: int, threads: int, rehearse: Rehearse) -> None:
        space = space_for(self._formula, self._rows, self._row_scales, threads)
        if self._algorithm in ("kd_tree", "ball_tree"):
            self.engine = Tree(space, self._members, threads, balls=self._algorithm == "ball_tree")
        elif self._algorithm == "auto" and self._does_tree_win(space, k, rehearse):
            self.engine = Tree(space, self._members, threads)
        else:
            self._build_screen(space, threads)

    def _build_screen(self, space: Space, threads: int, keep_current: bool = False) -> None:
        is_wide = projection.FEWEST_COLUMNS <= space.columns <= projection.MOST_COLUMNS
        can_project = space.fold == SQUARES and is_wide and len(self._members) >= 4096
        projected = None
        if can_project and self._is_projection_due(space):
            projected, can_project = projection.project_if_useful(space, self._members, threads), False
        if projected or not keep_current:
            self.engine = Screen(projected or space, self._members, threads)
        self._projectable = space if can_project else None

    def _does_tree_win(self, space: Space, k: int, rehearse: Rehearse) -> bool:
        """Try trees on two small samples, and extrapolate how their work grows with the rows."""
        if not _ALWAYS_TREE < space.columns <= _NEVER_TREE:
            return space.columns <= _ALWAYS_TREE
        count = len(self._members)
        large = min(count, max(1024, min(count // 16, 16384)))
        shuffled = np.random.default_rng(0).choice(self._members, large, replace=False)
        trials = shuffled[:_TRIAL_QUERIES]
        opened = []
        for size in (large // 4, large):
            tree = Tree(space, np.sort(shuffled[: max(size, 1)]), 1)
            rehearse(tree, trials, min(k + 1, 1 + size // 8))
            opened.append(tree.nodes_per_query)
        growth = min(max(math.log(opened[1] / opened[0], 4), 0.0), 1.0)
        # Growth slows as a tree deepens.
        nodes = opened[1] * (count / large) ** (growth * (0.6 + 0.4 * growth))
        screened = min(count, 3000 + 8 * WIDTH * nodes)
        screen_cost = 500 + 30 * k + screened * pair_cost(best_layout(space.fold), space.columns)
        return nodes * tree.node_cost() < screen_cost
