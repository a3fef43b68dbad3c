"""nearwise predict"""

import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from nearwise.cli import files, terminal
from nearwise.cli.binding import Binding, bind, read_inputs
from nearwise.cli.options import Predict, Reading
from nearwise.cli.predictor import Predictor, check_coverage
from nearwise.evaluation import assess
from nearwise.runtime import counted, quoted
from nearwise.tables.io import Chunk, made_distinct, output_format, write_table


def run(request: Predict, reading: Reading) -> None:
    output = None if request.output == "-" else request.output
    form = output_format(output, "jsonl" if request.json else request.format)
    files.check_outputs([output], [request.model, request.table], may_be_stream=True)
    check_coverage(request.coverage)
    rows, unusual, is_unbounded = 0, 0, False
    all_counts: Any = None

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal rows, unusual, is_unbounded, all_counts
        for frame, counts in _predicted(request, predictor, binding, chunks):
            rows += frame.height
            if counts:
                all_counts = all_counts + counts if all_counts else counts
            if predictor.is_automatic:  # the last columns are `upper` and `unusual`
                unusual += int(frame[:, -1].sum())
                is_unbounded |= predictor.classes is None and frame[:, -2].is_infinite().any()
            progress(f"Predicted {rows:,} rows", table.fraction_read())
            yield frame
        if (name := made_distinct(["prediction"], taken=table.columns)[0]) != "prediction":
            table.notes.append(
                f"The table has a column 'prediction' already, so the new one is {quoted(name)}."
            )

    # A bar would be torn apart by rows that go to the same terminal.
    with terminal.working(with_bar=output is not None or not sys.stdout.isatty()) as progress:
        predictor = Predictor.load(request.model, request.device)
        with files.opened(request.table, reading, predictor.names) as table:
            binding, chunks = bind(predictor, table, reading)
            write_table(frames(), output, form)

    if output is not None:
        terminal.note(f"Wrote {counted(rows, 'row')} to {output}.")
    elif not rows:
        terminal.note(f"{table.name} has a header but no rows.")
    if is_unbounded:
        terminal.note("The model has too few rows to bound such intervals. Try a lower --coverage.")
    if unusual:
        terminal.note(
            f"Marked {counted(unusual, 'row')} as unusual: empty, or unlike any that the model has seen."
        )
    if all_counts:
        for sentence in predictor.drift_watch.drift(all_counts).sentences:
            terminal.note(sentence)


def _predicted(
    request: Predict, predictor: Predictor, binding: Binding, chunks: Iterator[Chunk]
) -> Iterator[tuple[pl.DataFrame, Any]]:
    work = functools.partial(
        predict_chunk, predictor, binding, coverage=request.coverage, each_class=request.probabilities
    )
    if request.scheduler is None:
        return map(work, chunks)
    from nearwise.distributed import map_at

    return map_at(request.scheduler, work, chunks)


def predict_chunk(
    predictor: Predictor, binding: Binding, chunk: Chunk, coverage: float = 0.9, each_class: bool = False
) -> tuple[pl.DataFrame, Any]:
    """The chunk's cells with the predictions after them, and its counts for the drift, if there are any.

    It keeps no state, so chunks can go to other processes.
    """
    outcome, counts = predictor.no_assessment(), None
    if not chunk.cells.is_empty():
        inputs = read_inputs(predictor, binding, chunk)
        outcome = assess(predictor.model, inputs, coverage)
        counts = predictor.drift_watch and predictor.drift_watch.count(inputs, outcome.kind)
    added: dict[str, Any] = {"prediction": outcome.prediction}
    if outcome.probabilities is not None:
        labels = pl.Series(predictor.model.classes_.tolist())
        chosen = predictor.class_codes(outcome.prediction)
        added = {
            "prediction": labels.gather(chosen),
            "probability": outcome.probabilities[np.arange(len(chosen)), chosen].round(6),
        }
        if each_class:
            added |= {
                f"probability_{label}": each.round(6) for label, each in zip(labels, outcome.probabilities.T)
            }
    if outcome.interval is not None:
        added["lower"], added["upper"] = outcome.interval.T
    if outcome.is_far is not None:
        added["unusual"] = outcome.is_far | outcome.is_empty
    names = made_distinct(list(added), taken=chunk.cells.columns)
    return chunk.cells.hstack(
        [pl.Series(name, values) for name, values in zip(names, added.values())]
    ), counts
