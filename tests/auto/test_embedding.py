"""A space that is not made of curves is searched, explained, scored and saved like any other."""

import numpy as np
import pytest

import nearwise as nw
from nearwise.auto.embedding.base import Embedding
from nearwise.auto.embedding.curves import Curves
from nearwise.auto.selection import trials


class Product(Embedding):
    """One axis: the product of two columns."""

    kind, axes = "product", 1

    def __init__(self, columns):
        self.columns = np.asarray(columns)

    def points(self, cells):
        return cells[:, self.columns].prod(axis=1, keepdims=True)

    def export(self):
        return {"columns": self.columns}

    @classmethod
    def restore(cls, state):
        return cls(state["columns"])


def test_a_new_kind_of_space_needs_three_methods(monkeypatch, tmp_path):
    monkeypatch.setattr(trials, "make_space", lambda *_: Product([0, 2]))
    X = np.random.default_rng(0).uniform(1, 2, (400, 60))  # so wide that columns are shuffled in groups
    nw.AutoRegressor(3, plain=True).fit(X, X[:, 0] * X[:, 2]).save(tmp_path / "model")
    model = nw.load(tmp_path / "model")
    assert model.estimated_score_ > 0.99
    assert np.flatnonzero(model.feature_importances_).tolist() == [0, 2]
    explanation = model.explain(np.full(60, 1.5))
    assert explanation.prediction == pytest.approx(2.25, abs=0.02)
    assert [name for name, gap in explanation.neighbours[0].gaps.items() if gap] == ["x0", "x2"]
    assert "x0" in str(explanation)


@pytest.mark.parametrize("add_lengths", [np.add, np.hypot])
def test_the_short_way_of_curves_gives_the_gaps_of_the_general_one(add_lengths):
    X = np.random.default_rng(0).normal(size=(100, 4))
    space = nw.AutoRegressor(learn="curves").fit(X, X[:, 0] ** 2)._main.blend.leader.space
    assert isinstance(space, Curves)
    general = Embedding.column_gaps(space, X[:1], X, add_lengths)
    np.testing.assert_allclose(space.column_gaps(X[:1], X, add_lengths), general, atol=1e-12)
