"""The four commands, as a user runs them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

import nearwise
from nearwise.cli.binding import bind
from nearwise.cli.commands.predict import predict_chunk
from nearwise.cli.options import Reading
from nearwise.cli.predictor import Predictor
from nearwise.tables.io import text
from nearwise.tables.io.reading import open_table
from nearwise.tables.io.table import Hints

TWO_GROUPS = "x,y,label\n" + "".join(
    f"{x},{x % 3},{{0}}\n{x + 20},{x % 4},{{1}}\n" for x in (1, 2, 3, 5, 5, 8)
)


def column(result, name):
    return [row[name] for row in result.rows()]


def test_fit_says_what_it_did(run, write, birds):
    lines = (birds / "train.csv").read_text().splitlines()
    lines[3] = lines[3].removesuffix("wren")
    out = run("fit", write("\n".join(lines), "my birds.csv"), "--target", "Kind", "--ignore", "mass,seen").out
    model = nearwise.load("my birds.nearwise")
    for phrase in (
        "from 149 rows",
        "Dropped 1 row with no target: 3.",
        "Task: classification",
        "3 classes: finch, robin, wren",
        str(model.choices_[0]),
        f"Accuracy {model.estimated_score_:.1%}",
        f"against {model.baseline_score_:.1%}",
        "nearwise predict 'my birds.nearwise'",
    ):
        assert phrase in out
    assert [each.name for each in model.columns_ if each.left_out] == ["ring", "seen", "mass"]


def test_options_pin_choices(run, birds):
    pins = ["--k", 4, "--scale", "minmax", "--metric", "manhattan", "--weights", "distance", "--pca", 0]
    facts = run("fit", birds / "train.csv", "-t", "wing", *pins, "--id", "ring", "--json").json()
    assert (facts["task"], facts["rows"], facts["model"]) == ("regression", 150, "train.nearwise")
    for choice in facts["choices"]:
        assert [choice[key] for key in ("n_neighbors", "scale", "metric", "weights")] == pins[1:8:2]


@pytest.mark.parametrize("target", ["kind", "mass"])
def test_predict_echoes_the_input_and_agrees_with_python(run, birds, target, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 900)
    result = run("predict", birds / f"{target}.nearwise", birds / "new.csv")
    for given, written in zip(
        (birds / "new.csv").read_text().splitlines(), result.out.splitlines(), strict=True
    ):
        assert written.startswith(given + ",")
    model, frame = nearwise.load(birds / f"{target}.nearwise"), pd.read_csv(birds / "new.csv")
    found = pl.read_csv(result.out.encode())
    assert found["prediction"].to_list() == model.predict(frame).tolist()
    if target == "kind":
        assert found.columns[7:] == ["prediction", "probability", "unusual"]
        np.testing.assert_allclose(found["probability"], model.predict_proba(frame).max(axis=1), atol=1e-6)
    else:
        assert found.columns[7:] == ["prediction", "lower", "upper", "unusual"]
        np.testing.assert_array_equal(found["lower", "upper"], model.predict_interval(frame))


def test_the_saved_types_rule_even_one_row(run, write, birds):
    model = birds / "kind.nearwise"
    clean = run(
        "predict", model, write("wing,tail,site,seen,mass\n24.5,12,Café,2024-02-01,1200\n"), "--probabilities"
    )
    for content in (
        "MASS;Seen;Site;Tail;Wing;notes\n1.200;01.02.2024;CAFÉ;12,0;24,5;x\n".encode("cp1252"),
        '{"wing": "24.5", "tail": 12, "site": "café", "seen": 45323, "mass": 1200}',
    ):
        other = run("predict", model, write(content), "--probabilities")
        assert list(other.rows()[0].items())[-6:] == list(clean.rows()[0].items())[-6:]


def test_codes_are_not_taken_for_numbers_in_a_new_file(run, write):
    run("fit", write("code,label\n" + "007,a\n7,b\nX,c\nY,c\nZ,c\n" * 4), "-t", "label", "--plain", "--k", 1)
    assert column(run("predict", "table.nearwise", write("code\n007\n7\n")), "prediction") == ["a", "b"]


def test_strange_and_empty_rows_are_flagged(run, write, birds):
    rows = "wing,tail,site,seen,mass\n,,,,\n900,9,North,2024-02-01,1\n24,13,North,2024-04-01,1200\n"
    result = run("predict", birds / "kind.nearwise", write(rows))
    assert column(result, "unusual") == ["true", "true", "false"]
    assert float(result.rows()[0]["probability"]) == pytest.approx(1 / 3, abs=1e-6)
    assert "Marked 2 rows" in result.err


def test_a_header_alone_and_a_name_in_use(run, write, birds):
    result = run("predict", birds / "kind.nearwise", write("wing,tail,site,seen,mass,prediction\n"))
    assert result.out == "wing,tail,site,seen,mass,prediction,prediction_2,probability,unusual\n"


def test_tables_without_a_header_go_by_position(run, write):
    run("fit", write("a,1,1\na,1,2\na,2,1\nb,6,6\nb,7,6\nb,6,7\n"), "-t", "1", "--plain", "--k", 3)
    for content in ("5,5\n2,2\n", "b,5,5\na,2,2\n"):
        assert column(run("predict", "table.nearwise", write(content)), "prediction") == ["b", "a"]
    assert run("evaluate", "table.nearwise", "table.csv", "--json").json()["accuracy"] == 1
    assert "must have 2" in run("predict", "table.nearwise", write("1,2,3,4\n"), fails=True).err


@pytest.mark.parametrize("labels", [("+", "-"), ("<=50K", ">50K"), ("NA", "None"), ("01", "1"), ("1", "10")])
def test_labels_come_out_as_typed(run, write, labels):
    run("fit", write(TWO_GROUPS.format(*labels)), "-t", "label", "--plain")
    assert column(run("predict", "table.nearwise", "table.csv"), "prediction") == list(labels) * 6
    assert run("evaluate", "table.nearwise", "table.csv", "--json").json()["accuracy"] == 1


def test_markup_and_escape_codes_are_shown_not_obeyed(run, write):
    table = write(TWO_GROUPS.format("\x1b[2Jwipe", "[bold]b[/]").replace("y,", "\x1b]0;title\x07,"))
    for command in (
        ["fit", table, "-t", "label"],
        *([each, "table.nearwise", table] for each in ("evaluate", "explain")),
    ):
        out = run(*command, *["--plain", "--k", 9] * (command[0] == "fit")).out
        assert "\x1b" not in out
        assert r"\x1b[2Jwipe" in out
        assert "[bold]b[/]" in out
    assert "\x1b" not in run("fit", table, "-t", "nothing", fails=True).err


@pytest.mark.parametrize(
    "make",
    [
        lambda: nearwise.AutoClassifier(plain=True),
        lambda: nearwise.AutoRegressor(plain=True),
        lambda: nearwise.KNeighborsClassifier(3),
        lambda: nearwise.KNeighborsRegressor(3),
    ],
)
@pytest.mark.parametrize("has_names", [True, False])
def test_models_saved_from_python_work_with_the_commands(run, write, make, has_names):
    frame = pd.read_csv(write(TWO_GROUPS.format(0, 1)))
    X, y = frame[["x", "y"]], frame["label"]
    X, y = (X, y) if has_names else (X.to_numpy(), y.to_numpy())
    model = make().fit(X, y)
    model.save("model")
    assert (
        list(map(float, column(run("predict", "model", "table.csv"), "prediction")))
        == model.predict(X).tolist()
    )
    facts = run("evaluate", "model", "table.csv", "-t", "label", "--json").json()
    assert facts.get("accuracy", facts.get("r2")) == pytest.approx(model.score(X, y))
    assert "2. The nearest training rows" in run("explain", "model", "table.csv").out


def test_a_batch_can_be_predicted_in_another_process(birds):
    predictor = Predictor.load(str(birds / "kind.nearwise"))
    with open_table(str(birds / "new.csv"), Hints(predictor.names)) as table:
        binding, chunks = bind(predictor, table, Reading())
        job = (predictor, binding, next(chunks))
    assert predict_chunk(*pickle.loads(pickle.dumps(job)))[0].equals(predict_chunk(*job)[0])


def test_evaluate_agrees_with_scikit_learn_on_classes(run, birds):
    frame = pd.read_csv(birds / "new.csv").iloc[:52]
    frame.loc[:7, "kind"] = ["owl", "wren", "wren", "finch", "robin", "finch", "wren", "wren"]
    frame.to_csv("new.csv", index=False)
    actual, predicted = frame["kind"], nearwise.load(birds / "kind.nearwise").predict(frame)
    facts = run("evaluate", birds / "kind.nearwise", "new.csv", "--json").json()
    labels = [each["label"] for each in facts["classes"]]
    assert facts["accuracy"] == pytest.approx(metrics.accuracy_score(actual, predicted))
    assert facts["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(actual, predicted))
    assert facts["confusion_matrix"] == metrics.confusion_matrix(actual, predicted, labels=labels).tolist()
    expected = metrics.precision_recall_fscore_support(
        actual, predicted, labels=labels, average=None, zero_division=0
    )
    for key, values in zip(("precision", "recall", "f1", "rows"), expected):
        assert [each[key] or 0 for each in facts["classes"]] == pytest.approx(values)
    assert facts["warnings"] == ["The model never saw 'owl', and so gets 1 row wrong."]
    assert f"{facts['accuracy']:.1%}" in run("evaluate", birds / "kind.nearwise", "new.csv").out


def test_evaluate_agrees_with_scikit_learn_on_numbers(run, birds):
    frame, model = pd.read_csv(birds / "new.csv"), nearwise.load(birds / "mass.nearwise")
    actual, predicted, (lower, upper) = (
        frame["mass"],
        model.predict(frame),
        model.predict_interval(frame, 0.7).T,
    )
    facts = run("evaluate", birds / "mass.nearwise", birds / "new.csv", "--json", "--coverage", 0.7).json()
    oracles = (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
    assert [facts["rmse"], facts["mae"], facts["r2"]] == pytest.approx(
        [each(actual, predicted) for each in oracles]
    )
    assert facts["coverage"] == pytest.approx(actual.between(lower, upper).mean())
    assert facts["training_rows"] == 0


def test_evaluate_notices_training_rows(run, birds):
    train, new = pl.read_csv(birds / "train.csv"), pl.read_csv(birds / "new.csv")
    train.reverse().write_parquet("all")
    pl.concat([new, train.head(40)]).write_csv("some")
    assert "These are the training rows" in run("evaluate", birds / "kind.nearwise", "all").out
    honest = run("evaluate", birds / "kind.nearwise", birds / "new.csv", "--json").json()["accuracy"]
    out = run("evaluate", birds / "kind.nearwise", "some").out
    assert "40 of these 100 rows" in out
    assert f"on the other 60 is {honest:.1%}" in out


def explained(run, write, table, query, *options):
    run("fit", write(table), "-t", "last", "--plain", *options)
    return run("explain", "table.nearwise", write(query, "query.csv")).out


def neighbours(out):
    """Each neighbour's distance, share and target."""
    lines = out.split("distance  ")[-1].splitlines()
    return [
        tuple(line.split()[1:4]) for line in lines if line[:3].strip().isdigit() and line.startswith("  ")
    ]


