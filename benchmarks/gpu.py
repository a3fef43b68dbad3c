"""The GPU engine beside chunked ``torch.cdist`` and ``topk``: ``python -m benchmarks.gpu``.

Both go from host arrays to host results.
"""

import argparse

import numpy as np
import torch

import nearwise
from benchmarks.race import best_time
from nearwise.search.engines import gpu

K = 10


def with_cdist(rows, queries, device):
    rows, at_once = torch.from_numpy(rows).to(device), max(1, (1 << 30) // len(rows))
    chunks = torch.from_numpy(queries).to(device).split(at_once)
    return (
        torch.cat([torch.cdist(chunk, rows).topk(K, largest=False).indices for chunk in chunks]).cpu().numpy()
    )


def matrix_rate(device, size):
    """Multiply-adds a second in a large int8 product."""
    codes = torch.ones((size, size), dtype=torch.int8, device=device)
    return size**3 / best_time(lambda: torch._int_mm(codes, codes.T)[0, 0].item())[0]


def compare(count, columns, asked, device, rate):
    random = np.random.default_rng(0)
    rows, queries = (random.standard_normal((each, columns), np.float32) for each in (count, asked))
    ours, found = best_time(lambda: nearwise.Index(rows, device="cuda").query(queries, K), budget=20)
    theirs, _ = best_time(lambda: with_cdist(rows, queries, device))
    np.testing.assert_array_equal(np.array(found)[:, :200], nearwise.Index(rows).query(queries[:200], K))
    share = count * asked * columns / ours / rate
    print(f"{columns} columns: {ours:.3f} s, {theirs / ours:.1f}x cdist + topk, {share:.1%} of the int8 rate")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--dry-run", action="store_true", help="a small run on CPU tensors, to check this program"
    )
    is_dry = parser.parse_args().dry_run
    if is_dry:
        gpu.open_device = lambda _: torch.device("cpu")
    device = gpu.open_device("cuda")
    rate = matrix_rate(device, 256 if is_dry else 16_384)
    for columns in (128, 784, 16):
        compare(3000 if is_dry else 1_000_000, columns, 200 if is_dry else 100_000, device, rate)
