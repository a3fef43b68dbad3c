"""Neighbours without targets: `NearestNeighbors`, the two transformers and the two graph functions."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearwise.estimators.base import NeighborsBase
from nearwise.estimators.lookup import KNeighborsLookup, RadiusLookup, check_mode
from nearwise.estimators.parameters import keep_parameters


class _Unsupervised(NeighborsBase):
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Keep a copy of the rows, in place of any earlier ones.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, columns)
            The training rows, all numbers. For the "precomputed" metric, a square matrix of distances.
        y : None
            Is ignored.

        Returns
        -------
        self
        """
        self._fit_rows(X)
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Add training rows. The result is that of one `fit` on all the rows so far.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, columns)
            The new rows, whose ids follow those of the rows so far. Precomputed distances cannot be added to.
        y : None
            Is ignored.

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        self._add_rows(self._table(X, reset=False))
        return self


class NearestNeighbors(KNeighborsLookup, RadiusLookup, _Unsupervised):
    """Finds the nearest training rows, or those within a radius.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows `kneighbors` finds, unless it is told otherwise.
    radius : float, default=1.0
        How far `radius_neighbors` looks, unless it is told otherwise.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree", "approximate"}, default="auto"
        How to search. All but "approximate" give the same answers. See `nearwise.Index`.
    leaf_size : int, default=30
        Has no effect. It is there for code written for scikit-learn.
    metric : str or callable, default="minkowski"
        The distance, which is Euclidean unless you change this or `p`. `nearwise.Index` lists the choices.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan distance, and 2 is Euclidean.
    metric_params : dict or None, default=None
        The metric's own parameters, such as ``{"w": column_weights}``.
    n_jobs : int or None, default=None
        The number of threads. None is as many as the process may use.
    device : "cpu", "cuda" or "cuda:N", default="cpu"
        Where to search. See `nearwise.Index`.
    recall : float, default=0.95
        For "approximate": the share of the true neighbours to find.

    Attributes
    ----------
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and of columns.
    feature_names_in_ : ndarray of str
        The columns' names. It is set only by a data frame whose names are all text.
    effective_metric_ : str or callable
        `metric`, except that an unweighted "minkowski" with a `p` of 1, 2 or infinity goes by its own name.
    effective_metric_params_ : dict
        The parameters of that metric.
    recall_ : dict
        For "approximate": the measured recall, by k.

    See Also
    --------
    Index : The same search without scikit-learn's interface. It can also remove rows.

    Examples
    --------
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]])
    >>> model.kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    >>> model.radius_neighbors([[0.5]], return_distance=False)[0]
    array([0, 1])
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        recall: float = 0.95,
    ) -> None:
        keep_parameters(locals())


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Unsupervised):
    mode: str

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_mode(self.mode)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


class KNeighborsTransformer(KNeighborsLookup, _Transformer):
    """Turns rows into a sparse graph of their nearest training rows.

    In a pipeline, it goes before an estimator with ``metric="precomputed"``.

    Parameters
    ----------
    mode : {"connectivity", "distance"}, default="distance"
        Whether a neighbour's entry is 1, or its distance.
    n_neighbors : int, default=5
        The neighbours of each row. "distance" mode stores one more, since a training row finds itself.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree", "approximate"}, default="auto"
        How to search. All but "approximate" give the same answers. See `nearwise.Index`.
    leaf_size : int, default=30
        Has no effect. It is there for code written for scikit-learn.
    metric : str or callable, default="minkowski"
        The distance, which is Euclidean unless you change this or `p`. `nearwise.Index` lists the choices.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan distance, and 2 is Euclidean.
    metric_params : dict or None, default=None
        The metric's own parameters, such as ``{"w": column_weights}``.
    n_jobs : int or None, default=None
        The number of threads. None is as many as the process may use.
    device : "cpu", "cuda" or "cuda:N", default="cpu"
        Where to search. See `nearwise.Index`.
    recall : float, default=0.95
        For "approximate": the share of the true neighbours to find.

    Attributes
    ----------
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and of columns.
    feature_names_in_ : ndarray of str
        The columns' names. It is set only by a data frame whose names are all text.
    effective_metric_ : str or callable
        `metric`, except that an unweighted "minkowski" with a `p` of 1, 2 or infinity goes by its own name.
    effective_metric_params_ : dict
        The parameters of that metric.
    recall_ : dict
        For "approximate": the measured recall, by k.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        recall: float = 0.95,
    ) -> None:
        keep_parameters(locals())

    def transform(self, X: ArrayLike) -> Any:
        """Link each query to its `n_neighbors` nearest training rows, and to one more in "distance" mode.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (queries, columns)
            The queries.

        Returns
        -------
        CSR matrix of shape (queries, n_samples_fit_)
            Entry (i, j) is stored if row j is a neighbour of query i, even if its distance is 0.
        """
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(RadiusLookup, _Transformer):
    """Turns rows into a sparse graph of the training rows within a radius.

    In a pipeline, it goes before an estimator with ``metric="precomputed"``.

    Parameters
    ----------
    mode : {"connectivity", "distance"}, default="distance"
        Whether a neighbour's entry is 1, or its distance.
    radius : float, default=1.0
        Rows at this distance or less are neighbours.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree", "approximate"}, default="auto"
        How to search. A search within a radius is exact with any of them. See `nearwise.Index`.
    leaf_size : int, default=30
        Has no effect. It is there for code written for scikit-learn.
    metric : str or callable, default="minkowski"
        The distance, which is Euclidean unless you change this or `p`. `nearwise.Index` lists the choices.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan distance, and 2 is Euclidean.
    metric_params : dict or None, default=None
        The metric's own parameters, such as ``{"w": column_weights}``.
    n_jobs : int or None, default=None
        The number of threads. None is as many as the process may use.
    device : "cpu", "cuda" or "cuda:N", default="cpu"
        Where to search. See `nearwise.Index`.

    Attributes
    ----------
    n_samples_fit_, n_features_in_ : int
        The numbers of training rows and of columns.
    feature_names_in_ : ndarray of str
        The columns' names. It is set only by a data frame whose names are all text.
    effective_metric_ : str or callable
        `metric`, except that an unweighted "minkowski" with a `p` of 1, 2 or infinity goes by its own name.
    effective_metric_params_ : dict
        The parameters of that metric.

    Examples
    --------
    >>> RadiusNeighborsTransformer(radius=2, mode="connectivity").fit_transform([[0], [1], [5]]).toarray()
    array([[1., 1., 0.],
           [1., 1., 0.],
           [0., 0., 1.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        keep_parameters(locals())

    def transform(self, X: ArrayLike) -> Any:
        """Link each query to the training rows within `radius`, nearest first in "distance" mode.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (queries, columns)
            The queries.

        Returns
        -------
        CSR matrix of shape (queries, n_samples_fit_)
            Entry (i, j) is stored if row j is a neighbour of query i, even if its distance is 0.
        """
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)


def _self_join(X: Any, mode: str, include_self: Any, n_jobs: int | None, **metric: Any) -> tuple[Any, Any]:
    """A fitted model, and the queries that make its rows their own neighbours or not."""
    if include_self not in (True, False, "auto"):
        raise ValueError(f"include_self must be True, False or 'auto', not {include_self!r}.")
    model = X if isinstance(X, NeighborsBase) else NearestNeighbors(n_jobs=n_jobs, **metric).fit(X)
    for name, value in metric.items():
        if getattr(model, name) is not value and getattr(model, name) != value:
            raise ValueError(
                f"{name} is {value!r}, but the estimator was fitted with {getattr(model, name)!r}."
            )
    is_included = mode == "connectivity" if include_self == "auto" else include_self
    if not is_included:
        return model, None
    return model, model._training_rows() if model is X else X


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Link each row of a table to its nearest others, in a sparse graph.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (rows, columns), or a fitted `NearestNeighbors`
        The rows. A fitted model must have the `metric`, `p` and `metric_params` that are given here.
    n_neighbors : int
        The neighbours of each row.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether a neighbour's entry is 1, or its distance.
    metric : str or callable, default="minkowski"
        The distance, which is Euclidean unless you change this or `p`. `nearwise.Index` lists the choices.
    p : float, default=2
        The power of the Minkowski metric.
    metric_params : dict or None, default=None
        The metric's own parameters.
    include_self : bool or "auto", default=False
        Whether a row can be its own neighbour. "auto" is True in "connectivity" mode alone.
    n_jobs : int or None, default=None
        The number of threads. None is as many as the process may use. A fitted model keeps its own.

    Returns
    -------
    CSR matrix of shape (rows, rows)
        Entry (i, j) is stored if row j is a neighbour of row i, even if its distance is 0.

    Examples
    --------
    >>> kneighbors_graph([[0], [1], [5]], 1, mode="distance").toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """
    model, queries = _self_join(
        X, mode, include_self, n_jobs, metric=metric, p=p, metric_params=metric_params
    )
    return model.kneighbors_graph(queries, n_neighbors, mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Link each row of a table to the others within a radius, in a sparse graph.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (rows, columns), or a fitted `NearestNeighbors`
        The rows. A fitted model must have the `metric`, `p` and `metric_params` that are given here.
    radius : float
        Rows at this distance or less are neighbours.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether a neighbour's entry is 1, or its distance.
    metric : str or callable, default="minkowski"
        The distance, which is Euclidean unless you change this or `p`. `nearwise.Index` lists the choices.
    p : float, default=2
        The power of the Minkowski metric.
    metric_params : dict or None, default=None
        The metric's own parameters.
    include_self : bool or "auto", default=False
        Whether a row can be its own neighbour. "auto" is True in "connectivity" mode alone.
    n_jobs : int or None, default=None
        The number of threads. None is as many as the process may use. A fitted model keeps its own.

    Returns
    -------
    CSR matrix of shape (rows, rows)
        Entry (i, j) is stored if row j is a neighbour of row i, even if its distance is 0.

    Examples
    --------
    >>> radius_neighbors_graph([[0], [1], [5]], 2).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """
    model, queries = _self_join(
        X, mode, include_self, n_jobs, metric=metric, p=p, metric_params=metric_params
    )
    return model.radius_neighbors_graph(queries, radius, mode)
