import pickle
from pathlib import Path

import numpy as np
import pytest

import nearwise as nw
from auto.tables import homes

SAVED = Path(__file__).parent / "saved"


def test_a_saved_or_pickled_model_is_whole(model, tmp_path):
    queries, _ = homes(50, seed=1)
    queries.loc[0, "district"] = "west"
    model.metadata_["source"] = "homes.csv"
    model.save(tmp_path / "model.nw")
    for copy in (nw.load(tmp_path / "model.nw"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_equal(copy.assess(queries), model.assess(queries))
        assert copy.explain(queries[:1]) == model.explain(queries[:1])
        assert copy.summary() == model.summary()
        assert vars(copy).keys() == vars(model).keys()
        for name in vars(model):
            if not name.startswith("_"):
                np.testing.assert_equal(getattr(copy, name), getattr(model, name))


def test_a_model_owns_its_rows():
    X, y = np.arange(20.0).reshape(10, 2), np.arange(10.0)
    model = nw.AutoRegressor(1, plain=True).fit(X, y)
    X[:], y[:] = 0, 0
    assert model.predict([[18, 19]]) == 9
    assert model.training_rows([9]) == {"x0": [18], "x1": [19]}
    assert model.is_training_row([[18, 19], [19, 18]]).tolist() == [True, False]


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["routing"]["fits"][0]["spaces"][0][0].update(column=99),
        lambda state: state["routing"]["fits"][0]["spaces"][0][0].update(knots=np.zeros(999)),
        lambda state: state.update(targets=state["targets"] + 5),
        lambda state: state.update(cells=state["cells"][:9]),
    ],
)
def test_a_state_that_kernels_would_misread_is_refused(classifier, damage):
    state = classifier._export() | {"device": "cpu"}
    damage(state)
    with pytest.raises((IndexError, ValueError)):  # `load` reports either as a damaged file
        nw.AutoClassifier._restore(state)


def test_files_of_the_first_release_give_the_same_answers():
    queries = {
        "area": [75.0, 150.0],
        "district": ["south", "west"],
        "age": [None, 30],
        "lift": [True, False],
        "listed": ["2021-03-04", "2022-11-30"],
    }
    classifier, regressor = (nw.load(SAVED / f"{job}-0.1.nw") for job in ("classifier", "regressor"))
    shares = [[0.0, 0.162146, 0.837854], [0.543953, 0.0, 0.456047]]
    bounds = [[114.8318, 173.2609], [233.1113, 306.4789]]
    np.testing.assert_allclose(classifier.predict_proba(queries), shares, atol=1e-5)
    np.testing.assert_allclose(regressor.predict_interval(queries), bounds, rtol=1e-5)
    assert regressor.explain_training_row(0).neighbours[0].id in homes(60)[0].home_id.tolist()


def test_files_of_the_first_release_have_what_later_ones_do():
    classifier, regressor = (nw.load(SAVED / f"{job}-0.1.nw") for job in ("classifier", "regressor"))
    for model in (classifier, regressor):
        assert model.estimates_ == {"like": model.estimated_score_}
        assert set(model.assess(homes(60)[0]).kind) == {"like"}
    assert len(regressor.explain_mistakes()) == 5


def test_a_file_with_every_kind_of_row_gives_the_same_answers():
    found = nw.load(SAVED / "visits-v3.nearwise").assess(
        {"patient_id": ["P1", "P999", "P1", "P1"], "week": [3, 3, 9, 3], "dose": [0.1, 0.1, 0.1, 40.0]}
    )
    assert found.kind.tolist() == ["like", "new_groups", "later", "unlike"]
    bounds = [[0.51016, 1.45944], [-3.86747, 4.84452], [0.42957, 1.61725], [-74.22317, 80.77387]]
    np.testing.assert_allclose(found.interval, bounds, rtol=1e-4)
