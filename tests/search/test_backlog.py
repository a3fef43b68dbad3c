"""Rows that are set aside are dropped only where the screen itself would drop them."""

import numba
import numpy as np
import pytest
from hypothesis import assume, given

from nearwise import Index
from nearwise.metrics.norms import SQUARES
from nearwise.search.engines.screen import backlog
from nearwise.search.engines.screen.blocks import BLOCK, LARGEST_SCORE
from nearwise.search.engines.screen.limits import ROUNDED_QUERY, largest_key, squared_floor
from nearwise.search.engines.screen.tiles import best_layout
from support.contract import assert_engines_agree
from support.hard_data import KINDS, seeds


@numba.njit
def limit_for(layout, block, rounded, reach):
    return largest_key(layout, block, rounded, reach, 3)


@numba.njit
def floor_for(block, rounded, reach, below):
    return squared_floor(block, rounded, reach, below)


@given(seeds)
def test_a_reach_under_a_rows_floor_rules_its_key_out(random):
    """Real rounding errors are far under their bounds, so no search would show a floor that is too high."""
    layout, block, rounded = best_layout(SQUARES), np.zeros(1, BLOCK)[0], np.zeros(1, ROUNDED_QUERY)[0]
    block["per_step"], block["per_score"] = 10.0 ** random.uniform(-9, 9), 0.5 ** random.integers(3, 9)
    block["length"], rounded["length"] = random.uniform(100, 600, 2)
    block["error"], rounded["error"], block["gain"] = random.uniform(0, 12, 3) * random.integers(2)
    rounded["shrink"], rounded["code_squares"] = random.choice([1, 0.3, 0.01]), rounded["length"] ** 2
    reach = random.uniform(50, 900) / block["per_step"]
    limit = limit_for(layout, block, rounded, reach)
    assume(limit < LARGEST_SCORE)
    for below in (0, 1, 7, 300):
        floor = floor_for(block, rounded, reach, below)
        assert floor <= 0 or limit_for(layout, block, rounded, floor**0.5) < limit - below


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("room", [60, 4096], ids=["overflowing", "roomy"])
def test_a_backlog_changes_nothing(kind, room, monkeypatch):
    monkeypatch.setattr(backlog, "_PER_QUERY", room)
    monkeypatch.setattr(
        "nearwise.search.kernels.batch.LONGEST_BLOCK", 1e3
    )  # the sweep returns after every tile
    values = np.asarray(KINDS[kind](np.random.default_rng(2), (3014, 200)), float)
    assert_engines_agree(values[14:], values[:16], {"metric": "euclidean"}, 9, ["brute"])


def test_a_backlog_spares_reading(monkeypatch):
    values = np.random.default_rng(0).standard_normal((20_050, 300), np.float32)

    def rows_read():
        index = Index(values[50:], algorithm="brute", n_jobs=1)
        index.query(values[:50], 10)
        return index._store.snapshot.engines(0, 10, 1)[0].nominated_per_query

    with_backlog = rows_read()
    monkeypatch.setattr(backlog, "_PER_QUERY", 0)
    assert with_backlog < 0.7 * rows_read()
