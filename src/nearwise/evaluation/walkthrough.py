"""An explanation, step by step: as Python prints it, and as `nearwise explain` does."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nearwise.evaluation.blocks import Block, Grid, Heading
from nearwise.evaluation.words import choice_line, figure, percent, value
from nearwise.runtime import counted, shortened

_MOST_NEIGHBOURS, _MOST_COLUMNS = 15, 4
_LONGEST_CELL = 80  # characters
_MOST_UNVOTED = 3  # classes are listed if they have a neighbour, or are among so many of the likeliest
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
    row_name: Callable[[Any], str] = lambda neighbour: _short(neighbour.id)
    in_full: bool = False  # every neighbour, in every column
    most_cells: int = 20  # of the row itself
    with_near: bool = True  # also the columns in which each neighbour is close
    plain_option: str = "plain=True"
    for_more: str = "`neighbours` has every row and column."


def explanation_blocks(explanation: Any, style: Style = Style()) -> Iterator[Block]:  # noqa: B008
    yield style.opening or f"Prediction: {_short(explanation.prediction)}"
    yield from explanation.notes
    yield from _row(explanation, style)
    if explanation.neighbours:
        yield from _neighbours(explanation, style)
    yield from _average(explanation) if explanation.probabilities is None else _vote(explanation)


def _short(cell: Any) -> str:
    return shortened(value(cell), _LONGEST_CELL)


def _row(explanation: Any, style: Style) -> Iterator[Block]:
    *_, choices, importances = explanation.background
    lines = [(name, _short(explanation.row[name])) for name in explanation.main_columns(style.most_cells)]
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
            _short(each.target),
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
        rest = sum(each.share for each in everyone) - sum(each.share for each in neighbours)
        yield f"  The other {counted(others, 'row')} have {percent(rest)} of the vote."
    if others or len(columns) < len(explanation.row):
        yield f"  {style.for_more}"


def _average(explanation: Any) -> Iterator[Block]:
    if not isinstance(explanation.prediction, float):
        return  # there are several outputs
    mean = sum(each.share * each.target for each in explanation.neighbours)
    lines = [("the targets, weighted by their shares", figure(mean))] * bool(explanation.neighbours)
    if any(each.adjustment for each in explanation.neighbours):
        adjustment = sum(each.share * each.adjustment for each in explanation.neighbours)
        lines.append(("adjustments for how this row differs", figure(adjustment)))
    lines += [
        (
            f"the mean of all the training rows, with a share of {percent(each.share)}",
            figure(each.share * each.target),
        )
        for each in explanation.prior
    ]
    yield Heading("3. The average")
    yield Grid([*lines, ("prediction", figure(explanation.prediction))], [1])


def _vote(explanation: Any) -> Iterator[Block]:
    winner, rows = explanation.prediction, Counter(each.target for each in explanation.neighbours)
    prior = {each.target: each.share for each in explanation.prior}
    ranked = sorted(explanation.probabilities.items(), key=lambda pair: (pair[0] != winner, -pair[1]))
    shown = [
        (label, share)
        for at, (label, share) in enumerate(ranked)
        if share and (rows[label] or at < _MOST_UNVOTED)
    ]
    lines = []
    for label, share in shown:
        mark = "  <- the prediction" * (label == winner)
        if not prior:
            lines.append((_short(label), percent(share), counted(rows[label], "row") + mark))
            continue
        lines += [
            (_short(label), percent(share), mark.strip()),
            (f"  {counted(rows[label], 'row')}", percent(max(share - prior.get(label, 0), 0)), ""),
            ("  the prior", percent(prior.get(label, 0)), ""),
        ]
    if prior and (others := len(ranked) - len(shown)):
        rest = max(1 - sum(share for _, share in shown), 0)
        lines.append((f"the prior of {counted(others, 'other class')}", percent(rest), ""))
    yield Heading("3. The vote")
    yield Grid(lines, [1])
    if prior:
        yield "  The prior is the part of the vote that goes to the training rows as a whole."
