"""nearwise evaluate"""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearwise import report
from nearwise.cli import files, terminal
from nearwise.cli.binding import Binding, bind, read_inputs
from nearwise.cli.columns import read_column
from nearwise.cli.options import Evaluate, Reading
from nearwise.cli.predictor import Predictor, check_coverage
from nearwise.cli.terminal import heading, say, say_table
from nearwise.evaluation import ClassScores, NumberScores, Predictions, words
from nearwise.runtime import counted, listed, quoted, replacing, shortened
from nearwise.tables import CATEGORY, NUMBER, Levels
from nearwise.tables.io import Chunk, InputError, find_column

_MOST_SHOWN, _MOST_IN_MATRIX, _MOST_IN_JSON = 50, 15, 1000


def run(request: Evaluate, reading: Reading) -> None:
    files.check_outputs([request.report], [request.model, request.table])
    check_coverage(request.coverage)
    with terminal.working() as progress:
        predictor = Predictor.load(request.model, request.device)
        if request.report and not predictor.is_automatic:
            raise InputError(
                "A report needs a model from `nearwise fit`, or an AutoClassifier or AutoRegressor."
            )
        names = [*predictor.names, *filter(None, [request.target])]
        with files.opened(request.table, reading, names) as table:
            target = request.target and find_column(request.target, table.columns, table.has_header)
            binding, chunks = bind(predictor, table, reading, target)
            if binding.target is None:
                named = f" named {quoted(predictor.target)}" if predictor.target else ""
                raise InputError(
                    f"{table.name} has no column of answers{named}. "
                    "Name one with --target, or use `nearwise predict` if there is none."
                )
            parts, total = [], 0
            for chunk in chunks:
                total += int((~chunk.is_empty()).sum())
                parts += _predict_chunk(predictor, binding, chunk, request)
                progress(f"Predicted {total:,} rows", table.fraction_read())
        if not parts:
            raise InputError(f"{table.name} has no row with a value in {quoted(binding.target)}.")
        predictions = Predictions.joined(
            parts, pl.concat([part.rows for part in parts]) if request.report else None
        )
        scores, scored = predictions.scores, len(predictions.actual)
        warnings = _unknown_classes(predictor, scores) + words.overlap(predictions)
        if request.report:
            progress("Drawing the report", None)
            page = report.render_predictions(predictions, Path(table.name).name, request.coverage)
            with replacing(request.report) as temporary:
                temporary.write_text(page, "utf-8")

    if request.json:
        terminal.say_json(_facts(predictions, total, request.coverage) | {"warnings": warnings})
        return
    say(f"Scored {counted(scored, 'row')} of {table.name} on {quoted(binding.target)}.")
    if total > scored:
        say(f"Left out {counted(total - scored, 'row')} with no target.")
    for warning in warnings:
        say(f"Warning: {warning}")
    heading("Scores")
    say_table(words.figures(scores, request.coverage), right=[1])
    if isinstance(scores, ClassScores):
        _tell_classes(scores)


def _predict_chunk(
    predictor: Predictor, binding: Binding, chunk: Chunk, request: Evaluate
) -> list[Predictions]:
    """For the rows that have an answer, if there are any."""
    assert binding.target is not None
    answers = read_column(
        chunk, binding.target, NUMBER if predictor.classes is None else CATEGORY, binding.spelling
    )
    if predictor.classes is not None:
        known, keep_case = Levels(predictor.labels), predictor.source.get("keep_case", False)
        answers = answers.relabelled(CATEGORY, [known.spelled(label, keep_case) for label in answers.labels])
        classes = dict(zip(predictor.labels, predictor.classes.tolist()))
        answers = answers._replace(labels=[classes.get(label, label) for label in answers.labels])
    has_answer = ~np.isnan(answers.values)
    if not has_answer.any():
        return []
    chunk = chunk.where(has_answer)
    inputs, actual = read_inputs(predictor, binding, chunk), answers.raw()[has_answer]
    part = Predictions.of(predictor.model, inputs, actual, request.coverage, chunk.rows)
    return [part if request.report else dataclasses.replace(part, rows=None)]


def _unknown_classes(predictor: Predictor, scores: ClassScores | NumberScores) -> list[str]:
    if not isinstance(scores, ClassScores) or not (unknown := scores.classes[len(predictor.labels) :]):
        return []
    names, rows = listed([quoted(each.label) for each in unknown]), sum(each.rows for each in unknown)
    if rows == len(scores.actual):
        raise InputError(
            f"None of the answers ({names}) is one of the model's classes: {listed(predictor.labels)}."
        )
    return [f"The model never saw {names}, and so gets {counted(rows, 'row')} wrong."]


def _facts(predictions: Predictions, total: int, coverage: float) -> dict[str, Any]:
    scores, scored, is_seen = predictions.scores, len(predictions.actual), predictions.is_seen
    facts = {
        "rows": scored,
        "dropped_rows": total - scored,
        "training_rows": None if is_seen is None else is_seen.sum(),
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
        "classes": [each._replace(label=str(each.label))._asdict() for each in scores.classes],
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
