"""Slow, plain definitions of the right answers. Nothing here uses nearwise."""

import math
from collections import defaultdict

import numpy as np


def _norm(differences, p):
    peak = np.abs(differences).max(axis=1)
    if p == np.inf:
        return peak
    if p == 1:
        return np.abs(differences).sum(axis=1)
    # Dividing by a power of two is exact, and keeps squares in range.
    unit = np.ldexp(1.0, np.frexp(peak)[1]) if p == 2 else np.where(peak > 0, peak, 1.0)
    return unit * (np.abs(differences / unit[:, None]) ** p).sum(axis=1) ** (1 / p)


def distances(rows, query, metric="euclidean", p=2, metric_params=None):
    """From one query to every row."""
    rows, query, params = np.asarray(rows, float), np.asarray(query, float), metric_params or {}
    p = {"manhattan": 1, "chebyshev": np.inf, "minkowski": p}.get(metric, 2)
    weights = np.asarray(params.get("w", np.ones(len(query))), float)
    scales = np.where(weights > 0, weights ** (1 / p), 0)
    if metric == "hamming":
        return (rows != query).mean(axis=1)
    if metric == "haversine":
        north, east = np.sin((rows - query) / 2).T
        haversine = north**2 + np.cos(rows[:, 0]) * np.cos(query[0]) * east**2
        return 2 * np.arcsin(np.sqrt(haversine.clip(0, 1)))
    if metric == "mahalanobis":
        return _norm((rows - query) @ np.linalg.cholesky(params["VI"]), 2)
    if metric == "cosine":
        both = np.vstack([query, rows]) * scales
        lengths = _norm(both, 2)
        units = both / np.where(lengths > 0, lengths, 1)[:, None]
        return np.where((lengths[1:] > 0) & (lengths[0] > 0), 1 - units[1:] @ units[0], 1.0)
    if metric == "seuclidean":
        scales = scales / np.sqrt(params["V"])
    return _norm((rows - query) * scales, p) ** (2 if metric == "sqeuclidean" else 1)


def nearest(rows, queries, k, **metric):
    """Distances and ids, ordered by distance and then id."""
    matrix = np.array([distances(rows, query, **metric) for query in queries])
    ids = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(matrix, ids, axis=1), ids


def place_weights(places, weights, ties):
    """The weight of each of the sorted distances `places`."""
    if callable(weights):
        given = weights(np.array([places]))[0]
        return (
            [given[np.isclose(places, d, 1e-9, 0)].mean() for d in places] if ties == "share" else list(given)
        )
    if weights in ("distance", "inverse_square"):
        power = 1 if weights == "distance" else 2
        return [float(d == 0) if places[0] == 0 else d**-power for d in places]
    width = places[-1] * (len(places) + 1) / len(places) or 1.0
    kernel = {
        "uniform": lambda u: 1.0,
        "gaussian": lambda u: math.exp(-((3 * u) ** 2) / 2),
        "triangular": lambda u: 1 - u,
        "epanechnikov": lambda u: 1 - u * u,
    }[weights]
    return [kernel(d / width) for d in places]


def shares(to_rows, row_weights, k=None, radius=None, weights="uniform", ties="share"):
    """Each row's share of one query's vote, by id."""
    present = sorted((d, row) for row, d in enumerate(to_rows) if row_weights[row] > 0)
    listed = present[:k] if k else [(d, row) for d, row in present if d <= radius]
    if not listed:
        return {}
    worth = dict(zip((row for _, row in listed), place_weights([d for d, _ in listed], weights, ties)))
    if k and ties == "share":
        tied = [row for d, row in present if abs(d - listed[-1][0]) <= 1e-9 * listed[-1][0]]
        worth |= dict.fromkeys(tied, sum(worth.get(row, 0) for row in tied) / len(tied))
    total = math.fsum(worth[row] * row_weights[row] for row in worth)
    return {row: worth[row] * row_weights[row] / total for row in worth if worth[row]}


def totals(row_shares, targets):
    """The shares added up by target."""
    added = defaultdict(float)
    for row, share in row_shares.items():
        added[targets[row]] += share
    return added


def quantile(row_shares, targets, level):
    values, weights = zip(*sorted(totals(row_shares, targets).items()))
    so_far = np.cumsum(weights)
    at = int(np.argmax(so_far >= level - 1e-9))
    is_between = abs(so_far[at] - level) < 1e-9 and at + 1 < len(values)
    return (values[at] + values[at + 1]) / 2 if is_between else values[at]
