"""What the planner expects each step to cost, in nanoseconds of one core. No answer depends on these.

``python -m benchmarks.fit_costs`` measures those that decide among the dense engines, and fits them again.
The cost of one distance is in each metric's record.
"""

from typing import NamedTuple


class Linear(NamedTuple):
    """A fixed part, and a part for each column."""

    fixed: float
    per_column: float

    def at(self, columns: float) -> float:
        return self.fixed + self.per_column * columns


SCAN_NEIGHBOUR = 60.0  # for each of the k
DISPLACEMENT = 25.0  # to put a row among the nearest so far

FLAT_SETUP = 8e5  # to make a space; it also spares a first small job the compiling of more kernels
FLAT_ROW = Linear(3.0, 0.2)  # to read a row
FLAT_PANEL = Linear(2.0, 0.36)  # to compare it with a panel of queries
FLAT_NEIGHBOUR = 200.0

BUILD_SETUP = 1.2e6  # of a tree or a screen
BUILD_ROW = Linear(70.0, 4.5)
BUILT_QUERY = 800.0  # the least that a query costs after the build, unless there are very few columns

TREE_NODE = Linear(22.0, 0.3)  # to open a node; a column counts once for each of its bytes
TREE_NEIGHBOUR = 40.0
TREE_TRIAL = 2000.0  # for each query: where screening every row takes less, no tree is tried

SCREEN_QUERY = 1000.0
SCREEN_PAIR = Linear(0.04, 1 / 2.6)  # of a row and a query; columns count in the tile's vectors
SCREEN_OTHER_NORMS = 0.9  # their speed, as a share of that of dot products
SCREEN_SURVIVOR = Linear(30.0, 0.2)
SCREEN_SETTLING = 10.0  # for each of the k, and each doubling of the rows beyond a block
PROJECTION_PRODUCT = 1 / 40  # a multiply-add, in projecting rows
PROJECTION_SETUP = 12_000  # finding the axes costs as much as projecting this many rows

SPARSE_ROW, SPARSE_POSTING, SPARSE_NEIGHBOUR = 0.4, 1.0, 1000.0
PAIRWISE_COLUMN, PAIRWISE_CALL = 2.0, 5000.0  # in SciPy; of a user's function
PRECOMPUTED_ROW, PRECOMPUTED_NEIGHBOUR = 1.0, 100.0
GPU_ROW, GPU_NEIGHBOUR = 0.01, 2000.0

APPROXIMATE_CENTRE = 0.027  # for each column, to compare a point with one centre
APPROXIMATE_CODING, APPROXIMATE_TRAINING = 20.0, 8e5  # for each column, to code a row and to learn the codes
APPROXIMATE_TABLE = Linear(1000.0, 25.0)  # to make a query's look-up table
APPROXIMATE_CODE = Linear(2.0, 0.016)  # to read one row's code
APPROXIMATE_CANDIDATE = Linear(150.0, 0.4)  # to keep and measure one candidate
APPROXIMATE_BATCH = 1e5  # of any size
