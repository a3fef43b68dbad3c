"""The worst predictions, each with the training rows that led to it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from nearwise.evaluation import Explanation, Predictions, words
from nearwise.report.tables import PageTable
from nearwise.runtime import shortened

_NEIGHBOURS, _COLUMNS, _LONGEST_CELL = 5, 5, 60


class Mistake(NamedTuple):
    name: str
    actual: str
    predicted: str
    detail: str
    table: PageTable  # the row itself, and then its whole vote
    remark: str


class VoteLine(NamedTuple):
    """A part of a vote: one neighbour, several pooled, or the training rows as a whole."""

    name: str
    target: Any
    share: float
    adjustment: float = 0.0
    distance: float | None = None
    values: dict[str, Any] | None = None


def worst_mistakes(predictions: Predictions) -> list[Mistake]:
    """Worst first. The shares in each one's table add up to the figures in its heading."""
    return [_described(predictions, at, each) for at, each in predictions.explain_mistakes()]


def _name(predictions: Predictions, at: int) -> str:
    if predictions.row_numbers is not None:
        return f"Row {predictions.row_numbers[at]}"
    model = predictions.model
    position = int(model.held_out_.positions[at])
    if model.id_column_:
        return f"{model.id_column_} {words.value(model.training_ids_[position])}"
    return f"Row {words.row_number(model, position)}"


def _described(predictions: Predictions, at: int, explanation: Explanation) -> Mistake:
    model, actual, predicted = predictions.model, predictions.actual[at], explanation.prediction
    lines, columns = _vote_lines(model, explanation, actual, predicted), explanation.main_columns(_COLUMNS)
    is_adjusted = explanation.probabilities is None and any(line.adjustment for line in lines)

    def cells(values: dict[str, Any] | None) -> list[str]:
        return [_cell(values[name]) if values else "" for name in columns]

    spell: Callable[[Any], str] = words.value
    remark = ""
    if explanation.probabilities is None:
        spell, detail = words.amount, f", off by {words.amount(abs(predicted - actual))}."
        if is_adjusted:
            remark = "Each target is adjusted for how its row differs from this one. "
        remark += f"The prediction is the mean of the {'adjusted ' * is_adjusted}targets, weighted by share."
    else:
        wrong, right = (words.percent(explanation.probabilities.get(each, 0)) for each in (predicted, actual))
        detail = f". The vote gave {wrong} to {spell(predicted)} and {right} to {spell(actual)}."

    of_vote = ["adjusted"] * is_adjusted + ["share", "distance"]
    rows = [["this row", spell(actual), *[""] * len(of_vote), *cells(explanation.row)]]
    for line in lines:
        adjusted = [spell(line.target + line.adjustment)] if is_adjusted else []
        distance = "" if line.distance is None else words.figure(line.distance)
        share = words.percent(line.share)
        rows.append([line.name, spell(line.target), *adjusted, share, distance, *cells(line.values)])
    headings = [words.id_heading(model), model.target_name_ or "target", *of_vote, *columns]
    table = PageTable(headings, rows, right=range(2, 2 + len(of_vote)))
    remark = " ".join([remark, *explanation.notes]).strip()
    return Mistake(_name(predictions, at), spell(actual), spell(predicted), detail, table, remark)


def _cell(value: Any) -> str:
    if isinstance(value, float) and abs(value) < 1e4:
        value = float(f"{value:.6g}")  # enough to compare rows by, and the table stays narrow
    return shortened(words.value(value), _LONGEST_CELL)


def _vote_lines(model: Any, explanation: Explanation, actual: Any, predicted: Any) -> list[VoteLine]:
    """The heaviest neighbours one by one, then the rest pooled, and then the prior."""
    heaviest = explanation.heaviest(_NEIGHBOURS)
    lines = [
        VoteLine(
            words.row_name(model, each), each.target, each.share, each.adjustment, each.distance, each.values
        )
        for each in heaviest
    ]
    rest = [each for each in explanation.neighbours if not any(each is shown for shown in heaviest)]
    named = None if explanation.probabilities is None else (predicted, actual)
    return lines + _pooled(rest, named, "{:,} more") + _pooled(explanation.prior, named, "all training rows")


def _pooled(parts: Sequence[Any], named: tuple[Any, ...] | None, name: str) -> list[VoteLine]:
    """A line for each of the `named` classes and one for the others; or, for numbers, one line of means.

    `name` is a template for the number of parts in the line.
    """
    if named is None:
        if not (share := sum(each.share for each in parts)):
            return []
        target = sum(each.share * each.target for each in parts) / share
        adjustment = sum(each.share * getattr(each, "adjustment", 0.0) for each in parts) / share
        return [VoteLine(name.format(len(parts)), target, share, adjustment)]
    shares = defaultdict(list)
    for each in parts:
        shares[named.index(each.target) if each.target in named else len(named)].append(each.share)
    labels = (*named, "(other classes)")
    return [VoteLine(name.format(len(shares[at])), labels[at], sum(shares[at])) for at in sorted(shares)]