@pytest.mark.parametrize(("query", "k", "answer"), [("5,5", 3, "B"), ("2,2", 3, "A"), ("3,3", 5, "A")])
def test_textbook_two_groups(run, write, query, k, answer):
    table = "x,y,c\n1,1,A\n1,2,A\n2,1,A\n6,6,B\n7,6,B\n6,7,B\n"
    assert f"predicted to be {answer}." in explained(
        run, write, table, f"x,y\n{query}\n", "--scale", "none", "--k", k
    )


def test_textbook_shared_fifth_place(run, write):
    table = "x,y,c\n1,3,A\n2,4,A\n3,2,A\n5,1,B\n6,3,B\n4,5,B\n2,1,A\n5,4,B\n"
    out = explained(run, write, table, "x,y\n3.5,3\n", "--scale", "none", "--k", 5)
    assert [line[:2] for line in neighbours(out)] == [
        *((distance, "20.0%") for distance in ("1.12", "1.80", "1.80", "2.06")),
        *[("2.50", "5.0%")] * 4,
    ]
    assert "predicted to be A." in out


def test_textbook_houses_with_and_without_scaling(run, write):
    table, query = (
        "area,rooms,price\n800,2,affordable\n1500,3,affordable\n2000,4,expensive\n",
        "area,rooms\n1400,4\n",
    )
    raw, scaled, all_three = (
        explained(run, write, table, query, "--scale", scale, "--k", k)
        for scale, k in (("none", 1), ("minmax", 1), ("minmax", 3))
    )
    assert neighbours(raw) == [("100.00", "100.0%", "affordable")]
    assert neighbours(scaled) == [("0.500", "100.0%", "expensive")]
    assert ["area", "1400", "0.500"] in [line.split() for line in scaled.splitlines()]
    assert [line[0] for line in neighbours(all_three)] == ["0.500", "0.507", "1.12"]


