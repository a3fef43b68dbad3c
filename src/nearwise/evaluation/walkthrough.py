"""An explanation, step by step: as Python prints it, and as `nearwise explain` does."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nearwise.evaluation.blocks import Block, Grid, Heading
from nearwise.evaluation.words import choice_line, figure, percent, value
from nearwise.runtime import counted, shortened

_MOST_NEIGHBOURS, _MOST_COLUMNS = 15, 4
_SCALINGS = {
    "none": "Numbers are used as they are, with no scaling.",
    "minmax": "Min-max scaling: (value - lowest) / (highest - lowest), of the training rows.",
    "standard": "Z-scores: (value - mean) / standard deviation, of the training rows.",
    "quantile": "Quantile scaling: a value is replaced by its rank among the training rows.",
}


class Style(NamedTuple):
    """The defaults are for Python."""

    opening: str = ""  # in place of "Prediction: ..."
    id_heading: str = "id"
    row_name: Callable[[Any], str] = lambda neighbour: value(neighbour.id)
    in_full: bool = False  # every neighbour, in every column
    most_cells: int = 20  # of the row itself
    with_near: bool = True  # also the columns in which each neighbour is close
    plain_option: str = "plain=True"
    for_more: str = "`neighbours` has every row and column."


def explanation_blocks(explanation: Any, style: Style = Style()) -> Iterator[Block]:  # noqa: B008
    yield style.opening or f"Prediction: {value(explanation.prediction)}"
    yield from explanation.notes
    yield from _row(explanation, style)
    if explanation.neighbours:
        yield from _neighbours(explanation, style)
    yield from _average(explanation) if explanation.probabilities is None else _vote(explanation)


def _row(explanation: Any, style: Style) -> Iterator[Block]:
    *_, choices, importances = explanation.background
    lines = [(name, value(explanation.row[name])) for name in explanation.main_columns(style.most_cells)]
    yield Heading("1. The row, and its scaling" if choices else "1. The row")
    yield from (f"  {_SCALINGS[scale]}" for scale in dict.fromkeys(choice.scale for choice in choices))
    if not choices:
        yield Grid([("column", "value"), *lines])
    elif explanation.scaled is None:
        advice = f"Fit with {style.plain_option} to follow every figure by hand."
        yield f"  The scaled columns are then weighted or mixed. {advice}"
        yield Grid(
            [("column", "value", "matters"), *((*each, percent(importances[each[0]], 0)) for each in lines)],
            [1, 2],
        )
    else:
        scaled = {name: figure(each) for name, each in explanation.scaled.items()}
        yield Grid(
            [("column", "value", "scaled"), *((*each, scaled.get(each[0], "")) for each in lines)], [1, 2]
        )
    if len(lines) < len(explanation.row):
        yield f"  The {len(lines)} most telling of {len(explanation.row):,} columns are shown."


def _neighbours(explanation: Any, style: Style) -> Iterator[Block]:
    (target, id_column, choices, _), everyone = explanation.background, explanation.neighbours
    neighbours = everyone if style.in_full else explanation.heaviest(_MOST_NEIGHBOURS)
    columns = list(explanation.row) if style.in_full else explanation.main_columns(_MOST_COLUMNS)
    is_adjusted = any(each.adjustment for each in everyone)
    is_scaled = bool(explanation.scaled) and choices[0].scale != "none"

    def cell(neighbour: Any, name: str) -> str:
        raw = shortened(value(neighbour.values[name]), 24)
        return f"{raw} ({figure(neighbour.scaled[name])})" if is_scaled and name in neighbour.scaled else raw

    header = [
        id_column or style.id_heading,
        "distance",
        "share",
        target or "target",
        *["adjustment"] * is_adjusted,
    ]
    lines = [
        [
            style.row_name(each),
            figure(each.distance),
            percent(each.share),
            value(each.target),
            *[figure(each.adjustment)] * is_adjusted,
            *(cell(each, name) for name in columns),
            *(shortened(", ".join(names[:2]), 40) for names in [each.near] * style.with_near + [each.far]),
        ]
        for each in neighbours
    ]
    yield Heading("2. The nearest training rows")
    yield from (f"  {choice_line(choice)}" for choice in choices)
    yield ""
    yield Grid([[*header, *columns, *["closest in"] * style.with_near, "differs most in"], *lines], [1, 2])
    if is_scaled:
        yield "  Scaled values are in brackets."
    if others := len(everyone) - len(neighbours):
        rest = 1 - sum(each.share for each in neighbours)
        yield f"  The other {counted(others, 'row')} have {percent(rest)} of the vote."
    if others or len(columns) < len(explanation.row):
        yield f"  {style.for_more}"


def _average(explanation: Any) -> Iterator[Block]:
    if not isinstance(explanation.prediction, float):
        return  # there are several outputs
    mean = sum(each.share * each.target for each in explanation.neighbours)
    lines = [("the targets, weighted by their shares", figure(mean))] * bool(explanation.neighbours)
    if any(each.adjustment for each in explanation.neighbours):
        lines.append(("adjustments for how this row differs", figure(explanation.prediction - mean)))
    yield Heading("3. The average")
    yield Grid([*lines, ("prediction", figure(explanation.prediction))], [1])


def _vote(explanation: Any) -> Iterator[Block]:
    winner = explanation.prediction
    lines = [
        (
            value(label),
            percent(share),
            counted(sum(each.target == label for each in explanation.neighbours), "row")
            + "  <- the prediction" * (label == winner),
        )
        for label, share in sorted(
            explanation.probabilities.items(), key=lambda pair: (pair[0] != winner, -pair[1])
        )
        if share
    ]
    yield Heading("3. The vote")
    yield Grid(lines, [1])
