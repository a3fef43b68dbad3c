"""The rows behind an index or a model: the current snapshot, and the changes that replace it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from nearwise.metrics import resolve_metric
from nearwise.runtime import ProcessLock
from nearwise.search.planner import Settings, check_settings
from nearwise.search.rows import MOST_ROWS, as_table, check_shape, checked_rows, column_names, column_order
from nearwise.search.snapshot import Snapshot


class RowStore:
    """Safe to use from many threads: each search works on the snapshot that it was handed."""

    def __init__(
        self,
        data: Any,
        settings: Settings,
        threads: int,
        ids: np.ndarray | None = None,
        next_id: int | None = None,
        is_saved: bool = False,
    ) -> None:
        """Without `ids`, rows are numbered from 0. With `next_id`, they are taken over and not copied.

        Saved rows are not held to the metric's domain, because every saved model must open.
        """
        table, self.column_names = as_table(data, "X"), column_names(data)
        if next_id is None:
            check_shape(table, "X")
        metric = resolve_metric(settings.metric, settings.p, settings.metric_params, table.shape[1])
        check_settings(settings, metric, table)
        self._settings = settings._replace(metric=metric.name, p=None, metric_params=metric.params)
        self.changing = ProcessLock()  # a model holds it too, to change its targets along with the rows
        self.next_id: int = table.shape[0] if next_id is None else next_id
        rows = checked_rows(table, "X", metric, threads, own=next_id is None)
        if not is_saved:
            metric.check(rows, "X")
        self.snapshot = Snapshot(rows, ids, metric, settings, threads)

    def prepare(self, data: Any, name: str, k: int, threads: int) -> tuple[Snapshot, Any]:
        """The snapshot to search, and the checked queries."""
        queries, snapshot = self._checked(data, name, threads), self.snapshot
        if snapshot.count and snapshot.is_stale_after(queries.shape[0], k):
            with self.changing:
                if self.snapshot is snapshot:
                    self.snapshot = snapshot.rebuilt(threads)
                snapshot = self.snapshot
        return snapshot, queries

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Hold the lock over several changes, and undo them all after an error or Ctrl-C."""
        with self.changing:
            before = self.snapshot, self.next_id
            try:
                yield
            except BaseException:
                self.snapshot, self.next_id = before
                raise

    def add(self, data: Any, name: str, threads: int) -> np.ndarray:
        """Add rows, and return their ids."""
        with self.changing:
            if self.snapshot.metric.definition.is_precomputed:
                raise ValueError("Rows cannot be added to precomputed distances.")
            is_narrowed = sparse.issparse(data) and not self.snapshot.is_sparse
            rows = self._checked(data.toarray() if is_narrowed else data, name, threads)
            ids = np.arange(self.next_id, self.next_id + rows.shape[0])
            if self.snapshot.rows.shape[0] + len(ids) > MOST_ROWS:
                raise ValueError(f"An index holds at most {MOST_ROWS:,} rows.")
            if len(ids):
                self.snapshot = self.snapshot.with_rows(rows, self.next_id, threads)
                self.next_id += len(ids)
            return ids

    def remove(self, ids: Any, threads: int, at_once: bool = False) -> None:
        """Remove rows. Unless `at_once`, they keep their memory until that is half of the whole."""
        distinct = np.unique(ids)
        if not distinct.size:
            return
        if distinct.dtype.kind not in "iu":
            raise ValueError(f"Ids are integers, not values of type {distinct.dtype}.")
        with self.changing:
            snapshot = self.snapshot.without(distinct.astype(np.int64))
            is_mostly_removed = 0 < 2 * snapshot.count < snapshot.rows.shape[0]
            self.snapshot = snapshot.rebuilt(threads) if at_once or is_mostly_removed else snapshot

    def _checked(self, data: Any, name: str, threads: int) -> Any:
        snapshot, table = self.snapshot, as_table(data, name)
        metric, columns = snapshot.metric, snapshot.rows.shape[1]
        if table.shape[1] != columns:
            raise ValueError(f"Input {name} has {table.shape[1]} columns, but the index has {columns}.")
        if metric.definition.columns not in (None, columns):
            raise ValueError(
                f"{metric.name.title()} distance only valid in {metric.definition.columns} dimensions."
            )
        if order := column_order(data, self.column_names, name):
            table = table[:, order]
        rows = checked_rows(table, name, metric, threads, own=False)
        metric.check(rows, name)
        if metric.definition.is_precomputed:
            return rows if snapshot.ids is None else rows[:, snapshot.ids]
        return (
            sparse.csr_array(rows, dtype=np.float64)
            if snapshot.is_sparse and isinstance(rows, np.ndarray)
            else rows
        )

    # Only rows and settings are pickled or saved. Engines are rebuilt, for the machine that loads them.

    def export(self) -> dict[str, Any]:
        with self.changing:
            snapshot, next_id = self.snapshot, self.next_id
        rows, ids = snapshot.present()
        return {
            "rows": rows,
            "ids": ids,
            "next_id": next_id,
            "column_names": self.column_names,
            **self._settings._asdict(),
        }

    @classmethod
    def restore(cls, state: dict[str, Any], threads: int = 1) -> "RowStore":
        rows, ids, next_id = state["rows"], state["ids"], int(state["next_id"])
        listed = np.arange(rows.shape[0]) if ids is None else ids
        is_rising = listed.dtype == np.int64 and (np.diff(listed, prepend=-1, append=next_id) > 0).all()
        if listed.shape != rows.shape[:1] or not is_rising or not rows.shape[1]:
            raise ValueError("Each row needs at least one column, and an id above that of the row before.")
        store = cls(
            rows,
            Settings(*(state[field] for field in Settings._fields)),
            threads,
            ids,
            next_id,
            is_saved=True,
        )
        store.column_names = state.get("column_names")
        return store

    # Not `__reduce__`, which skops does not follow.

    def __getstate__(self) -> dict[str, Any]:
        return self.export()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = self.restore(state).__dict__
