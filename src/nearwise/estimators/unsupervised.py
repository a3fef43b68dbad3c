"""Neighbours without targets: `NearestNeighbors`, the two transformers and the two graph functions."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearwise.estimators.base import NeighborsBase
from nearwise.estimators.lookup import KNeighborsLookup, RadiusLookup, check_mode
from nearwise.estimators.parameters import keep_parameters


class _Unsupervised(NeighborsBase):
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Keep a copy of the rows `X`. `y` is ignored."""
        self._fit_rows(X)
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        self._add_rows(self._table(X, reset=False))
        return self


class NearestNeighbors(KNeighborsLookup, RadiusLookup, _Unsupervised):
    """Finds the nearest training rows, or those within a radius.

    The parameters are scikit-learn's, and are described in docs/api.md.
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
    """Turns rows into a sparse graph of their nearest training rows, for estimators that take one.

    The parameters are scikit-learn's, and are described in docs/api.md.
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
        """The graph. In "distance" mode it has one more neighbour, as a training row is its own first."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(RadiusLookup, _Transformer):
    """Turns rows into a sparse graph of the training rows within a radius, for estimators that take one.

    The parameters are scikit-learn's, and are described in docs/api.md.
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
        """The graph, each row of it nearest first."""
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
    """The sparse graph from each row of `X`, or of a fitted model, to its nearest others."""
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
    """The sparse graph from each row of `X`, or of a fitted model, to the others within a radius."""
    model, queries = _self_join(
        X, mode, include_self, n_jobs, metric=metric, p=p, metric_params=metric_params
    )
    return model.radius_neighbors_graph(queries, radius, mode)
