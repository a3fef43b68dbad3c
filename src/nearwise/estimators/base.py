"""What every estimator shares: checking input, holding rows, and being saved."""

import warnings
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from nearwise.estimators.parameters import check_algorithm, check_parameters
from nearwise.metrics import NAMED_POWERS, definition_of
from nearwise.runtime import count_threads
from nearwise.search import RowStore, Settings, Snapshot, column_names, column_order, off_device
from nearwise.storage import Saveable


class NeighborsBase(Saveable, BaseEstimator):
    """An estimator that holds rows and searches them. A row's id is its position in the training data."""

    algorithm: str
    leaf_size: int
    metric: Any
    p: float | None
    metric_params: dict[str, Any] | None
    n_jobs: int | None
    device = "cpu"
    recall = 0.95
    n_neighbors: Any = None
    radius: Any = None

    def __sklearn_is_fitted__(self) -> bool:
        return "_store" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._is_precomputed
        tags.input_tags.allow_nan = definition_of(self.metric).allows_nan
        tags.target_tags.multi_output = True
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return definition_of(self.metric).is_precomputed

    def _check_parameters(self) -> None:
        """Subclasses add checks of their own parameters."""
        check_parameters(vars(self))

    def _plain_row(self, X: Any) -> np.ndarray | None:
        """`X` as an array, if it is one row of numbers under the fitted columns.

        scikit-learn's checks would find nothing to say, and take many times as long as the search.
        """
        names, shape = vars(self).get("feature_names_in_"), (1, self.n_features_in_)
        if names is None:
            is_ready = type(X) is np.ndarray or (type(X) is list and len(X) == 1)
        else:
            is_frame = is_pandas_dataframe(X) or is_polars_dataframe(X)
            is_ready = is_frame and X.shape == shape and np.asarray(X.columns).tolist() == names.tolist()
        if not is_ready:
            return None
        row = np.asarray(X) if names is None else X.to_numpy()
        return row if row.shape == shape and row.dtype.kind in "fiu" else None

    def _table(self, X: Any, reset: bool) -> Any:
        """`X` as an array or a CSR matrix, with its columns noted or checked. The store checks its values."""
        X = off_device(X)
        if not reset and (row := self._plain_row(X)) is not None:
            return row
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiu"
        if is_plain and "feature_names_in_" not in vars(self):  # spares a small batch most of its time
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        if self._is_precomputed and sparse.issparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
            raise TypeError(f"The {X.format} format is not supported due to its handling of explicit zeros.")
        # scikit-learn checks only names that are text.
        if (
            not reset
            and "feature_names_in_" not in vars(self)
            and (order := column_order(X, self._store.column_names, "X"))
        ):
            X = X.iloc[:, order]
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)

    def _fit_rows(self, X: Any, is_saved: bool = False) -> None:
        """Start afresh with these rows. A fit that fails leaves the estimator unfitted."""
        if isinstance(X, NeighborsBase):
            X = X._training_rows()
        elif hasattr(X, "query") and hasattr(X, "get_arrays"):  # scikit-learn's KDTree or BallTree
            X = np.asarray(X.data)
        self.__dict__.pop("_store", None)
        self._check_parameters()
        table = self._table(X, reset=True)
        if self._is_precomputed and table.shape[0] != table.shape[1]:
            raise ValueError(f"A precomputed matrix must be square, not {table.shape[0]} x {table.shape[1]}.")
        store = RowStore(table, self._settings(), count_threads(self.n_jobs), is_saved=is_saved)
        store.column_names = column_names(X)
        check_algorithm(vars(self), store.snapshot.metric, store.snapshot.is_sparse)
        self._note_metric()
        # The ids and values of rows that cannot be neighbours.
        self._absent: tuple[np.ndarray, Any] | None = None
        self._store = store

    def _add_rows(self, table: Any) -> None:
        self._store.add(table, "X", count_threads(self.n_jobs))

    def _settings(self) -> Settings:
        return Settings(self.metric, self.p, self.metric_params, self.algorithm, self.device, self.recall)

    def _note_metric(self) -> None:
        self.effective_metric_, self.effective_metric_params_ = self.metric, dict(self.metric_params or {})
        if isinstance(self.metric, str) and self.metric == "minkowski":
            p, w = (
                self.effective_metric_params_.pop("p", self.p),
                self.effective_metric_params_.pop("w", None),
            )
            if w is None and p in NAMED_POWERS:
                self.effective_metric_ = NAMED_POWERS[p]
            else:
                self.effective_metric_params_.update(p=p, w=w)

    @property
    def n_samples_fit_(self) -> int:
        """The number of training rows, those of weight 0 included."""
        self._check_fitted()
        return self._store.next_id

    @property
    def recall_(self) -> dict[int, float]:
        """For ``algorithm="approximate"``: for each k, the recall measured for the latest search."""
        self._check_fitted()
        return self._store.snapshot.recalls

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call fit first.")

    def _make_absent(self, ids: np.ndarray, rows: Any) -> None:
        """Keep rows from being anyone's neighbour. They can still be queries."""
        self._store.remove(ids, count_threads(self.n_jobs), at_once=True)
        if self._absent is not None:
            ids, rows = np.append(self._absent[0], ids), _stack(self._absent[1], rows)
        self._absent = ids, rows

    def _training_rows(self) -> Any:
        self._check_fitted()
        rows, ids = self._store.snapshot.present()
        if self._absent is None or ids is None:
            return rows
        return _stack(rows, self._absent[1])[np.argsort(np.append(ids, self._absent[0]))]

    def _queries(self, X: Any, k: int) -> tuple[Snapshot, Any, np.ndarray | None, int]:
        """The snapshot, the checked queries, the id that each must leave out, and the thread count.

        With `X` None, each training row is a query and leaves itself out.
        """
        self._check_fitted()
        threads = count_threads(self.n_jobs)
        table = self._training_rows() if X is None else self._table(X, reset=False)
        snapshot, queries = self._store.prepare(table, "X", k or 1, threads)
        if k + (X is None) > snapshot.count:
            raise ValueError(
                f"Cannot find n_neighbors = {k} among n_samples_fit = {snapshot.count} rows"
                + (", leaving each one out in turn." if X is None else ".")
            )
        return snapshot, queries, np.arange(queries.shape[0]) if X is None else None, threads

    def _export(self) -> dict[str, Any]:
        self._check_fitted()
        return {
            "parameters": self.get_params(deep=False),
            "rows": self._training_rows(),
            "columns": getattr(self, "feature_names_in_", None),
            "column_names": self._store.column_names,
        }

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["parameters"] | {"device": state["device"]})
        with warnings.catch_warnings(action="ignore"):  # they were given when it was first fitted
            model._refit(state)
        model._store.column_names = state.get("column_names")
        if state["columns"] is not None:
            model.feature_names_in_ = state["columns"].reshape(model.n_features_in_)
        return model

    def _refit(self, state: dict[str, Any]) -> None:
        self._fit_rows(state["rows"], is_saved=True)


def _stack(upper: Any, lower: Any) -> Any:
    return (
        sparse.vstack([upper, lower], format="csr") if sparse.issparse(upper) else np.vstack([upper, lower])
    )
