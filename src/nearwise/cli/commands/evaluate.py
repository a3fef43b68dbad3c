"""nearwise evaluate"""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearwise import report
from nearwise.cli import files, terminal
from nearwise.cli.binding import Binding, bind, read_inputs
from nearwise.cli.columns import as_series, read_column
from nearwise.cli.errors import Problem
from nearwise.cli.options import Evaluate, Reading
from nearwise.cli.predictor import Predictor, check_coverage
from nearwise.cli.tables.names import find_column
from nearwise.cli.tables.table import Batch
from nearwise.cli.terminal import heading, say, say_table
from nearwise.report import words
from nearwise.report.scores import ClassScores, NumberScores, score_classes, score_numbers
from nearwise.runtime.text import counted, listed, quoted, shortened
from nearwise.tables.categories import Levels
from nearwise.tables.cells import CATEGORY, NUMBER

_MOST_SHOWN, _MOST_IN_MATRIX, _MOST_IN_JSON = 50, 15, 1000


class Tried(NamedTuple):
    """A line for each row that has an answer, and the model's inputs if the report needs them."""

    results: pl.DataFrame
    inputs: Any


def run(request: Evaluate, reading: Reading) -> None:
    files.check_outputs([request.report], [request.model, request.table])
    check_coverage(request.coverage)
    with terminal.working() as progress:
        predictor = Predictor.load(request.model, request.device)
        if request.report and not predictor.is_automatic:
            raise Problem(
                "A report needs a model from `nearwise fit`, or an AutoClassifier or AutoRegressor."
            )
        names = [*predictor.names, *filter(None, [request.target])]
        with files.opened(request.table, reading, names) as table:
            target = request.target and find_column(request.target, table.columns, table.has_header)
            binding, batches = bind(predictor, table, reading, target)
            if binding.target is None:
                named = f" named {quoted(predictor.target)}" if predictor.target else ""
                raise Problem(
                    f"{table.name} has no column of answers{named}. "
                    "Name one with --target, or use `nearwise predict` if there is none."
                )
            parts, total = [], 0
            for batch in batches:
                total += int((~batch.is_empty()).sum())
                parts += _try_batch(predictor, binding, batch, request)
                progress(f"Predicted {total:,} rows", table.fraction_read())
        if not parts:
            raise Problem(f"{table.name} has no row with a value in {quoted(binding.target)}.")
        results = pl.concat([part.results for part in parts])
        scores = _scores(predictor, results)
        warnings = _warnings(predictor, results)
        if request.report:
            progress("Drawing the report", None)
            _write_report(request, predictor, pl.concat([part.inputs for part in parts]), results, table.name)

    if request.json:
        terminal.say_json(_facts(scores, results, total, request.coverage) | {"warnings": warnings})
        return
    say(f"Scored {counted(results.height, 'row')} of {table.name} on {quoted(binding.target)}.")
    if total > results.height:
        say(f"Left out {counted(total - results.height, 'row')} with no target.")
    for warning in warnings:
        say(f"Warning: {warning}")
    heading("Scores")
    say_table(words.figures(scores, request.coverage), right=[1])
    if isinstance(scores, ClassScores):
        _tell_classes(scores)


def _try_batch(predictor: Predictor, binding: Binding, batch: Batch, request: Evaluate) -> list[Tried]:
    assert binding.target is not None
    answers = read_column(
        batch, binding.target, NUMBER if predictor.classes is None else CATEGORY, binding.spelling
    )
    if predictor.classes is not None:
        known, keep_case = Levels(predictor.labels), predictor.source.get("keep_case", False)
        answers = answers.relabelled(CATEGORY, [known.spelled(label, keep_case) for label in answers.labels])
    actual = as_series(answers, binding.target)
    batch = batch.where(actual.is_not_null())
    if batch.cells.is_empty():
        return []
    inputs = read_inputs(predictor, binding, batch)
    outcome = predictor.assess(inputs, request.coverage)
    results = {"row": batch.rows, "actual": actual.drop_nulls(), "predicted": outcome.prediction}
    if predictor.classes is not None:
        results["predicted"] = pl.Series(predictor.labels).gather(predictor.class_codes(outcome.prediction))
    if outcome.interval is not None:
        results["lower"], results["upper"] = outcome.interval.T
    if predictor.is_automatic:
        results["is_seen"] = predictor.model.is_training_row(inputs)
    return [Tried(pl.DataFrame(results), inputs if request.report else None)]