def test_explain_names_rows_as_the_table_does(run, write, birds):
    run("fit", write("x,c\n0.5,\n1.5,a\n9.5,b\n"), "-t", "c", "--plain", "--k", 1)
    assert (
        run("explain", "table.nearwise", "table.csv", "--row", 3, "--json").json()["neighbours"][0]["row"]
        == 3
    )
    out = run("explain", birds / "mass.nearwise", birds / "new.csv", "--row", 60, "--all").out
    predicted = column(run("predict", birds / "mass.nearwise", birds / "new.csv"), "prediction")[-1]
    assert out.split()[-1] == f"{float(predicted):.2f}"
    assert "R1-0" in out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit train.csv -t knid", "Did you mean 'kind'?"),
        ("fit train.csv -t kind --ignore wnig", "Did you mean 'wing'?"),
        ("fit train.csv -t kind --ignore kind", "is the target"),
        ("fit train.csv -t kind --task regression", "'finch' is not a number"),
        ("fit train.csv -t kind --k 151", "has 150 rows"),
        ("fit train.csv -t kind --metric nonsense", "nonsense"),
        ("fit train.csv -t kind -o train.csv", "will not be overwritten"),
        ("fit train.csv -t kind --report link.csv", "will not be overwritten"),
        ("fit train.csv -t kind -o a --report a", "both"),
        ("fit train.csv -t kind -o no/model", "does not exist"),
        ("fit train.csv -t kind --skip x", "--skip takes"),
        ("fit train.csv -t kind --encoding x", "no encoding"),
        ("fit absent.csv -t kind", "absent.csv: No such file"),
        ("fit . -t kind", "Is a directory"),
        ("predict train.csv model", "The model comes first"),
        ("predict link model", "not a nearwise model"),
        ("predict model train.csv -o ./train.csv", "will not be overwritten"),
        ("predict model train.csv -o model", "will not be overwritten"),
        ("predict model typo.csv", "'wing'. Did you mean 'wings'?"),
        ("predict model stray.csv -o old.csv", "row 2 (line 3), column 'tail': 'long'"),
        ("predict model train.csv --coverage 90", "between 0 and 1"),
        ("evaluate model stray.csv", "no column of answers named 'kind'"),
        ("explain model train.csv --row 151", "has 150 rows"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_no_file(run, write, birds, command, message):
    write((birds / "train.csv").read_bytes(), "train.csv")
    write((birds / "kind.nearwise").read_bytes(), "model")
    write("wings,tail,site,seen,mass\n", "typo.csv")
    write("wing,tail,site,seen,mass\n1,2,,,\n1,long,,,\n", "stray.csv")
    write("old", "old.csv")
    for name in ("link", "link.csv"):
        Path(name).symlink_to("train.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(*command.split(), fails=True)
    assert message in result.err
    assert not result.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_training_file_settles_what_one_row_cannot(run, write):
    table = "x;day;c\n1,2;13/02/2024;small\n1200;02/01/2024;large\n"
    run("fit", write(table), "-t", "c", "--plain", "--k", 1)
    row = run("explain", "table.nearwise", write("x;day\n1,234;01/02/2024\n"), "--json").json()["row"]
    assert row == {"x": 1.234, "day": "2024-02-01"}
    assert "--decimal" in run("predict", "table.nearwise", write('x,day\n"1,234",\n'), fails=True).err
