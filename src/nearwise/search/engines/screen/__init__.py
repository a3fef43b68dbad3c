"""The engine behind ``algorithm="brute"``: rule rows out in 8-bit arithmetic, then measure the rest.

Rows are sorted into blocks of nearby points. Each block rounds its points to bytes around its own
centre and records the most that rounding moved any of them. A row whose rounded distance exceeds
the bound by more than that cannot be a neighbour. docs/screen.md gives the proof in full.

- `tiles`: the inner loop, for each norm and instruction set
- `codes`: rounding a point to bytes
- `survey`: the centre, box and step of each block, with outliers set apart
- `blocks`: sorting rows into blocks and rounding them
- `limits`: rounding a query for a block, and the score past which a row is out
- `sweep`: passing a batch of queries over the blocks
- `backlog`: unlikely survivors among wide rows, set aside until the bounds have settled
- `recheck`: a second screen for wide rows, in float32
- `projection`: screening wide rows on their principal axes alone
"""

from nearwise.search.engines.screen.engine import Screen

__all__ = ["Screen"]
