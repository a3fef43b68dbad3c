"""Any data frame or array, read one column at a time into float64."""

import collections
import contextlib
import datetime
import decimal
import itertools
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
from scipy import sparse

from nearwise.runtime import did_you_mean
from nearwise.search import off_device
from nearwise.tables.cells import BOOLEAN, CATEGORY, DATE, NUMBER, TEXT, Cells, is_null, label_of
from nearwise.tables.dates import days_of
from nearwise.tables.names import match_names

MOST_COLUMNS = 100_000

_FARTHEST_YEAR = 200_000  # from 1970; not much farther, microseconds overflow
_FEW_ROWS = 10_000  # of text: Python reads them sooner than Polars gets going
_ROWS_AT_ONCE = 1 << 16  # of objects: Ctrl-C waits for each block
_WIDEST_INTEGERS = (narwhals.Int128, narwhals.UInt128)  # NumPy has no such type


class Frame:
    """A pandas, Polars or Arrow frame, a dict of columns, or an array, whose columns are x0, x1 and so on."""

    def __init__(self, data: Any) -> None:
        if sparse.issparse(data):
            raise TypeError("The automatic models do not take sparse input. Use KNeighborsClassifier.")
        frame = narwhals.from_native(data, eager_only=True, pass_through=True)
        self.data = data
        self._columns: Any  # each a narwhals series or an array
        if isinstance(frame, narwhals.DataFrame):
            names, self._columns, self.count = frame.columns, list(frame.iter_columns()), len(frame)
        elif isinstance(data, Mapping):
            names, self._columns = list(data), [_as_column(column) for column in data.values()]
            if len({column.shape for column in self._columns}) != 1 or len(self._columns[0].shape) != 1:
                raise ValueError("A dict must hold one list of values for each column, all equally long.")
            self.count = len(self._columns[0])
        else:
            array = as_array(data)
            if array.ndim != 2:
                raise ValueError(
                    f"X must be a table of rows and columns, but it is a {type(data).__name__} of shape "
                    f"{array.shape}. Reshape your data: reshape(1, -1) makes one row, reshape(-1, 1) makes "
                    "one column."
                )
            names, self._columns, self.count = None, array.T, len(array)
        self.is_named = names is not None
        self.rename([f"x{at}" for at in range(len(self._columns))] if names is None else [*map(str, names)])

    def rename(self, names: list[str]) -> None:
        """Give every column a name."""
        self.names, self._positions = names, {name: at for at, name in enumerate(names)}
        if len(self._positions) < len(names):
            twice = next(name for at, name in enumerate(names) if self._positions[name] != at)
            raise ValueError(f"The table has two columns named {twice!r}.")

    def check_size(self) -> None:
        """Refuse a table that has nothing to learn from, or too much."""
        if len(self.names) > MOST_COLUMNS:
            raise ValueError(f"The table has {len(self.names):,} columns, and may have {MOST_COLUMNS:,}.")
        if not self.count or not self.names:
            raise ValueError(
                f"The table is empty: it has {self.count} row(s) and {len(self.names)} feature(s) "
                f"(shape={self.count, len(self.names)}) while a minimum of 1 is required."
            )

    def find(self, name: Any) -> int:
        """The position of a column, given its name or its position."""
        if str(name) in self._positions:
            return self._positions[str(name)]
        if isinstance(name, numbers.Integral) and 0 <= int(name) < len(self.names):
            return int(name)
        raise ValueError(f"The table has no column {name!r}.{did_you_mean(str(name), self.names)}")

    def match(self, names: Sequence[str]) -> None:
        """Give these names to the columns that have them in another spelling."""
        if not self._positions.keys() >= set(names):
            known = {column: name for name, column in match_names(names, self.names).items()}
            self.rename([known.get(column, column) for column in self.names])

    def cells(self, position: int) -> Cells:
        """A column, as the kind that its type suggests."""
        column = self._columns[position]
        with self._reading(position):
            return _read_array(column) if isinstance(column, np.ndarray) else read_series(column)

    def ids(self, position: int) -> np.ndarray:
        """A column's values, with integers of any size kept exact."""
        column = self._columns[position]
        with self._reading(position):
            if isinstance(column, np.ndarray):
                return as_ids(column)
            is_inexact = column.dtype.is_integer() and (
                column.null_count() or column.dtype in _WIDEST_INTEGERS
            )
            as_objects = (
                is_inexact or column.dtype == narwhals.String
            )  # or each takes the room of the longest
            return as_ids(np.array(column.to_list(), object) if as_objects else column.to_numpy())

    def objects(self, position: int) -> list[Any]:
        """A column's values as they were given."""
        column = self._columns[position]
        return column.tolist() if isinstance(column, np.ndarray) else column.to_list()

    @contextlib.contextmanager
    def _reading(self, position: int) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError, ArithmeticError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"Cannot read column {self.names[position]!r} ({error}): ignore it.") from error


def index_labels(data: Any) -> np.ndarray | None:
    """The labels in a pandas frame's index, unless they are just the rows' positions."""
    if not narwhals.dependencies.is_pandas_like_dataframe(data):
        return None
    labels = data.index.to_numpy()
    return None if labels.dtype.kind == "i" and (labels == np.arange(len(labels))).all() else as_ids(labels)


def as_ids(values: np.ndarray) -> np.ndarray:
    """A copy, in a type that can be saved. Numbers that neither int64 nor float64 would hold become text."""
    if values.dtype.kind in "iu":
        return values.copy()
    if values.dtype == object and set(map(type, values)) == {str}:  # reading them would sort them
        return np.array([each or None for each in values], object)
    cells = _read_array(values)
    if cells.kind == NUMBER and values.dtype == object and (np.abs(cells.values) >= 2**53).any():
        return np.array([None if is_null(each) else label_of(each) for each in values], object)
    is_whole = cells.kind == NUMBER and (np.abs(cells.values) < 2**53).all() and not (cells.values % 1).any()
    return cells.values.astype(np.int64) if is_whole else cells.raw().copy()


