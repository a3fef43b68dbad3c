"""The worst predictions, each with the training rows that led to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearwise.evaluation import Predictions, words
from nearwise.report.plots import sample
from nearwise.runtime import shortened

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


def worst_mistakes(predictions: Predictions) -> list[Mistake]:
    """The largest misses, or the rows whose true class got the least of the vote."""
    wrong = np.flatnonzero(predictions.actual != predictions.predicted)
    if not hasattr(predictions.model, "classes_"):
        wrong = wrong[
            np.argsort(-np.abs(predictions.actual - predictions.predicted)[wrong], kind="stable")[:_SHOWN]
        ]
    elif predictions.true_shares is not None:
        wrong = wrong[np.argsort(predictions.true_shares[wrong], kind="stable")[:_SHOWN]]
    else:  # held-out rows come without shares, so some are explained in order to be ranked
        wrong = wrong[sample(len(wrong), _EXAMINED)]
    explained = [(at, predictions.explain(at)) for at in wrong.tolist()]
    if hasattr(predictions.model, "classes_"):
        explained.sort(key=lambda pair: pair[1].probabilities.get(predictions.actual[pair[0]], 0))
    return [_described(predictions, at, each, _name(predictions, at)) for at, each in explained[:_SHOWN]]


def _name(predictions: Predictions, at: int) -> str:
    if predictions.row_numbers is not None:
        return f"Row {predictions.row_numbers[at]}"
    model = predictions.model
    position = int(model.held_out_.positions[at])
    if model.id_column_:
        return f"{model.id_column_} {words.value(model.training_ids_[position])}"
    return f"Row {words.row_number(model, position)}"


def _described(predictions: Predictions, at: int, explanation: Any, name: str) -> Mistake:
    model, actual = predictions.model, predictions.actual[at]
    columns = explanation.main_columns(_COLUMNS)
    neighbours = explanation.heaviest(_NEIGHBOURS)

    def cells(values: dict[str, Any]) -> list[str]:
        return [shortened(words.value(values[column]), 40) for column in columns]

    spell: Callable[[Any], str] = words.value
    detail = ""
    if explanation.probabilities is None:
        spell, detail = words.amount, f", off by {words.amount(abs(predictions.predicted[at] - actual))}"
    elif explanation.prediction == predictions.predicted[at]:
        detail = (
            f", which has {words.percent(explanation.probabilities[explanation.prediction], 0)} of the vote"
        )
    remarks = []
    if others := len(explanation.neighbours) - len(neighbours):
        rest = words.percent(1 - sum(each.share for each in neighbours), 0)
        remarks.append(f"The rest of the vote, {rest}, comes from {others:,} more.")
    if spell(explanation.prediction) != spell(predictions.predicted[at]):
        remarks.append(
            f"The finished model has learned from more rows, and says {spell(explanation.prediction)}."
        )
    return Mistake(
        name,
        spell(actual),
        spell(predictions.predicted[at]),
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
