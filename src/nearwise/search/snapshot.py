"""The rows of an index at one moment.

A snapshot's rows never change. Adding or removing makes a new snapshot that shares the old one's
memory and engine, so searches in other threads go on undisturbed. Rows are addressed by position;
positions rise with ids, so the order of (distance, position) is that of (distance, id).
"""

import copy
from typing import Any, Self

import numpy as np
from scipy import sparse

from nearwise.metrics import Metric, measure_inverse_lengths
from nearwise.runtime import NO_SCALES, RowError, appended, read_only, run_blocks
from nearwise.search.engines.scan import Scan
from nearwise.search.kernels.batch import Batch, Engine, RowLinks, search_once
from nearwise.search.kernels.collector import Collector, new_collector
from nearwise.search.kernels.twins import NO_TWINS, find_twins
from nearwise.search.planner import Planner, Settings, only_engine
from nearwise.search.rows import kernel_type

_NONE_REMOVED = np.empty(0, np.bool_)


class Snapshot:
    def __init__(
        self, rows: Any, ids: np.ndarray | None, metric: Metric, settings: Settings, threads: int
    ) -> None:
        self.rows, self.metric, self._settings = rows, metric, settings
        self.ids = ids  # None while each row's id is its position
        self.count: int = rows.shape[0]  # of rows that have not been removed
        self.removed = _NONE_REMOVED
        self.is_sparse = sparse.issparse(rows)
        self.is_native = metric.formula is not None and not self.is_sparse
        self.row_scales = self.unit_scales(rows, threads)
        self.twins = find_twins(rows, threads) if self.is_native else NO_TWINS
        self._later_twins = 0
        self._settled = self.count  # the engine covers the rows before this position
        self._waste = 0.0  # nanoseconds that searches have lost to changes since then
        self._engine: Engine | None = None
        self._planner: Planner | None = None
        if metric.formula is not None and self.is_native:
            members = np.arange(self.count, dtype=np.int32)
            members = members[self.twins.copies > 0] if len(self.twins.copies) else members
            self._later_twins = self.count - len(members)
            self._planner = Planner(settings, metric, rows, self.row_scales, members)

    def unit_scales(self, rows: Any, threads: int) -> np.ndarray:
        """What brings each dense row to unit length, if the metric wants that."""
        formula = self.metric.formula
        if formula is None or not formula.is_unit or not isinstance(rows, np.ndarray):
            return NO_SCALES
        scales, origin = np.empty(len(rows)), np.zeros(rows.shape[1])
        euclidean = formula._replace(is_unit=False, is_squared=False)
        run_blocks(
            lambda block: measure_inverse_lengths(euclidean, rows[block], origin, scales[block]),
            len(rows),
            formula.cost,
            threads,
        )
        if np.isinf(scales).any():
            raise RowError("Row ", np.isinf(scales).argmax(), " is too close to zero to have a direction.")
        return scales

    # Changing

    def with_rows(self, rows: Any, first_id: int, threads: int) -> "Snapshot":
        """A snapshot with more rows, whose ids count up from `first_id`."""
        grown = copy.copy(self)
        grown.count += rows.shape[0]
        if self.ids is not None or first_id != self.rows.shape[0]:
            grown.ids = appended(self.all_ids(), np.arange(first_id, first_id + rows.shape[0]))
        if self.is_sparse:
            grown.rows = sparse.vstack([self.rows, rows], format="csr")
        elif np.can_cast(rows.dtype, self.rows.dtype) or _fits(rows, self.rows.dtype):
            grown.rows = read_only(appended(self.rows, rows))
            if self.is_native:
                grown.row_scales = appended(self.row_scales, self.unit_scales(rows, threads))
                return grown
        else:
            dtype = kernel_type(np.result_type(self.rows, rows))
            grown.rows = read_only(np.concatenate([self.rows, rows], dtype=dtype))
        return grown.rebuilt(threads)

    def without(self, ids: np.ndarray) -> Self:
        """A snapshot without the rows that have these distinct ids."""
        removed = np.zeros(self.rows.shape[0] + 1, np.bool_)
        removed[: len(self.removed)], removed[-1] = self.removed, True
        positions = self.positions_of(ids)
        if removed[positions].any():
            raise ValueError(f"The index has no row with id {ids[removed[positions]][0]}.")
        removed[positions] = True
        shrunk = copy.copy(self)
        shrunk.count, shrunk.removed = self.count - len(ids), removed[:-1]
        return shrunk

    def positions_of(self, ids: np.ndarray) -> np.ndarray:
        """The position of the row with each id, or -1."""
        if self.ids is None or not len(self.ids):
            return np.where((ids >= 0) & (ids < self.rows.shape[0]), ids, -1)
        positions = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        return np.where(self.ids[positions] == ids, positions, -1)

    def ids_of(self, positions: np.ndarray) -> np.ndarray:
        return positions if self.ids is None else self.ids[positions]

    def all_ids(self) -> np.ndarray:
        return np.arange(self.rows.shape[0]) if self.ids is None else self.ids

    def present(self) -> tuple[Any, np.ndarray | None]:
        """The rows that have not been removed, and their ids."""
        if not len(self.removed):
            return self.rows, self.ids
        kept = np.delete(np.arange(self.rows.shape[0]), np.flatnonzero(self.removed))
        return self.rows[kept] if self.is_sparse else read_only(self.rows[kept]), self.all_ids()[kept]

    def rebuilt(self, threads: int) -> "Snapshot":
        """The same rows as a fresh build would hold them."""
        return Snapshot(*self.present(), self.metric, self._settings, threads)

    def is_stale_after(self, queries: int, k: int) -> bool:
        """Count some more queries, and say whether the changes have by now cost as much as a rebuild."""
        stored = self.rows.shape[0]
        if self._planner is None or self.metric.formula is None or stored == self.count == self._settled:
            return False
        added = (stored - self._settled) * self.metric.formula.cost
        self._waste += queries * (added + self._planner.engine.cost(k) * (stored / self.count - 1))
        return self._waste > self._planner.rebuild_cost

    # Searching

    def engines(self, queries: int, k: int, threads: int, table: Any = None) -> list[Engine]:
        """The engines that together cover the rows, the main one first.

        They are exact unless they are chosen for a `table` of those queries.
        """
        if self._planner is None or self.metric.formula is None:
            self._engine = self._engine or only_engine(self.metric, self.rows, threads)
            return [self._engine]
        engines = [self._planner.engine_for(queries, k, threads, self._trial_search)]
        if k and self._settings.algorithm == "approximate":
            engines[0] = self._planner.approximate_engine(table, k, threads, self._trial_batch) or engines[0]
        if self._settled < len(self.rows):
            engines.append(
                Scan(self.metric.formula, np.arange(self._settled, len(self.rows), dtype=np.int32))
            )
        return engines

    def is_quicker_than(self, nanoseconds: float, k: int) -> bool:
        """Whether one engine covers just these rows, and answers a query in about that time or less."""
        is_settled = self.rows.shape[0] == self.count == self._settled
        return self._planner is not None and is_settled and self._planner.engine.cost(k) < nanoseconds

    @property
    def distinct_count(self) -> int:
        """The number of rows, with each known set of identical ones counted once."""
        return self.count - self._later_twins

    @property
    def engine_name(self) -> str:
        if self._planner and self._planner.is_approximating:
            return "approximate"
        return self._planner.engine.name if self._planner else "brute"

    @property
    def recalls(self) -> dict[int, float]:
        """For "approximate": the recall of the latest search with each k."""
        return dict(self._planner.recalls) if self._planner else {}

    def batch(self, queries: Any, scales: np.ndarray, collector: Collector, each_twin: bool) -> Batch:
        """Without `each_twin`, a set of identical rows is listed by its first row alone."""
        if self.is_native and not isinstance(queries, np.ndarray):
            queries = read_only(queries.toarray())
            scales = self.unit_scales(queries, 1)
        if isinstance(queries, np.ndarray):
            queries = queries * scales[:, None] if len(scales) else queries.astype(np.float64)
        links = RowLinks((self.twins if each_twin else NO_TWINS).following, self.removed)
        return Batch(self.metric.formula, self.rows, self.row_scales, links, queries, scales, collector)

    def _trial_batch(self, queries: np.ndarray, k: int, each_twin: bool = True) -> Batch:
        collector = new_collector(k, np.full(len(queries), np.inf), k, 1.0)
        return self.batch(queries, self.unit_scales(read_only(queries), 1), collector, each_twin)

    def _trial_search(self, engine: Engine, positions: np.ndarray, k: int) -> np.ndarray:
        return search_once(engine, self._trial_batch(self.rows[positions], k, each_twin=False))[0]


def _fits(rows: np.ndarray, dtype: np.dtype) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        return bool((rows.astype(dtype) == rows).all())
