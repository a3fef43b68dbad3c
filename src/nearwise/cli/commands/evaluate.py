"""nearwise evaluate"""

import dataclasses
from collections.abc import Iterator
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
from nearwise.evaluation import ClassScores, NumberScores, Predictions, judge, words
from nearwise.runtime import counted, listed, quoted, replacing, shortened
from nearwise.tables import CATEGORY, NUMBER, Levels
from nearwise.tables.io import Chunk, InputError, Table, find_column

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
            predictions, total = _predict_table(predictor, binding, table, chunks, request, progress)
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
    heading("Verdict")
    verdict = judge(predictions)
    for sentence in verdict.headlines + verdict.details:
        say(f"  {sentence}")
    heading("Scores")
    say_table(words.figures(scores, request.coverage), right=[1])
    for note in words.figure_notes(scores):
        say(f"  {note}")
    if isinstance(scores, ClassScores):
        _tell_classes(scores)


def _predict_table(
    predictor: Predictor,
    binding: Binding,
    table: Table,
    chunks: Iterator[Chunk],
    request: Evaluate,
    progress: terminal.Progress,
) -> tuple[Predictions, int]:
    """The predictions for the rows that have an answer, and the number of rows with or without one."""
    total, rows = 0, []

    def parts() -> Iterator[Predictions]:
        nonlocal total
        has_answers = False
        for chunk in chunks:
            total += int((~chunk.is_empty()).sum())
            if part := _predict_chunk(predictor, binding, chunk, request.coverage):
                has_answers = True
                if request.report:
                    rows.append(part.rows)
                yield part
            progress(f"Predicted {total:,} rows", table.fraction_read())
        if not has_answers:
            raise InputError(f"{table.name} has no row with a value in {quoted(binding.target)}.")

    predictions = Predictions.joined(parts())
    return dataclasses.replace(predictions, rows=pl.concat(rows) if rows else None), total


def _predict_chunk(
    predictor: Predictor, binding: Binding, chunk: Chunk, coverage: float
) -> Predictions | None:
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
        return None
    chunk = chunk.where(has_answer)
    inputs, actual = read_inputs(predictor, binding, chunk), answers.raw()[has_answer]
    return Predictions.of(predictor.model, inputs, actual, coverage, chunk.rows)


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
        "verdict": " ".join(judge(predictions).headlines),
    }
    if isinstance(scores, NumberScores):
        return {"task": "regression", **facts, **dataclasses.asdict(scores), "stated_coverage": coverage}
    has_matrix, positive = len(scores.classes) <= _MOST_IN_JSON, scores.positive
    return {
        "task": "classification",
        **facts,
        "accuracy": scores.accuracy,
        "balanced_accuracy": scores.balanced_accuracy,
        "baseline_accuracy": scores.baseline,
        "baseline_balanced_accuracy": scores.baseline_balanced_accuracy,
        "positive": positive and positive._replace(label=str(positive.label))._asdict(),
        "threshold": getattr(predictions.model, "threshold_", None),
        "auc": scores.auc,
        "baseline_auc": 0.5,
        "average_precision": scores.average_precision,
        "baseline_average_precision": scores.baseline_average_precision,
        "lift": scores.lift,
        "ranked_rows": scores.ranked_rows,
        "log_loss": scores.log_loss,
        "baseline_log_loss": scores.baseline_log_loss,
        "zero_probability_rows": scores.zero_probability_rows,
        "calibration_error": scores.calibration_error,
        "calibration": [each._asdict() for each in scores.calibration],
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

    heading(f"Calibration of {words.calibration_subject(scores)}")
    say_table(
        [words.CALIBRATION_HEADINGS, *map(words.calibration_figures, scores.calibration)], right=range(4)
    )
