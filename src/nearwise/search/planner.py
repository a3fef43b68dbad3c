"""Choosing an engine from the data and the work asked for, and building it when it will pay."""

import math
import numbers
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearwise.metrics import DEFINITIONS, NO_NORM, SQUARES, Metric, Points, Space
from nearwise.runtime import ProcessLock
from nearwise.search import costs
from nearwise.search.engines import approximate, gpu
from nearwise.search.engines.flat import Flat, flat_cost
from nearwise.search.engines.pairwise import Pairwise, Precomputed
from nearwise.search.engines.scan import Scan
from nearwise.search.engines.screen import Screen, projection
from nearwise.search.engines.screen.engine import pair_cost
from nearwise.search.engines.screen.tiles import best_layout
from nearwise.search.engines.seeded import Seeded
from nearwise.search.engines.sparse import InvertedIndex
from nearwise.search.engines.tree import Tree
from nearwise.search.kernels.batch import Batch, Engine, TrialSearch
from nearwise.search.kernels.panels import WIDTH

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree", "approximate")

_ALWAYS_TREE, _ALWAYS_TRIED, _WIDE, _NEVER_TREE = 4, 12, 128, 512  # columns
_LARGEST_WIDE_TREE = 1 << 27  # bytes: a tree holds a second copy of the rows
_TRIAL_QUERIES = 24
_TYPICAL_K = 16  # what a radius is taken to hold
_FEWEST_FOR_FLAT = 2  # queries
_FEWEST_TO_SEED = 48  # neighbours


class Settings(NamedTuple):
    metric: Any
    p: float | None
    metric_params: Any
    algorithm: str
    device: str = "cpu"
    recall: float = 0.95


def check_settings(settings: Settings, metric: Metric, table: Any) -> None:
    """Refuse settings that no engine can serve."""
    algorithm, device = settings.algorithm, settings.device
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise ValueError(f"Unknown algorithm {algorithm!r}. Choose from {', '.join(ALGORITHMS)}.")
    if not isinstance(device, str) or not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    if not (isinstance(settings.recall, numbers.Real) and 0 < float(settings.recall) < 1):
        raise ValueError(f"recall must lie between 0 and 1, not {settings.recall!r}. For 1, search exactly.")
    if not metric.definition.allows_sparse and sparse.issparse(table):
        raise ValueError(f"Metric {metric.name!r} not valid for sparse input. Pass a dense array.")
    if algorithm == "approximate":
        _check_dot_products("algorithm='approximate'", metric, table)
        approximate.load_faiss()
    if device != "cpu":
        _check_dot_products(f"device={device!r}", metric, table)
        if algorithm not in ("auto", "brute"):
            raise ValueError(f"A GPU searches by brute force, not with algorithm={algorithm!r}.")
        if table.shape[1] > gpu.MOST_COLUMNS:
            raise ValueError(f"A GPU takes at most {gpu.MOST_COLUMNS:,} columns, not {table.shape[1]:,}.")
        gpu.open_device(device)


def _check_dot_products(feature: str, metric: Metric, table: Any) -> None:
    if metric.definition.norm != SQUARES:
        names = ", ".join(each.name for each in DEFINITIONS if each.norm == SQUARES)
        raise ValueError(f"{feature} takes the metrics {names}, not {metric.name!r}.")
    if sparse.issparse(table):
        raise ValueError(f"{feature} takes dense rows, not a sparse matrix.")


def only_engine(metric: Metric, rows: Any, threads: int) -> Engine:
    """For sparse rows, and for metrics without a formula, there is nothing to choose by cost."""
    if metric.definition.is_precomputed:
        return Precomputed(rows.shape[1])
    if metric.formula is not None and metric.formula.norm != NO_NORM:
        return InvertedIndex(metric.formula, rows, threads)
    return Pairwise(metric, rows)


