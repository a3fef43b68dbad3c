"""A table read for a saved model: the model's column types rule, whatever the file looks like."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nearwise.cli.columns import as_series, as_text, read_column, settle_spelling
from nearwise.cli.files import stated_spelling
from nearwise.cli.options import Reading
from nearwise.cli.predictor import Predictor
from nearwise.evaluation import rows_at_once
from nearwise.metrics import definition_of
from nearwise.runtime import counted, did_you_mean, listed, quoted
from nearwise.tables import CATEGORY, NUMBER, Spelling, match_names
from nearwise.tables.io import Chunk, InputError, Table


@dataclass(frozen=True)
class Binding:
    """How one table meets a model. It is settled from the first rows, so that chunks are independent."""

    columns: Mapping[str, str]  # the table's column for each of the model's
    target: str | None
    spelling: Spelling


def bind(
    predictor: Predictor, table: Table, reading: Reading, target: str | None = None
) -> tuple[Binding, Iterator[Chunk]]:
    """The binding, and the table's chunks. `target` is a column of answers that will be read too."""
    first, stated = next(table.chunks), stated_spelling(reading)
    columns = _match(predictor, table, by_position=reading.header is False)
    target = target or columns.get(predictor.target or "")
    kinds = {columns[name]: kind for name, kind in predictor.kinds.items()}
    if target and predictor.classes is None:
        kinds[target] = NUMBER
    spelling = settle_spelling(stated, first.cells, kinds, predictor.source, table.separator)
    size = rows_at_once(predictor.model)
    pieces = (piece for chunk in itertools.chain([first], table.chunks) for piece in chunk.pieces(size))
    return Binding(columns, target, spelling), pieces


def _match(predictor: Predictor, table: Table, by_position: bool) -> dict[str, str]:
    matches = match_names(predictor.names, table.columns) if table.has_header else {}
    absent = [name for name in predictor.kinds if name not in matches]
    if not absent:
        return matches
    if predictor.is_positional or by_position:
        with_target = predictor.source.get("columns") or [*predictor.inputs, predictor.target or ""]
        for names in (predictor.inputs, with_target):
            if len(names) == len(table.columns):
                return dict(zip(names, table.columns))
        raise InputError(
            f"Columns are matched by position here, so {table.name} must have {len(predictor.inputs)} of "
            f"them, or {len(with_target)} with the target. It has {len(table.columns)}."
        )
    if not table.has_header:
        raise InputError(
            f"{table.name} seems to have no header, and the model needs {listed(absent)}. Add a header, "
            "or pass --no-header if its columns are in the order of the training table."
        )
    spare = [column for column in table.columns if column not in matches.values()]
    raise InputError(
        f"{table.name} lacks {counted(len(absent), 'column')} that the model needs: "
        f"{listed([quoted(name) for name in absent])}.{did_you_mean(absent[0], spare)} "
        f"It has {listed(table.columns, 20)}."
    )


def read_inputs(predictor: Predictor, binding: Binding, chunk: Chunk) -> Any:
    """The chunk's rows in the form that the model takes."""
    columns = []
    for name, kind in predictor.kinds.items():
        column = binding.columns[name]
        if kind == CATEGORY and not binding.spelling.missing:  # the model matches the text to its levels
            values = as_text(chunk.cells.get_column(column))
        else:
            values = as_series(read_column(chunk, column, kind, binding.spelling), name)
        if (
            not predictor.is_automatic
            and values.has_nulls()
            and not definition_of(predictor.model.metric).allows_nan
        ):
            raise InputError(
                f"In {chunk.place(values.is_null().arg_true()[0])}, column {quoted(column)} has no value, "
                f"which a {type(predictor.model).__name__} cannot do without. "
                "A model from `nearwise fit` can."
            )
        columns.append(values.alias(name))
    for name in predictor.keys:
        if name in binding.columns and name not in predictor.kinds:
            columns.append(as_text(chunk.cells.get_column(binding.columns[name])).alias(name))
    frame = pl.DataFrame(columns)
    if hasattr(predictor.model, "feature_names_in_"):
        return frame
    # A model that was fitted to an array goes by position, so even the columns that it left out need a place.
    frame = frame.select(
        pl.col(name) if name in frame else pl.lit(np.nan).alias(name) for name in predictor.inputs
    )
    return frame if predictor.is_automatic else frame.to_numpy()
