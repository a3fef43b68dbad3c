"""What a column of a raw table is, by one set of rules for the library and the commands.

The rules are plain Python, on a column's distinct values. Polars would hang in a forked process.
"""

from nearwise.tables.categories import Levels, unify
from nearwise.tables.cells import BOOLEAN, CATEGORY, DATE, NUMBER, Cells, as_python, is_null, label_of
from nearwise.tables.columns import (
    IGNORED,
    UNSEEN,
    Column,
    QueryReader,
    read_alone,
    read_training,
    unseen_values,
)
from nearwise.tables.conversion import CellError, Fault, convert, without_missing
from nearwise.tables.dates import MONTHS
from nearwise.tables.frames import Frame, as_array, has_text, index_labels, one_row, read_series
from nearwise.tables.inference import CODE, FEW_VALUES, Guess, guess_kind
from nearwise.tables.names import match_names, name_key, words_in
from nearwise.tables.spelling import LIKELY_POINT, MISSING_WORDS, SAMPLE_WORDS, SOURCE, Spelling, is_missing
