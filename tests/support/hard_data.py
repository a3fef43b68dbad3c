"""Data made to hurt. Each kind is a function of (random generator, shape)."""

import numpy as np
from hypothesis import strategies as st


def _outliers(random, shape):
    values = random.normal(size=shape)
    values[random.integers(shape[0], size=3), random.integers(shape[1], size=3)] = [1e6, -1e15, 1e30]
    return values


def _low_rank(random, shape):
    return random.normal(size=(shape[0], 3)) @ random.normal(size=(3, shape[1])) + 1e-3 * random.normal(
        size=shape
    )


KINDS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "offset": lambda random, shape: random.normal(size=shape) + 1e9 * random.integers(2, size=shape[1]),
    "lattice": lambda random, shape: random.integers(4, size=shape),
    "corners": lambda random, shape: random.choice([0, 255], size=shape),
    "duplicates": lambda random, shape: random.normal(size=(7, shape[1]))[random.integers(7, size=shape[0])],
    "identical": lambda random, shape: np.full(shape, random.choice([0, 0.1])),
    "heavy tails": lambda random, shape: random.standard_cauchy(size=shape),
    "exponential": lambda random, shape: 2.0 ** random.uniform(-100, 100, size=shape),
    "outliers": _outliers,
    "rare flags": lambda random, shape: random.random(size=shape) < 0.02,
    "wild scales": lambda random, shape: random.normal(size=shape) * 10.0 ** random.integers(-9, 9, shape[1]),
    "far clusters": lambda random, shape: (
        random.normal(size=shape) + 1e6 * random.integers(3, size=(shape[0], 1))
    ),
    "sorted": lambda random, shape: np.sort(random.normal(size=shape), axis=0),
    "low rank": _low_rank,
    "tiny": lambda random, shape: random.normal(size=shape) * 1e-30,
    "huge": lambda random, shape: random.normal(size=shape) * 1e30,
    "tinier": lambda random, shape: random.normal(size=shape) * 1e-200,
    "huger": lambda random, shape: random.normal(size=shape) * 1e200,
}
_BEYOND_FLOAT32 = ("tinier", "huger")
_BYTES = ("lattice", "corners", "rare flags")

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@st.composite
def rows_and_queries(draw, dtype=np.float64, columns=(1, 2, 3, 8, 13, 70, 300), most_rows=3000):
    """Queries are fresh rows, copies of rows, rows nudged a little, and rows far outside."""
    kinds = (
        _BYTES if dtype == np.uint8 else [k for k in KINDS if dtype == np.float64 or k not in _BEYOND_FLOAT32]
    )
    kind, random = draw(st.sampled_from(kinds)), draw(seeds)
    count = min(most_rows, draw(st.sampled_from([1, 2, 33, 200, 1100, 3000])))
    values = np.asarray(KINDS[kind](random, (count + 5, draw(st.sampled_from(columns)))), dtype)
    rows, fresh = values[:count], values[count:].astype(float)
    copies = rows[random.integers(count, size=4)].astype(float)
    nudged = copies[:2] * (1 + 1e-7 * random.normal(size=copies[:2].shape))
    far = fresh[:2] + np.abs(fresh).max() * np.array([[30], [1e6]]) * random.normal(size=fresh[:2].shape)
    return rows, np.vstack([fresh, copies, nudged, far])


@st.composite
def metrics(draw, columns, names):
    """Keyword arguments for an index, and for the oracle."""
    name, random = draw(st.sampled_from(names)), draw(seeds)
    params = {}
    if name == "seuclidean":
        params["V"] = random.uniform(0.1, 10, columns)
    elif name == "mahalanobis":
        mixing = random.normal(size=(columns, columns))
        params["VI"] = mixing @ mixing.T + np.eye(columns)
    elif name not in ("hamming", "haversine") and draw(st.booleans()):
        params["w"] = random.choice([0, 0.3, 1, 50], columns)
    p = draw(st.sampled_from([0.5, 1.5, 3, 7.5, 400])) if name == "minkowski" else 2
    return {"metric": name, "p": p, "metric_params": params}
