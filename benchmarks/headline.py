"""The headline searches, beside every installed peer: ``python -m benchmarks.headline [NAME ...]``."""

import sys

import numpy as np

from benchmarks import datasets
from benchmarks.contenders import PEERS, is_installed
from benchmarks.race import Workload, race, report


def normal(rows, columns, queries, k):
    random = np.random.default_rng(0)
    return Workload(*(random.standard_normal((count, columns), np.float32) for count in (rows, queries)), k)


def real(arrays, k, scale=lambda *tables: tables):
    train, _, test, _ = arrays
    return Workload(*(np.ascontiguousarray(table, np.float32) for table in scale(train, test)), k)


WORKLOADS = {
    "normal-50": lambda: normal(1_000_000, 50, 10_000, 5),
    "fashion-mnist": lambda: real(datasets.fashion_mnist(), 5),
    "normal-3": lambda: normal(1_000_000, 3, 1_000_000, 10),
    "shuttle": lambda: real(datasets.labelled("shuttle"), 10),
    "covertype": lambda: real(datasets.labelled("covertype_subset"), 10, datasets.z_scores),
}

if __name__ == "__main__":
    for peer in PEERS:
        if not is_installed(peer):
            print(f"{peer.name} is not installed: pip install -r benchmarks/requirements.txt")
    for name in sys.argv[1:] or WORKLOADS:
        try:
            report(name, *race(WORKLOADS[name]()))
        except FileNotFoundError as error:
            print(f"{name}: skipped, {error.filename} is missing")
