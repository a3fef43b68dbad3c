"""nearwise and its peers behind one interface: ``build(rows, k, metric)`` returns ``query(queries)``.

`query` returns the neighbours' ids. Every library uses all the cores that the process is allowed.
"""

import importlib.util
from typing import NamedTuple

import joblib
import numpy as np

CORES = joblib.cpu_count()
_MINKOWSKI = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf, "minkowski": 3}


class Contender(NamedTuple):
    name: str
    module: str
    build: object
    metrics: object = None  # None for every metric
    most_columns: float = np.inf  # past this, a tree takes minutes to build or loses a hundredfold
    most_pairs: float = np.inf  # of rows and queries


def metric_options(metric, columns):
    """The keyword arguments that a metric needs beside its name."""
    spreads = np.linspace(0.5, 2, columns)
    if metric == "seuclidean":
        return {"metric_params": {"V": spreads}}
    if metric == "mahalanobis":
        return {"metric_params": {"VI": np.diag(spreads) + 0.2}}
    return {"p": _MINKOWSKI[metric]} if metric == "minkowski" else {}


def nearwise(rows, k, metric, algorithm="auto"):
    import nearwise

    index = nearwise.Index(rows, metric, algorithm=algorithm, **metric_options(metric, rows.shape[1]))
    return lambda queries: index.query(queries, k)[1]


def _estimator(module, algorithm, jobs=CORES):
    def build(rows, k, metric):
        kind = importlib.import_module(f"{module}.neighbors").NearestNeighbors
        options = metric_options(metric, rows.shape[1])
        model = kind(n_neighbors=k, algorithm=algorithm, metric=metric, n_jobs=jobs, **options).fit(rows)
        return lambda queries: model.kneighbors(queries)[1]

    return build


def _faiss(lower_threshold):
    def build(rows, k, metric):
        import faiss

        kinds = {
            "manhattan": faiss.METRIC_L1,
            "chebyshev": faiss.METRIC_Linf,
            "minkowski": faiss.METRIC_Lp,
            "cosine": faiss.METRIC_INNER_PRODUCT,
        }

        def prepared(values):
            values = np.array(values, np.float32, copy=True if metric == "cosine" else None)
            if metric == "cosine":
                faiss.normalize_L2(values)
            return values

        index = faiss.IndexFlat(rows.shape[1], kinds.get(metric, faiss.METRIC_L2))
        index.metric_arg = _MINKOWSKI["minkowski"]
        index.add(prepared(rows))

        def query(queries):
            default = faiss.cvar.distance_compute_blas_threshold
            faiss.cvar.distance_compute_blas_threshold = 1 if lower_threshold else default
            try:
                return index.search(prepared(queries), k)[1]
            finally:
                faiss.cvar.distance_compute_blas_threshold = default

        return query

    return build


def _scipy(rows, k, metric):
    from scipy.spatial import KDTree

    tree = KDTree(rows)
    return lambda queries: tree.query(queries, k, p=_MINKOWSKI[metric], workers=CORES)[1]


def _pykdtree(rows, k, metric):
    from pykdtree.kdtree import KDTree

    rows = rows if rows.dtype.kind == "f" else rows.astype(np.float32)
    tree = KDTree(rows)
    return lambda queries: tree.query(queries.astype(rows.dtype, copy=False), k)[1]


def _nanoflann(rows, k, metric):
    import pynanoflann

    rows = rows if rows.dtype.kind == "f" else rows.astype(np.float32)
    tree = pynanoflann.KDTree(n_neighbors=k, metric="l1" if metric == "manhattan" else "l2")
    tree.fit(rows)
    return lambda queries: tree.kneighbors(queries.astype(rows.dtype, copy=False), n_jobs=CORES)[1]


OURS = Contender("nearwise", "nearwise", nearwise)
_FLAT = {*_MINKOWSKI, "cosine"}
PEERS = [
    Contender("intelex brute", "sklearnex", _estimator("sklearnex", "brute"), _FLAT),
    Contender("pykdtree", "pykdtree", _pykdtree, {"euclidean"}, 127),
    Contender("nanoflann", "pynanoflann", _nanoflann, {"euclidean", "manhattan"}, 127),
    Contender("faiss", "faiss", _faiss(False), {*_FLAT, "sqeuclidean"}),
    Contender("faiss BLAS", "faiss", _faiss(True), {"euclidean", "sqeuclidean", "cosine"}),
    Contender("intelex", "sklearnex", _estimator("sklearnex", "auto"), _FLAT),
    Contender("scikit-learn", "sklearn", _estimator("sklearn", "auto")),
    # Starting its workers costs more than a small job.
    Contender("scikit-learn, 1 job", "sklearn", _estimator("sklearn", "auto", None), most_pairs=3e6),
    Contender("SciPy", "scipy", _scipy, _MINKOWSKI, 127),
]


def is_installed(contender):
    return importlib.util.find_spec(contender.module) is not None
