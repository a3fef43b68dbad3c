"""The worst predictions, each with the training rows that led to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearwise.report import words
from nearwise.report.plots import sample
from nearwise.report.trial import Trial
from nearwise.runtime.text import shortened

_SHOWN, _EXAMINED, _NEIGHBOURS, _COLUMNS = 5, 40, 5, 5


class Mistake(NamedTuple):
    name: str
    actual: str
    predicted: str
    detail: str
    headings: list[str]
    row: list[str]
    neighbours: list[list[str]]
    remark: str


def worst_mistakes(trial: Trial, row_numbers: Any = None) -> list[Mistake]:
    """The largest misses, or the rows whose true class got the least of the vote."""
    wrong = np.flatnonzero(trial.actual != trial.predicted)
    if not hasattr(trial.model, "classes_"):
        wrong = wrong[np.argsort(-np.abs(trial.actual - trial.predicted)[wrong], kind="stable")[:_SHOWN]]
    elif trial.true_shares is not None:
        wrong = wrong[np.argsort(trial.true_shares[wrong], kind="stable")[:_SHOWN]]
    else:  # held-out rows come without shares, so some are explained in order to be ranked
        wrong = wrong[sample(len(wrong), _EXAMINED)]
    explained = [(at, trial.explain(at)) for at in wrong.tolist()]
    if hasattr(trial.model, "classes_"):
        explained.sort(key=lambda pair: pair[1].probabilities.get(trial.actual[pair[0]], 0))
    return [_described(trial, at, each, _name(trial, at, row_numbers)) for at, each in explained[:_SHOWN]]


def _name(trial: Trial, at: int, row_numbers: Any) -> str:
    if trial.rows is not None:
        return f"Row {at + 1 if row_numbers is None else row_numbers[at]}"
    model = trial.model
    position = int(model.held_out_.positions[at])
    if model.id_column_:
        return f"{model.id_column_} {words.value(model.training_ids_[position])}"
    return f"Row {words.row_number(model, position)}"


def _described(trial: Trial, at: int, explanation: Any, name: str) -> Mistake:
    model, actual = trial.model, trial.actual[at]
    columns = words.main_columns(model, explanation, _COLUMNS)
    neighbours = explanation.heaviest(_NEIGHBOURS)

    def cells(values: dict[str, Any]) -> list[str]:
        return [shortened(words.value(values[column]), 40) for column in columns]

    spell: Callable[[Any], str] = words.value
    detail = ""
    if explanation.probabilities is None:
        spell, detail = words.amount, f", off by {words.amount(abs(trial.predicted[at] - actual))}"
    elif explanation.prediction == trial.predicted[at]:
        detail = (
            f", which has {words.percent(explanation.probabilities[explanation.prediction], 0)} of the vote"
        )
    remarks = []
    if others := len(explanation.neighbours) - len(neighbours):
        rest = words.percent(1 - sum(each.share for each in neighbours), 0)
        remarks.append(f"The rest of the vote, {rest}, comes from {others:,} more.")
    if spell(explanation.prediction) != spell(trial.predicted[at]):
        remarks.append(
            f"The finished model has learned from more rows, and says {spell(explanation.prediction)}."
        )
    return Mistake(
        name,
        spell(actual),
        spell(trial.predicted[at]),
        detail,
        [words.id_heading(model), model.target_name_ or "target", "distance", "share", *columns],
        ["this row", words.value(actual), "", "", *cells(explanation.row)],
        [
            [
                words.row_name(model, each),
                words.value(each.target),
                words.figure(each.distance),
                words.percent(each.share),
                *cells(each.values),
            ]
            for each in neighbours
        ],
        " ".join(remarks),
    )
