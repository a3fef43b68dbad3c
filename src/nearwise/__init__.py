"""Exact, fast k-nearest-neighbours search, classification and regression."""

import importlib
from typing import TYPE_CHECKING, Any

# Each name is imported when it is first used: `Index` does not wait for scikit-learn, nor
# `nearwise --help` for anything.
_HOMES = {"AutoClassifier": "auto", "AutoRegressor": "auto", "Index": "search", "load": "storage"}
_HOMES |= dict.fromkeys(
    [
        "KNeighborsClassifier",
        "KNeighborsClassifierCV",
        "KNeighborsRegressor",
        "KNeighborsRegressorCV",
        "KNeighborsTransformer",
        "NearestNeighbors",
        "RadiusNeighborsClassifier",
        "RadiusNeighborsRegressor",
        "RadiusNeighborsTransformer",
        "kneighbors_graph",
        "radius_neighbors_graph",
    ],
    "estimators",
)

if TYPE_CHECKING:
    from nearwise.auto import AutoClassifier as AutoClassifier
    from nearwise.auto import AutoRegressor as AutoRegressor
    from nearwise.estimators import KNeighborsClassifier as KNeighborsClassifier
    from nearwise.estimators import KNeighborsClassifierCV as KNeighborsClassifierCV
    from nearwise.estimators import KNeighborsRegressor as KNeighborsRegressor
    from nearwise.estimators import KNeighborsRegressorCV as KNeighborsRegressorCV
    from nearwise.estimators import KNeighborsTransformer as KNeighborsTransformer
    from nearwise.estimators import NearestNeighbors as NearestNeighbors
    from nearwise.estimators import RadiusNeighborsClassifier as RadiusNeighborsClassifier
    from nearwise.estimators import RadiusNeighborsRegressor as RadiusNeighborsRegressor
    from nearwise.estimators import RadiusNeighborsTransformer as RadiusNeighborsTransformer
    from nearwise.estimators import kneighbors_graph as kneighbors_graph
    from nearwise.estimators import radius_neighbors_graph as radius_neighbors_graph
    from nearwise.search import Index as Index
    from nearwise.storage import load as load

__version__ = "0.2.0"
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "distributed":  # not in `__all__`, because it needs an extra
        return _imported(name)
    if name not in _HOMES:
        raise AttributeError(f"module 'nearwise' has no attribute {name!r}")
    globals()[name] = getattr(_imported(_HOMES[name]), name)
    return globals()[name]


def _imported(module: str) -> Any:
    try:
        return importlib.import_module(f"nearwise.{module}")
    except AttributeError as error:  # Python would take it to mean that the name does not exist
        raise ImportError(f"nearwise.{module} does not work with the installed libraries: {error}") from error


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