class Planner:
    """Holds the engines for a fixed set of rows.

    It scans until the queries so far would have paid for a build. A large batch does so at once.
    """

    def __init__(
        self,
        settings: Settings,
        metric: Metric,
        rows: np.ndarray,
        row_scales: np.ndarray,
        members: np.ndarray,
    ) -> None:
        assert metric.formula is not None
        self._settings, self._formula, self._members = settings, metric.formula, members
        self._make_space = metric.definition.space
        self._rows, self._row_scales = rows, row_scales
        self._lock = ProcessLock()
        self._queries, self._forgone = 0, 0.0  # what a build at the start would have saved
        self._space: Space | None = None
        self._projectable: Space | None = None
        self._sampled_engines: dict[int, Engine] = {}
        self._tuner: approximate.Tuner | None = None
        self.engine: Engine = Scan(metric.formula, members)
        self.build_cost = costs.BUILD_SETUP + len(members) * costs.BUILD_ROW.at(rows.shape[1])
        self.recalls: dict[int, float] = {}  # of the latest search with each k, for "approximate"
        self.is_approximating = False  # in the latest search

    def engine_for(self, queries: int, k: int, threads: int, trial_search: TrialSearch) -> Engine:
        """The engine for a batch. A `k` of 0 stands for a radius search."""
        with self._lock:
            self._queries += queries
            if isinstance(self.engine, Scan):
                unbuilt = self._unbuilt_engine(queries, k or _TYPICAL_K, threads)
                if unbuilt is not None:
                    return unbuilt
                self._build(k or _TYPICAL_K, threads, trial_search)
            elif self._projectable is not None and self._is_projection_due(self._projectable):
                self._build_screen(self._projectable, k or _TYPICAL_K, threads, keep_current=True)
            if isinstance(self.engine, Screen) and _FEWEST_TO_SEED <= k <= len(self._members) // 16:
                return self._seeded(self.engine, queries, k, threads)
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
        self._space = self._space or self._make_space(
            self._formula, Points(self._rows, self._row_scales, self._formula.scales), threads
        )
        return self._space

    def _unbuilt_engine(self, queries: int, k: int, threads: int) -> Engine | None:
        """An engine that needs no build, or None once a build is due."""
        if self._settings.algorithm not in ("auto", "approximate") or self._settings.device != "cpu":
            return None
        # Any engine measures a few times k rows, so a build could save only the rest.
        rows, measuring = max(0, len(self._members) - 4 * k - WIDTH), self._formula.cost
        scanning = queries * rows * measuring
        screening = rows * flat_cost(self._rows, queries) + costs.FLAT_SETUP
        is_flat = queries >= _FEWEST_FOR_FLAT and screening < scanning
        built = queries * (0.0 if self._rows.shape[1] <= _ALWAYS_TREE else costs.BUILT_QUERY)
        # Rows come in no useful order, so many are kept that later ones displace. A little of that
        # is let pass, or a first small job would compile an engine to save a millisecond.
        displacing = queries * k * math.log(max(len(self._members) / k, 1)) * costs.DISPLACEMENT
        displacing = max(0.0, displacing - costs.FLAT_SETUP)
        self._forgone += max(0.0, (screening if is_flat else scanning) + displacing - built)
        if self._forgone > self.build_cost:
            return None
        return Flat(self._get_space(threads), self._members) if is_flat else self.engine

    def _seeded(self, screen: Screen, queries: int, k: int, threads: int) -> Engine:
        thinning = 1 << max(3, (k // 32).bit_length() - 1)
        if thinning not in self._sampled_engines:
            if queries * k < len(self._members) // thinning:
                return screen
            sample = np.random.default_rng(0).choice(
                self._members, len(self._members) // thinning, replace=False
            )
            self._sampled_engines[thinning] = Screen(screen.space, np.sort(sample), threads)
        return Seeded(screen, self._sampled_engines[thinning], thinning)

    def _is_projection_due(self, space: Space) -> bool:
        screening = self._queries * len(self._members) * pair_cost(best_layout(SQUARES), space.columns)
        axes = min(space.columns // 2, 256)
        projecting = (
            (len(self._members) + self._queries + costs.PROJECTION_SETUP)
            * space.columns
            * axes
            * costs.PROJECTION_PRODUCT
        )
        return screening > 2 * projecting

    def _build(self, k: int, threads: int, trial_search: TrialSearch) -> None:
        space, algorithm = self._get_space(threads), self._settings.algorithm
        if self._settings.device != "cpu":
            self.engine = gpu.Gpu(space, self._members, gpu.open_device(self._settings.device))
        elif algorithm in ("kd_tree", "ball_tree"):
            self.engine = Tree(space, self._members, threads, balls=algorithm == "ball_tree")
        elif algorithm != "brute" and (nodes := self._nodes_if_tree_wins(space, k, threads, trial_search)):
            self.engine = Tree(space, self._members, threads, nodes_per_query=nodes)
        else:
            self._build_screen(space, k, threads)
        if algorithm == "approximate" and len(self._members) >= approximate.FEWEST_ROWS:
            self._tuner = approximate.Tuner(space, self._members, self._settings.recall)

    def _build_screen(self, space: Space, k: int, threads: int, keep_current: bool = False) -> None:
        is_wide = projection.FEWEST_COLUMNS <= space.columns <= projection.MOST_COLUMNS
        can_project = space.norm == SQUARES and is_wide and len(self._members) >= 4096
        projected = None
        if can_project and self._is_projection_due(space):
            projected, can_project = projection.project_if_useful(space, self._members, k, threads), False
        if projected or not keep_current:
            self.engine = Screen(projected or space, self._members, threads)
        self._projectable = space if can_project else None

    def _nodes_if_tree_wins(
        self, space: Space, k: int, threads: int, trial_search: TrialSearch
    ) -> float | None:
        """How many nodes a query would open, or None if the screen is faster.

        Tries trees on two small samples, and extrapolates how their work grows with the rows.
        """
        is_costly = space.columns > _WIDE and self._rows.nbytes > _LARGEST_WIDE_TREE
        if is_costly or not _ALWAYS_TREE < space.columns <= _NEVER_TREE:
            return math.inf if space.columns <= _ALWAYS_TREE else None
        count, pair = len(self._members), pair_cost(best_layout(space.norm), space.columns)
        if space.columns > _ALWAYS_TRIED and count * pair < costs.TREE_TRIAL:
            return None
        large = min(count, max(1024, min(count // 16, 16384)))
        shuffled = np.random.default_rng(0).choice(self._members, large, replace=False)
        trials = shuffled[:_TRIAL_QUERIES]
        opened = []
        for size in (large // 4, large):
            tree = Tree(space, np.sort(shuffled[: max(size, 1)]), threads)
            trial_search(tree, trials, min(k + 1, 1 + size // 8))
            opened.append(tree.nodes_per_query)
        growth = min(max(math.log(opened[1] / opened[0], 4), 0.0), 1.0)
        # Growth slows as a tree deepens.
        nodes = opened[1] * (count / large) ** (growth * (0.6 + 0.4 * growth))
        screened = min(count, 3000 + 8 * WIDTH * nodes)
        # With many blocks the screen's bound settles later than a tree's; with one, sooner.
        screen_cost = (
            costs.SCREEN_QUERY + costs.SCREEN_SETTLING * k * math.log2(count / 2000) + screened * pair
        )
        return nodes if nodes * tree.node_cost() < screen_cost else None
