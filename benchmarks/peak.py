"""The large scans as a share of the CPU's integer peak: ``python -m benchmarks.peak``.

The peak is the rate of the screen's multiply instruction with nothing else to do, on every core.
"""

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

import nearwise
from benchmarks.contenders import CORES
from benchmarks.race import best_time
from nearwise.runtime.jit import target_features
from nearwise.runtime.threads import run_each
from nearwise.runtime.vectors import emit_call, load, store

IS_VNNI = "avx512vnni" in target_features()
WORDS, CHAINS, ROUNDS = 16 if IS_VNNI else 8, 12, 20_000_000  # words of 32 bits in a register


@intrinsic
def multiply(_, sums, codes):
    def emit(context, builder, signature, args):
        if IS_VNNI:
            return emit_call(builder, "llvm.x86.avx512.vpdpbusd.512", args[0].type, *args, args[1])
        operands = (builder.bitcast(each, ir.VectorType(ir.IntType(8), 32)) for each in args)
        shorts = ir.VectorType(ir.IntType(16), 16)
        return builder.bitcast(
            emit_call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, *operands), args[0].type
        )

    return sums(sums, codes), emit


@numba.njit(nogil=True)
def spin(words):
    """Twelve chains, so that no multiplication waits for another."""
    x = load(words, 12, WORDS)
    a, b, c, d = load(words, 0, WORDS), load(words, 1, WORDS), load(words, 2, WORDS), load(words, 3, WORDS)
    e, f, g, h = load(words, 4, WORDS), load(words, 5, WORDS), load(words, 6, WORDS), load(words, 7, WORDS)
    i, j, k, m = load(words, 8, WORDS), load(words, 9, WORDS), load(words, 10, WORDS), load(words, 11, WORDS)
    for _ in range(ROUNDS):
        a, b, c, d = multiply(a, x), multiply(b, x), multiply(c, x), multiply(d, x)
        e, f, g, h = multiply(e, x), multiply(f, x), multiply(g, x), multiply(h, x)
        i, j, k, m = multiply(i, x), multiply(j, x), multiply(k, x), multiply(m, x)
    store(words, 0, a + b + c + d + e + f + g + h + i + j + k + m)


def main():
    if "avx2" not in target_features():
        raise SystemExit("This needs AVX2 or AVX-512 VNNI.")
    seconds, _ = best_time(lambda: run_each(spin, np.ones((CORES, 64), np.int32), CORES), 2)
    peak = CORES * ROUNDS * CHAINS * 4 * WORDS / seconds
    print(f"peak: {peak / 1e9:.0f} billion multiply-adds a second on {CORES} cores")
    random = np.random.default_rng(0)
    for count, columns, asked in ((1_000_000, 50, 10_000), (1_000_000, 128, 5000), (200_000, 384, 5000)):
        rows, queries = (random.standard_normal((each, columns), np.float32) for each in (count, asked))
        seconds, _ = best_time(lambda X=rows, Q=queries: nearwise.Index(X).query(Q, 5))
        share = count * columns * asked / seconds / peak
        print(f"{asked:,} queries in {count:,} x {columns}, build included: {seconds:.2f} s, {share:.0%}")


if __name__ == "__main__":
    main()