def as_array(data: Any) -> np.ndarray:
    """An array that has `data`'s values, whatever their types."""
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(np.float64 if data.dtype.kind in "fiu" else object), np.nan)
    # NumPy would turn the numbers beside text into text, and give each cell the room of the longest.
    array = np.asarray(
        off_device(data), object if isinstance(data, list | tuple) and has_text(data) else None
    )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    return array


def has_text(values: Sequence[Any]) -> bool:
    """Whether there is any in a list of values, or of rows."""
    kinds = set(map(type, values))
    if any(issubclass(kind, list | tuple) for kind in kinds):
        kinds.update(type(cell) for row in values if isinstance(row, list | tuple) for cell in row)
    return any(issubclass(kind, str | bytes) for kind in kinds)


def _as_column(data: Any) -> Any:
    series = narwhals.from_native(data, series_only=True, pass_through=True)
    return series if isinstance(series, narwhals.Series) else as_array(data)


def read_series(data: Any) -> Cells:
    """A pandas, Polars or Arrow series."""
    series = narwhals.from_native(data, series_only=True)
    dtype = series.dtype
    if dtype in (narwhals.Int64, narwhals.UInt64):  # Arrow refuses a cast that rounds
        return Cells(NUMBER, np.asarray(series.to_numpy(), np.float64))
    if dtype.is_numeric() or dtype == narwhals.Boolean:
        kind = BOOLEAN if dtype == narwhals.Boolean else NUMBER
        return Cells(kind, np.asarray(series.cast(narwhals.Float64).to_numpy(), np.float64))
    if dtype == narwhals.Datetime and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (narwhals.Date, narwhals.Datetime, narwhals.Duration):
        return _read_array(series.to_numpy())
    is_declared = dtype in (narwhals.Categorical, narwhals.Enum)
    is_bulk_text = (is_declared or dtype == narwhals.String) and len(series) - series.null_count() > _FEW_ROWS
    if is_bulk_text and series.implementation.is_polars():  # three times as fast; the other libraries are not
        series = series.cast(narwhals.String)
        labels = [label for label in series.drop_nulls().unique().sort().to_list() if label]
        codes = series.fill_null("").replace_strict(
            ["", *labels], [np.nan, *map(float, range(len(labels)))], return_dtype=narwhals.Float64
        )
        cells = Cells(TEXT, codes.to_numpy(), labels)
    else:
        cells = _read_objects(series, narwhals.Series.to_list)
    return cells.as_text()._replace(kind=CATEGORY) if is_declared else cells


def _read_array(array: np.ndarray) -> Cells:
    kind = array.dtype.kind
    if kind in "biuf":
        return Cells(BOOLEAN if kind == "b" else NUMBER, np.ascontiguousarray(array, np.float64))
    if kind == "M":
        years = array[~np.isnat(array)].astype("datetime64[Y]").astype(np.int64)
        if (np.abs(years) > _FARTHEST_YEAR).any():
            raise ValueError(f"a date is over {_FARTHEST_YEAR:,} years away")
        return Cells(DATE, (array.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
    if kind == "m":
        return Cells(NUMBER, array / np.timedelta64(1, "s"))
    return _read_objects(array, np.ndarray.tolist)


def _read_objects(column: Any, listed: Callable[[Any], list[Any]] = list) -> Cells:
    """`listed` turns a slice of the column into Python's objects."""
    found: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    places = np.empty(len(column), np.int64)
    for first in range(0, len(column), _ROWS_AT_ONCE):
        some = slice(first, first + _ROWS_AT_ONCE)
        places[some] = np.fromiter(map(found.__getitem__, listed(column[some])), np.int64)
    distinct = [value for value in found if not is_null(value)]
    labels: list[str] = []
    meanings: Any
    if distinct and all(isinstance(value, bool | np.bool_) for value in distinct):
        kind, meanings = BOOLEAN, map(float, distinct)
    elif all(isinstance(value, datetime.timedelta | np.timedelta64) for value in distinct):
        kind, meanings = NUMBER, map(_seconds, distinct)
    elif all(isinstance(value, numbers.Real | decimal.Decimal) for value in distinct):
        kind, meanings = NUMBER, map(float, distinct)
    elif all(isinstance(value, datetime.date | np.datetime64) for value in distinct):
        kind, meanings = DATE, map(days_of, distinct)
    else:
        texts = [value if type(value) is str else label_of(value) for value in distinct]
        labels = sorted(dict.fromkeys(texts))
        kind, meanings = TEXT, map(dict(zip(labels, itertools.count())).__getitem__, texts)
    values = np.full(len(found), np.nan)
    values[[found[value] for value in distinct]] = np.fromiter(meanings, np.float64)
    return Cells(kind, values[places], labels)


def _seconds(span: Any) -> float:
    return span / np.timedelta64(1, "s") if isinstance(span, np.timedelta64) else span.total_seconds()


def _is_listed(value: Any) -> bool:
    return isinstance(value, list) or bool(getattr(value, "shape", ()))


def one_row(row: Any) -> Any:
    """A table of one row, from a dict, a pandas Series, a list of values or such a table."""
    if narwhals.dependencies.is_pandas_like_series(row):
        row = row.to_dict()
    if isinstance(row, Mapping):
        return {
            name: value if _is_listed(value) else np.array([value], object) for name, value in row.items()
        }
    is_table = narwhals.dependencies.is_into_dataframe(row) or as_array(row).ndim == 2
    return row if is_table else as_array(row).reshape(1, -1)
