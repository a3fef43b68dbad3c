"""The methods that list neighbours, as arrays or as sparse graphs."""

import numbers
from typing import Any

import numpy as np
import sklearn
from numpy.typing import ArrayLike
from scipy import sparse

from nearwise.estimators.base import NeighborsBase
from nearwise.runtime import check_count
from nearwise.search import Ragged, checked_radius, nearest, within


def _graph(lists: Ragged, mode: str, columns: int) -> Any:
    kind = sparse.csr_array if sklearn.get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
    values = lists.distances if mode == "distance" else np.ones(len(lists.ids))
    return kind((values, lists.ids, lists.starts), shape=(len(lists.starts) - 1, columns))


def check_mode(mode: Any) -> None:
    if not (isinstance(mode, str) and mode in ("connectivity", "distance")):
        raise ValueError(
            f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" instead'
        )


class KNeighborsLookup(NeighborsBase):
    """An estimator that lists the k nearest rows."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_n_neighbors()

    def _check_n_neighbors(self) -> None:
        if self.n_neighbors is not None:
            check_count(self.n_neighbors, "n_neighbors")

    def _default_k(self) -> Any:
        return self.n_neighbors

    def kneighbors(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest training rows.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (queries, columns), or None
            The queries. With None they are the training rows, and none is its own neighbour.
        n_neighbors : int or None, default=None
            How many to find for each query. None is the model's own number.
        return_distance : bool, default=True
            With False, only `ids` is returned.

        Returns
        -------
        distances : ndarray of float64, of shape (queries, n_neighbors)
            Nearest first. Equally distant rows are in order of id.
        ids : ndarray of int64, of the same shape
            The neighbours' positions among the training rows.
        """
        self._check_fitted()
        k = self._default_k() if n_neighbors is None else n_neighbors
        if not isinstance(k, numbers.Integral):
            raise TypeError(f"n_neighbors must be a whole number, not {k!r}.")
        check_count(k, "n_neighbors")
        snapshot, queries, own_ids, threads = self._queries(X, int(k))
        distances, ids = nearest(snapshot, queries, int(k), threads, own_ids)
        return (distances, ids) if return_distance else ids

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Find each query's nearest training rows, as a sparse graph.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (queries, columns), or None
            The queries. With None they are the training rows, and none is its own neighbour.
        n_neighbors : int or None, default=None
            How many to find for each query. None is the model's own number.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether a neighbour's entry is 1, or its distance.

        Returns
        -------
        CSR matrix of shape (queries, n_samples_fit_)
            Entry (i, j) is stored if row j is a neighbour of query i, even if its distance is 0.
        """
        check_mode(mode)
        distances, ids = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, ids.size + 1, ids.shape[1])
        return _graph(Ragged(starts, distances.ravel(), ids.ravel()), mode, self.n_samples_fit_)


class RadiusLookup(NeighborsBase):
    """An estimator that lists the rows within a radius."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.radius is not None:
            checked_radius(self.radius, -1)

    def _within(self, X: Any, radius: Any, by_id: bool = False) -> Ragged:
        snapshot, queries, own_ids, threads = self._queries(X, 0)
        return within(snapshot, queries, self.radius if radius is None else radius, threads, own_ids, by_id)

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a radius of each query, the boundary included.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (queries, columns), or None
            The queries. With None they are the training rows, and none is its own neighbour.
        radius : float, array of shape (queries,) or None, default=None
            One radius, or one for each query. None is the model's own.
        return_distance : bool, default=True
            With False, only `ids` is returned.
        sort_results : bool, default=False
            With True, neighbours come nearest first, and not in order of id. It needs `return_distance`.

        Returns
        -------
        distances : ndarray of shape (queries,)
            Holds an array of float64 for each query.
        ids : ndarray of shape (queries,)
            Holds an array of int64 for each query: its neighbours' positions among the training rows.
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        distances, ids = self._within(X, radius, by_id=not sort_results).per_query()
        return (distances, ids) if return_distance else ids

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a radius of each query, as a sparse graph.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (queries, columns), or None
            The queries. With None they are the training rows, and none is its own neighbour.
        radius : float, array of shape (queries,) or None, default=None
            One radius, or one for each query. None is the model's own.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether a neighbour's entry is 1, or its distance.
        sort_results : bool, default=False
            With True, in "distance" mode, a query's entries are stored nearest first and not by id.

        Returns
        -------
        CSR matrix of shape (queries, n_samples_fit_)
            Entry (i, j) is stored if row j is a neighbour of query i, even if its distance is 0.
        """
        check_mode(mode)
        lists = self._within(X, radius, by_id=not (sort_results and mode == "distance"))
        return _graph(lists, mode, self.n_samples_fit_)
