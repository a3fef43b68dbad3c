"""Real data for the benchmarks. None of it ships with the project."""

import gzip
import os
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("NEARWISE_DATA", "data"))
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))  # Debian's package
TEST_ROWS = 10_000


def fashion_mnist():
    """Training rows, their labels, test rows and theirs."""

    def read(name, header):
        return np.frombuffer(
            gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    return [
        part
        for split in ("train", "t10k")
        for part in (read(f"{split}-images-idx3", 16).reshape(-1, 784), read(f"{split}-labels-idx1", 8))
    ]


def labelled(name):
    """The same four arrays from ``$NEARWISE_DATA/name.npz``, which holds X, y and perhaps n_train."""
    with np.load(DATA / f"{name}.npz") as arrays:
        X, y = arrays["X"], arrays["y"]
        if "n_train" in arrays:
            cut = int(arrays["n_train"])
        else:
            order = np.random.default_rng(0).permutation(len(X))
            X, y, cut = X[order], y[order], len(X) - min(TEST_ROWS, len(X) // 5)
    return X[:cut], y[:cut], X[cut:], y[cut:]


def z_scores(train, test):
    mean, spread = train.mean(axis=0, dtype=np.float64), train.std(axis=0, dtype=np.float64)
    spread[spread == 0] = 1
    return (train - mean) / spread, (test - mean) / spread
