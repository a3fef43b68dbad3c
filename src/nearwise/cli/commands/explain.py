"""nearwise explain"""

import dataclasses
from typing import Any

from nearwise.cli import files, terminal
from nearwise.cli.binding import bind, read_inputs
from nearwise.cli.errors import Problem
from nearwise.cli.options import Explain, Reading
from nearwise.cli.predictor import Predictor
from nearwise.cli.terminal import heading, say, say_table
from nearwise.report import words
from nearwise.report.words import figure, percent, value
from nearwise.runtime.text import counted, shortened

_MOST_NEIGHBOURS, _MOST_COLUMNS = 15, 4


def run(request: Explain, reading: Reading) -> None:
    with terminal.working(with_bar=False):
        predictor = Predictor.load(request.model, request.device)
        if not hasattr(predictor.model, "explain"):
            raise Problem(f"A {type(predictor.model).__name__} cannot explain its predictions.")
        with files.opened(request.table, reading, predictor.names) as table:
            binding, batches = bind(predictor, table, reading)
            count = 0
            for batch in batches:
                count += batch.cells.height
                if count >= request.row:
                    break
            else:
                raise Problem(f"There is no row {request.row}: {table.name} has {counted(count, 'row')}.")
            inputs = read_inputs(predictor, binding, batch.where(batch.rows == request.row))
        explanation = predictor.model.explain(inputs)

    if request.json:
        facts = dataclasses.asdict(explanation)
        for neighbour in facts["neighbours"]:
            neighbour["row"] = words.row_number(predictor.model, neighbour["position"])
        terminal.say_json({"row_number": request.row, **facts})
        return
    say(
        f"Row {request.row} of {table.name}: {predictor.target or 'the target'} is predicted to be "
        f"{value(explanation.prediction)}."
    )
    for note in explanation.notes:
        say(note)
    _tell_row(predictor, explanation)
    if explanation.neighbours:
        _tell_neighbours(predictor, explanation, request.all)
    _tell_vote(explanation)


def _tell_row(predictor: Predictor, explanation: Any) -> None:
    heading("1. The row, and its scaling" if predictor.is_automatic else "1. The row")
    model = predictor.model
    if not predictor.is_automatic:
        say_table([("column", "value"), *((name, value(raw)) for name, raw in explanation.row.items())])
        return
    for scale in dict.fromkeys(choice.scale for choice in model.choices_):
        say(f"  {words.SCALINGS[scale]}")
    if explanation.scaled is None:
        say(
            "  The scaled columns are then weighted or mixed. "
            "Fit with --plain to follow every figure by hand."
        )
        weights = dict(zip(predictor.inputs, model.feature_importances_))
        lines = [(name, value(raw), percent(weights[name], 0)) for name, raw in explanation.row.items()]
        say_table([("column", "value", "matters"), *lines], right=[1, 2])
        return
    scaled = {name: figure(each) for name, each in explanation.scaled.items()}
    lines = [(name, value(raw), scaled.pop(name, "")) for name, raw in explanation.row.items()]
    say_table(
        [("column", "value", "scaled"), *lines, *((name, "", each) for name, each in scaled.items())],
        right=[1, 2],
    )


def _tell_neighbours(predictor: Predictor, explanation: Any, in_full: bool) -> None:
    model, everyone = predictor.model, explanation.neighbours
    heading("2. The nearest training rows")
    for choice in getattr(model, "choices_", ()):
        say(f"  {words.choice_line(choice)}")
    neighbours = everyone if in_full else explanation.heaviest(_MOST_NEIGHBOURS)
    columns = list(explanation.row) if in_full else words.main_columns(model, explanation, _MOST_COLUMNS)
    is_adjusted = any(each.adjustment for each in everyone)
    is_scaled = bool(explanation.scaled) and model.choices_[0].scale != "none"

    def cell(neighbour: Any, name: str) -> str:
        raw = shortened(value(neighbour.values[name]), 24)
        return f"{raw} ({figure(neighbour.scaled[name])})" if is_scaled and name in neighbour.scaled else raw

    header = [
        words.id_heading(model),
        "distance",
        "share",
        predictor.target or "target",
        *["adjustment"] * is_adjusted,
    ]
    lines = [
        [
            words.row_name(model, each),
            figure(each.distance),
            percent(each.share),
            value(each.target),
            *[figure(each.adjustment)] * is_adjusted,
            *(cell(each, name) for name in columns),
            shortened(", ".join(each.far[:2]), 40),
        ]
        for each in neighbours
    ]
    say()
    say_table([[*header, *columns, "differs most in"], *lines], right=[1, 2])
    if is_scaled:
        say("  Scaled values are in brackets.")
    if len(neighbours) < len(everyone):
        rest = 1 - sum(each.share for each in neighbours)
        say(
            f"  The other {counted(len(everyone) - len(neighbours), 'row')} have {percent(rest)} of the vote."
        )
    if len(neighbours) < len(everyone) or len(columns) < len(explanation.row):
        say("  Pass --all to see every neighbour and column.")


def _tell_vote(explanation: Any) -> None:
    lines: list[tuple[str, ...]]
    if explanation.probabilities is None:
        heading("3. The average")
        is_adjusted = any(each.adjustment for each in explanation.neighbours)
        mean = sum(each.share * each.target for each in explanation.neighbours)
        lines = [("the targets, weighted by their shares", figure(mean))] * bool(explanation.neighbours)
        if is_adjusted:
            lines.append(("adjustments for how this row differs", figure(explanation.prediction - mean)))
        say_table([*lines, ("prediction", figure(explanation.prediction))], right=[1])
        return
    heading("3. The vote")
    shares = sorted(
        explanation.probabilities.items(), key=lambda pair: (pair[0] != explanation.prediction, -pair[1])
    )
    lines = [
        (
            value(label),
            percent(share),
            counted(sum(each.target == label for each in explanation.neighbours), "row")
            + "  <- the prediction" * (label == explanation.prediction),
        )
        for label, share in shares
        if share
    ]
    say_table(lines, right=[1])
