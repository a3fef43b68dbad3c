"""How an index is to search, and which combinations of settings can work."""

import numbers
import re
from typing import Any, NamedTuple

from scipy import sparse

from nearwise.metrics.names import Metric
from nearwise.search import approximate, gpu

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree", "approximate")
_DOT_PRODUCT_METRICS = ("euclidean", "sqeuclidean", "seuclidean", "cosine")


class Settings(NamedTuple):
    metric: Any
    p: float | None
    metric_params: Any
    algorithm: str
    device: str = "cpu"
    recall: float = 0.95


def check_settings(settings: Settings, metric: Metric, table: Any) -> None:
    algorithm, device = settings.algorithm, settings.device
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise ValueError(f"Unknown algorithm {algorithm!r}. Choose from {', '.join(ALGORITHMS)}.")
    if not isinstance(device, str) or not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    if not (isinstance(settings.recall, numbers.Real) and 0 < float(settings.recall) < 1):
        raise ValueError(f"recall must lie between 0 and 1, not {settings.recall!r}. For 1, search exactly.")
    if metric.name == "haversine" and sparse.issparse(table):
        raise ValueError("Metric 'haversine' not valid for sparse input. Pass a dense array.")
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
    if metric.name not in _DOT_PRODUCT_METRICS:
        raise ValueError(
            f"{feature} takes the metrics {', '.join(_DOT_PRODUCT_METRICS)}, not {metric.name!r}."
        )
    if sparse.issparse(table):
        raise ValueError(f"{feature} takes dense rows, not a sparse matrix.")
