"""Nearest neighbours on a Dask cluster, through the `Client` that is current.

`Index`, `KNeighborsClassifier` and `KNeighborsRegressor` spread the training rows over the workers.
`predict` is for a model that fits on each worker, and spreads the queries.
"""

from nearwise.runtime import require

require("dask.distributed", extra="dask")

from nearwise.distributed.broadcast import map_at, predict  # noqa: E402
from nearwise.distributed.estimators import KNeighborsClassifier, KNeighborsRegressor  # noqa: E402
from nearwise.distributed.index import Index  # noqa: E402

__all__ = ["Index", "KNeighborsClassifier", "KNeighborsRegressor", "predict"]
