"""Files in and out, as chunks of cells. What the cells mean is left to `nearwise.tables`."""

from nearwise.tables.io.limits import InputError
from nearwise.tables.io.names import find_column, made_distinct
from nearwise.tables.io.reading import open_table
from nearwise.tables.io.table import Chunk, Hints, Table, positional_name
from nearwise.tables.io.values import narrowed
from nearwise.tables.io.writing import output_format, write_table
