"""Choosing an engine from the data and the work asked for, and building it when it will pay."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nearwise.metrics.scorer import SQUARES, Formula, scoring_cost
from nearwise.runtime.threads import ProcessLock
from nearwise.search import approximate, gpu
from nearwise.search.batch import Batch, Engine, Rehearse
from nearwise.search.flat import Flat, flat_cost
from nearwise.search.guessing import Guessing
from nearwise.search.panels import WIDTH
from nearwise.search.scan import Scan
from nearwise.search.screen import Screen, projection
from nearwise.search.screen.engine import pair_cost
from nearwise.search.screen.tiles import best_layout
from nearwise.search.settings import Settings
from nearwise.search.space import Space, space_for
from nearwise.search.tree import Tree

_ALWAYS_TREE, _ALWAYS_TRIED, _WIDE, _NEVER_TREE = 4, 12, 128, 512  # columns
_LARGEST_WIDE_TREE = 1 << 27  # bytes: a tree holds a second copy of the rows
_NOT_WORTH_A_TRIAL = 2000  # nanoseconds to screen every row for a query
_TRIAL_QUERIES = 24
_TYPICAL_K = 16  # what a radius is taken to hold
_FEWEST_FOR_FLAT = 2  # queries
_WORTH_A_SPACE = 8e5  # nanoseconds; it also spares a first small job the compiling of more kernels
_KEEPING = 25.0  # nanoseconds to put a row among the nearest so far
_FEWEST_TO_GUESS = 48  # neighbours


class Planner:
    """Holds the engines for a fixed set of rows.

    Like a skier who rents until the rent would have bought skis, it scans until the queries so far
    would have paid for a build. A large batch tips that at once.
    """

    def __init__(
        self,
        settings: Settings,
        formula: Formula,
        rows: np.ndarray,
        row_scales: np.ndarray,
        members: np.ndarray,
    ) -> None:
        self._settings, self._formula, self._members = settings, formula, members
        self._rows, self._row_scales = rows, row_scales
        self._lock = ProcessLock()
        self._queries, self._rent = 0, 0.0
        self._space: Space | None = None
        self._projectable: Space | None = None
        self._pilots: dict[int, Engine] = {}
        self._tuner: approximate.Tuner | None = None
        self.engine: Engine = Scan(formula, members)
        self.build_cost = 1.2e6 + len(members) * (70.0 + 4.5 * rows.shape[1])
        self.recalls: dict[int, float] = {}  # of the latest search with each k, for "approximate"
        self.is_approximating = False  # in the latest search

    def engine_for(self, queries: int, k: int, threads: int, rehearse: Rehearse) -> Engine:
        """The engine for a batch. A `k` of 0 stands for a radius search."""
        with self._lock:
            self._queries += queries
            if isinstance(self.engine, Scan):
                rented = self._rent_engine(queries, k or _TYPICAL_K, threads)
                if rented is not None:
                    return rented
                self._build(k or _TYPICAL_K, threads, rehearse)
            elif self._projectable is not None and self._is_projection_due(self._projectable):
                self._build_screen(self._projectable, k or _TYPICAL_K, threads, keep_current=True)
            if isinstance(self.engine, Screen) and _FEWEST_TO_GUESS <= k <= len(self._members) // 16:
                return self._guessing(self.engine, queries, k, threads)
            return self.engine

    def approximate_engine(
        self, queries: Any, k: int, threads: int, batch_for: Callable[[np.ndarray, int], Batch]
    ) -> Engine | None:
        """An engine that reaches the recall on these queries, if one is faster than that of `engine_for`."""
        chosen = None
        if self._tuner is not None and queries is not None:
            chosen = self._tuner.engine_for(approximate.Request(queries, k, self.engine, batch_for, threads))
        engine, self.recalls[k] = chosen or (None, 1.0)
        self.is_approximating = engine is not None
        return engine

    @property
    def rebuild_cost(self) -> float:
        """Estimated nanoseconds to build again what has been built."""
        return self.build_cost + (self._tuner.clusters.spent_cost if self._tuner else 0.0)

    def _get_space(self, threads: int) -> Space:
        self._space = self._space or space_for(self._formula, self._rows, self._row_scales, threads)
        return self._space

    def _rent_engine(self, queries: int, k: int, threads: int) -> Engine | None:
        """An engine that needs no build, or None once a build is due."""
        if self._settings.algorithm not in ("auto", "approximate") or self._settings.device != "cpu":
            return None
        # Any engine measures a few times k rows, so only the rest is rent.
        rows, measuring = max(0, len(self._members) - 4 * k - WIDTH), scoring_cost(self._formula)
        scanning = queries * rows * measuring
        screening = rows * flat_cost(self._rows, queries) + _WORTH_A_SPACE
        is_flat = queries >= _FEWEST_FOR_FLAT and screening < scanning
        built = queries * (0.0 if self._rows.shape[1] <= _ALWAYS_TREE else 800.0)
        # Rows come in no useful order, so many are kept that later ones displace. A little of that
        # is let pass, or a first small job would compile an engine to save a millisecond.
        displacing = queries * k * math.log(max(len(self._members) / k, 1)) * _KEEPING
        displacing = max(0.0, displacing - _WORTH_A_SPACE)
        self._rent += max(0.0, (screening if is_flat else scanning) + displacing - built)
        if self._rent > self.build_cost:
            return None
        return Flat(self._get_space(threads), self._members) if is_flat else self.engine

    def _guessing(self, screen: Screen, queries: int, k: int, threads: int) -> Engine:
        thinning = 1 << max(3, (k // 32).bit_length() - 1)
        if thinning not in self._pilots:
            if queries * k < len(self._members) // thinning:
                return screen
            sample = np.random.default_rng(0).choice(
                self._members, len(self._members) // thinning, replace=False
            )
            self._pilots[thinning] = Screen(screen.space, np.sort(sample), threads)
        return Guessing(screen, self._pilots[thinning], thinning)

    def _is_projection_due(self, space: Space) -> bool:
        screening = self._queries * len(self._members) * pair_cost(best_layout(SQUARES), space.columns)
        axes = min(space.columns // 2, 256)
        projecting = (len(self._members) + self._queries + 12000) * space.columns * axes / 40
        return screening > 2 * projecting

    def _build(self, k: int, threads: int, rehearse: Rehearse) -> None:
        space, algorithm = self._get_space(threads), self._settings.algorithm
        if self._settings.device != "cpu":
            self.engine = gpu.Gpu(space, self._members, gpu.open_device(self._settings.device))
        elif algorithm in ("kd_tree", "ball_tree"):
            self.engine = Tree(space, self._members, threads, balls=algorithm == "ball_tree")
        elif algorithm != "brute" and (nodes := self._nodes_if_tree_wins(space, k, threads, rehearse)):
            self.engine = Tree(space, self._members, threads, nodes_per_query=nodes)
        else:
            self._build_screen(space, k, threads)
        if algorithm == "approximate" and len(self._members) >= approximate.FEWEST_ROWS:
            self._tuner = approximate.Tuner(space, self._members, self._settings.recall)

    def _build_screen(self, space: Space, k: int, threads: int, keep_current: bool = False) -> None:
        is_wide = projection.FEWEST_COLUMNS <= space.columns <= projection.MOST_COLUMNS
        can_project = space.fold == SQUARES and is_wide and len(self._members) >= 4096
        projected = None
        if can_project and self._is_projection_due(space):
            projected, can_project = projection.project_if_useful(space, self._members, k, threads), False
        if projected or not keep_current:
            self.engine = Screen(projected or space, self._members, threads)
        self._projectable = space if can_project else None

    def _nodes_if_tree_wins(self, space: Space, k: int, threads: int, rehearse: Rehearse) -> float | None:
        """How many nodes a query would open, or None if the screen is faster.

        Tries trees on two small samples, and extrapolates how their work grows with the rows.
        """
        is_costly = space.columns > _WIDE and self._rows.nbytes > _LARGEST_WIDE_TREE
        if is_costly or not _ALWAYS_TREE < space.columns <= _NEVER_TREE:
            return math.inf if space.columns <= _ALWAYS_TREE else None
        count, pair = len(self._members), pair_cost(best_layout(space.fold), space.columns)
        if space.columns > _ALWAYS_TRIED and count * pair < _NOT_WORTH_A_TRIAL:
            return None
        large = min(count, max(1024, min(count // 16, 16384)))
        shuffled = np.random.default_rng(0).choice(self._members, large, replace=False)
        trials = shuffled[:_TRIAL_QUERIES]
        opened = []
        for size in (large // 4, large):
            tree = Tree(space, np.sort(shuffled[: max(size, 1)]), threads)
            rehearse(tree, trials, min(k + 1, 1 + size // 8))
            opened.append(tree.nodes_per_query)
        growth = min(max(math.log(opened[1] / opened[0], 4), 0.0), 1.0)
        # Growth slows as a tree deepens.
        nodes = opened[1] * (count / large) ** (growth * (0.6 + 0.4 * growth))
        screened = min(count, 3000 + 8 * WIDTH * nodes)
        # With many blocks the screen's bound settles later than a tree's; with one, sooner.
        screen_cost = 1000 + 10 * k * math.log2(count / 2000) + screened * pair
        return nodes if nodes * tree.node_cost() < screen_cost else None
