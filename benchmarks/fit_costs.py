"""Fits the planner's cost coefficients to this machine: ``python -m benchmarks.fit_costs``.

It times each step on one thread over a range of widths, and prints the least-squares line beside the one
in `search/costs.py`. Only the ratios between steps decide anything, so replace them all together, and
check the result with ``python -m benchmarks.sweep --engines``.
"""

import numpy as np
from scipy.optimize import nnls

from benchmarks.race import best_time
from nearwise.metrics.space import Points
from nearwise.search import costs
from nearwise.search.engines.flat import Flat
from nearwise.search.engines.screen.engine import Screen
from nearwise.search.engines.screen.tiles import best_layout
from nearwise.search.engines.tree.engine import Tree
from nearwise.search.kernels.collector import new_collector
from nearwise.search.planner import Settings
from nearwise.search.store import RowStore

ROWS, WIDTHS, K = 100_000, (8, 16, 32, 64, 128), 1
PANEL = 16  # float32 queries


def nanoseconds(work):
    work()  # compiles
    return 1e9 * best_time(work)[0]


def measure(columns):
    """For each coefficient: its number of columns, and the cost found."""
    values = np.random.default_rng(0).standard_normal((ROWS + 1024, columns), np.float32)
    snapshot = RowStore(values[:ROWS], Settings("euclidean", 2, None, "auto"), 1).snapshot
    formula, members = snapshot.metric.formula, np.arange(ROWS, dtype=np.int32)
    space = snapshot.metric.definition.space(
        formula, Points(snapshot.rows, snapshot.row_scales, formula.scales), 1
    )

    def searching(engine, count):
        def search():
            collector = new_collector(K, np.full(count, np.inf), K, 1.0)
            engine.search(snapshot.batch(values[ROWS:][:count], snapshot.row_scales, collector, True))

        return nanoseconds(search)

    one, many = (searching(Flat(space, members), panels * PANEL) / ROWS for panels in (1, 9))
    tree, screen, layout = Tree(space, members, 1), Screen(space, members, 1), best_layout(space.norm)
    return {
        "FLAT_ROW": (columns, one - (many - one) / 8),
        "FLAT_PANEL": (columns, (many - one) / 8),
        "BUILD_ROW": (columns, nanoseconds(lambda: Screen(space, members, 1)) / ROWS),
        "TREE_NODE": (columns * values.itemsize, searching(tree, 64) / 64 / tree.nodes_per_query),
        "SCREEN_PAIR": (
            columns / (layout.word * layout.panel),
            searching(screen, 1024) / 1024 / screen.scored_per_query,
        ),
    }


def main():
    found = [measure(columns) for columns in WIDTHS]
    for name in found[0]:
        columns, cost = np.transpose([each[name] for each in found])
        # Each width counts by its relative error, which is what misleads a choice.
        scale = np.maximum(np.abs(cost), 0.05 * np.abs(cost).max())
        (fixed, per_column), _ = nnls(np.column_stack([1 / scale, columns / scale]), cost / scale)
        now = getattr(costs, name)
        print(f"{name} = Linear({fixed:.3g}, {per_column:.3g})  # now {now.fixed:.3g}, {now.per_column:.3g}")


if __name__ == "__main__":
    main()