def _scores(predictor: Predictor, results: pl.DataFrame) -> ClassScores | NumberScores:
    actual, predicted = results["actual"].to_numpy(), results["predicted"].to_numpy()
    if predictor.classes is not None:
        return score_classes(actual, predicted, predictor.labels)
    return score_numbers(
        actual, predicted, results["lower", "upper"].to_numpy() if "lower" in results else None
    )


def _warnings(predictor: Predictor, results: pl.DataFrame) -> list[str]:
    warnings = []
    if predictor.classes is not None:
        strange = results["actual"].filter(~results["actual"].is_in(predictor.labels))
        names = listed([quoted(label) for label in strange.unique(maintain_order=True)])
        if len(strange) == results.height:
            raise Problem(
                f"None of the answers ({names}) is one of the model's classes: {listed(predictor.labels)}."
            )
        if len(strange):
            warnings.append(f"The model never saw {names}, and so gets {counted(len(strange), 'row')} wrong.")
    if "is_seen" in results and results["is_seen"].any():
        new = results.filter(~results["is_seen"])
        rest = _scores(predictor, new) if new.height else None
        warnings.append(words.overlap(predictor.model, results.height - new.height, results.height, rest))
    return warnings


def _write_report(
    request: Evaluate, predictor: Predictor, inputs: pl.DataFrame, results: pl.DataFrame, source: str
) -> None:
    actual = results["actual"].to_numpy()
    if predictor.classes is not None:
        known = dict(zip(predictor.labels, predictor.classes.tolist()))
        actual = np.array([known.get(label, label) for label in actual], object)
    report.write_report(
        predictor.model,
        str(request.report),
        inputs,
        actual,
        source=Path(source).name,
        coverage=request.coverage,
        row_numbers=results["row"].to_numpy(),
    )


def _facts(
    scores: ClassScores | NumberScores, results: pl.DataFrame, total: int, coverage: float
) -> dict[str, Any]:
    facts = {
        "rows": results.height,
        "dropped_rows": total - results.height,
        "training_rows": results["is_seen"].sum() if "is_seen" in results else None,
    }
    if isinstance(scores, NumberScores):
        return {"task": "regression", **facts, **dataclasses.asdict(scores), "stated_coverage": coverage}
    has_matrix = len(scores.classes) <= _MOST_IN_JSON
    return {
        "task": "classification",
        **facts,
        "accuracy": scores.accuracy,
        "balanced_accuracy": scores.balanced_accuracy,
        "baseline_accuracy": scores.baseline,
        "classes": [each._asdict() for each in scores.classes],
        "confusion_matrix": scores.confusion(_MOST_IN_JSON)[1] if has_matrix else None,
    }


def _tell_classes(scores: ClassScores) -> None:
    shown = scores.commonest(_MOST_SHOWN)
    heading("By class" + (f" (the {len(shown)} commonest)" if len(shown) < len(scores.classes) else ""))
    lines = [words.class_figures(scores.classes[at]) for at in shown]
    say_table([words.CLASS_HEADINGS, *lines], right=range(1, 5))

    labels, counts = scores.confusion(_MOST_IN_MATRIX)
    labels = [shortened(label, 18) for label in labels]
    heading("Confusion matrix (actual down, predicted across)")
    lines = [(label, *row) for label, row in zip(labels, counts.tolist())]
    say_table([("", *labels), *lines], right=range(1, len(labels) + 1))
