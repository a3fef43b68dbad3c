"""The screen on every instruction set: natively where this CPU can, and emulated where it cannot."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llvmlite import ir

from nearwise.metrics import scorer
from nearwise.runtime.jit import target_features
from nearwise.runtime.vectors import emit_call, emit_lanes
from nearwise.search.engines.screen import engine, tiles
from support.contract import assert_engines_agree
from support.hard_data import KINDS, rows_and_queries

METRICS = {scorer.SQUARES: "euclidean", scorer.MAGNITUDES: "manhattan"}
x86_only = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs LLVM's x86 target")


def emulate_vnni(builder, name, result, *arguments):
    """vpdpbusd as Intel defines it: add to each int32 the products of four unsigned and four signed bytes."""
    if "vpdpbusd" not in name:
        return emit_call(builder, name, result, *arguments)
    sums, unsigned, signed = arguments
    as_bytes, as_ints = (ir.VectorType(ir.IntType(bits), 64) for bits in (8, 32))
    products = builder.mul(
        builder.zext(builder.bitcast(unsigned, as_bytes), as_ints),
        builder.sext(builder.bitcast(signed, as_bytes), as_ints),
    )
    for byte in range(4):
        sums = builder.add(sums, emit_lanes(builder, products, products, range(byte, 64, 4)))
    return sums


@pytest.fixture(params=[name for name, tile in tiles.TILES.items() if tile.layout.norm in METRICS])
def metric_of_forced_tile(request, monkeypatch):
    tile = tiles.TILES[request.param]
    if tile.needs == "avx512vnni" and tile.needs not in target_features():
        monkeypatch.setattr(tiles, "emit_call", emulate_vnni)
    elif tile.needs and tile.needs not in target_features():
        pytest.skip(f"this CPU lacks {tile.needs}")
    monkeypatch.setattr(engine, "best_layout", lambda _: tiles.layout_named(request.param))
    return {"metric": METRICS[tile.layout.norm]}


@given(arrays=rows_and_queries(), k=st.sampled_from([1, 5, 40]))
def test_each_tile_keeps_every_neighbour(metric_of_forced_tile, arrays, k):
    assert_engines_agree(*arrays, metric_of_forced_tile, k, ["brute"])


def test_no_tile_overflows_on_very_wide_rows(metric_of_forced_tile):
    values = KINDS["corners"](np.random.default_rng(0), (20, 140_000)) * 1.0
    values[-1] = 255 - values[0]
    assert_engines_agree(values, values[:3], metric_of_forced_tile, 19, ["brute"])


def run_for_target(cpu, features, *arguments):
    environment = {**os.environ, "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@x86_only
def test_vnni_target_compiles_to_the_instruction():
    """Compiled and read, not run: that needs no such CPU."""
    program = """
import numba, numpy as np
from nearwise.metrics.scorer import SQUARES
from nearwise.search.engines.screen import tiles
queries = tiles.QueryTile(np.zeros((1, 6), "u4"), np.zeros((1, 6), "i4"), np.zeros((6, 64), "i2"))
signature = tuple(map(numba.typeof, (tiles.best_layout(SQUARES), np.zeros(64, "u4"), 0, 0, 0, queries)))
tiles.score_rows.compile(signature)
print(tiles.score_rows.inspect_asm(signature))
"""
    assembly = run_for_target("cascadelake", "+avx2,+avx512f,+avx512bw,+avx512vl,+avx512vnni", "-c", program)
    products = [line for line in assembly.splitlines() if "vpdpbusd" in line]
    assert len(products) >= 24
    assert all("zmm" in line and "(%rsp)" not in line for line in products)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "features"), [("generic", ""), pytest.param("haswell", "+avx2,+fma,+bmi,+bmi2", marks=x86_only)]
)
def test_engines_on_a_narrower_target(cpu, features):
    if not {feature[1:] for feature in features.split(",") if feature} <= target_features():
        pytest.skip(f"this CPU cannot run {cpu} code")
    tests = os.path.join(os.path.dirname(__file__), "test_engines.py")
    run_for_target(cpu, features, "-m", "pytest", "-q", tests, "-k", "float64 or float32 or principal")
