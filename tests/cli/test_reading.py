"""Files as people save them give the cells of the clean file."""

import csv
import datetime
import gzip
import io
import json

import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nearwise.tables.io import parquet, text
from nearwise.tables.io.limits import InputError
from nearwise.tables.io.names import find_column, made_distinct
from nearwise.tables.io.reading import open_table
from nearwise.tables.io.table import Hints

HEADER = ["size", "place", "kind"]
ROWS = [("1.5", "Café, Île", "a"), ("2.50", "Dock", "b"), ("007", None, "NA"), ("-4", "Señor €", "a")]


def spelled(separator=",", end="\n", rows=(HEADER, *ROWS), **options):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return file.getvalue()


CLEAN = spelled()
VARIANTS = {
    "clean": CLEAN,
    "semicolons": spelled(";"),
    "tabs": spelled("\t"),
    "bars": spelled("|"),
    "crlf": spelled(end="\r\n"),
    "cr": spelled(end="\r"),
    "doubled line ends": spelled(end="\r\r\n"),
    "all quoted": spelled(quoting=csv.QUOTE_ALL),
    "no last line end": CLEAN[:-1],
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": spelled("\t", "\r\n").encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "comments": "# made today, by hand\n" + CLEAN + "# the end\n",
    "sep line": "sep=;\n" + spelled(";"),
    "fence": f"```csv\n{CLEAN}```\n",
    "blank lines": CLEAN.replace("b\n", "b\n\n   \n") + "\n\n",
    "empty rows below": CLEAN + ",,\n,,\n",
    "dashes for units": CLEAN.replace("kind\n", "kind\n-,[-],-\n"),
    "underlined header": CLEAN.replace("kind\n", "kind\n----,-----,----\n"),
    "totals": CLEAN + "Total,,4\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "indented": "," + CLEAN.replace("\n", "\n,")[:-1],
    "stray spaces": CLEAN.replace("1.5,", " 1.5 , ").replace('",a', '" , a').replace("Dock", " Dock "),
}


def read(path, names=(), **hints):
    with open_table(path, Hints(names, **hints)) as table:
        return table.whole().cells


@pytest.mark.parametrize("names", [(), ["Kind"], HEADER], ids=["blind", "target", "all names"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_gives_the_clean_cells(write, variant, names):
    cells = read(write(VARIANTS[variant]), names)
    assert (cells.columns, cells.rows()) == (HEADER, ROWS)


CELLS = st.text('ab1 ,;"\n\té=', max_size=5).map(str.strip).filter(lambda cell: '" ' not in cell)


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(CELLS, CELLS, st.just("x")), max_size=12), st.sampled_from(",;\t"), st.integers(30, 90)
)
def test_any_cells_survive_any_cut_into_blocks(write, monkeypatch, rows, separator, size):
    monkeypatch.setattr(text, "BLOCK_BYTES", size)
    cells = read(write(spelled(separator, "\r\n", [HEADER, *rows])), HEADER, encoding="utf-8")
    assert cells.rows() == [tuple(cell or None for cell in row) for row in rows]


@pytest.mark.parametrize("lines", ['1,"a"b"\n', '1,"a\n2,"b""\n', '1,""b""\n'])
def test_a_stray_quote_far_down_is_named(write, lines):
    with pytest.raises(InputError, match=r"Line 302 .* quote"):
        read(write("a,b\n" + '1,"x"\n' * 300 + lines))


@pytest.mark.parametrize("size", range(95, 106))
def test_a_character_that_is_cut_between_blocks(write, monkeypatch, size):
    monkeypatch.setattr(text, "BLOCK_BYTES", size)
    for word in ("€", "éé€😀"):
        assert read(write("a,b\n" + "1,x\n" * 23 + f"2,{word}\n")).row(-1) == ("2", word)


def test_an_accent_far_into_a_windows_file(write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 100)
    cells = read(write(("a,b\n" + "1,x\n" * 200 + "2,Café\n").encode("cp1252")))
    assert cells.row(-1) == ("2", "Café")


@pytest.mark.parametrize(
    ("content", "names", "columns", "rows"),
    [
        ("1,2,a\n3,4,b\n", ["last"], ["column_1", "column_2", "column_3"], 2),
        ("A1  6 x \nA2 48 y\n", [], ["column_1", "column_2", "column_3"], 2),
        ("red,yes\nred,no\nblue,yes\n", [], ["column_1", "column_2"], 3),
        ("?,?,1\n3,4,5\n6,7,8\n", [], ["column_1", "column_2", "column_3"], 3),
        ("colour,sold\nred,no\nblue,yes\n", [], ["colour", "sold"], 2),
        ("0,1,2\n5,6,7\n", [], ["0", "1", "2"], 1),
        ("land,2019,2020\nPeru,1,2\n", ["land"], ["land", "2019", "2020"], 1),
        (",x,x\n0,1,2\n", [], ["column_1", "x", "x_2"], 1),
        ("full name\nAnn Lee\nBo Li\n", ["full name"], ["full name"], 2),
        ("x\n1,5\n2,5\n", ["x", "y"], ["x"], 2),
        ('a,b\n1,5" nail\n2,6" nail\n', [], ["a", "b"], 2),
        ("a,b\n1,2\n,\n3,4\n", [], ["a", "b"], 3),
        ("a,b\nTotal,2\nPart,3\nTotal,4\n", [], ["a", "b"], 3),
        ("a,b,A\n1,2,3\n", ["a"], ["a", "b", "A"], 1),
        ("a,b\nGood,2\nPoor,3\nAverage,4\n", [], ["a", "b"], 3),
        ("a,b\n", ["a"], ["a", "b"], 0),
        ("a,b\n-,-\n1,-\n2,3\n", ["a"], ["a", "b"], 3),
        ("a,b\n-,-\n+,+\n", ["a"], ["a", "b"], 2),
    ],
)
def test_layouts(write, content, names, columns, rows):
    cells = read(write(content), names)
    assert (cells.columns, cells.height) == (columns, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("[]", "is empty"),
        ("a,^b$\n1,2\n", "Rename"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 .* 2 cells.*--pad.*--skip 3"),
        ('a,b,c\n1,"x,y",3\n4,5\n6,7,8\n', "Line 3 .* 2 cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 .* 3 cells"),
        ('a,b\n1,"open\n3,4\n', "Line 2 .* never closed"),
        ('a,b\n1,"open\n3,4\n5,"shut"\n', "Line 2 .* quote"),
        ("a,b,a\n1,2,3\n", "more than one column 'a'"),
        ("x,2,3\n4,5,6\n7,8,9\n", "--header"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b"PAR1\x15 and no more", "damaged"),
        (bytes(range(256)) * 9, "not a table"),
        ('{"a": 1}\n{"a": \n', "Line 2 .* not valid JSON"),
        ('{"a": 1}\n[1]\n', "Record 2 .* not a JSON object"),
    ],
)
def test_what_cannot_be_read_is_named(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content), ["a"])


def test_options_settle_a_doubt(write):
    path = write("x,2,3\nmm,g,s\n4,5,6\n7,8\n")
    assert read(path, header=True, skip=frozenset({2}), pad=True).rows() == [
        ("4", "5", "6"),
        ("7", "8", None),
    ]
    assert read(write("a,b\n東京,1\n".encode("shift_jis")), encoding="shift_jis").row(0) == ("東京", "1")


def test_a_workbook_with_notes_a_title_and_mixed_cells(write):
    book = openpyxl.Workbook()
    book.active.append(["See the next sheet"])
    sheet, day = book.create_sheet("data"), datetime.date(2024, 1, 31)
    for row in (
        ["Survey"],
        [],
        [None, "tiny", "mixed", "day"],
        [None, 1e-12, 1.234, day],
        [],
        [None, 2, "1,5", day],
    ):
        sheet.append(row)
    book.save("book.xlsx")
    assert read("book.xlsx", ["tiny"]).rows() == [(1e-12, "1.2340", day), (2.0, "1,5", day)]
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read("book.xlsx", sheet="date")


def test_lines_of_a_sheet_count_from_its_top(write):
    book = openpyxl.Workbook()
    for cell, value in {"C5": "a", "C6": 1, "C7": 2}.items():
        book.active[cell] = value
    book.save("book.xlsx")
    assert read("book.xlsx", skip=frozenset({6})).rows() == [(2,)]


def test_json_lines_and_arrays(write):
    records = [{"a": 1, "b": "x"}, {"b": "007", "a": 2.5, "c": [1]}, {"a": None}]
    for content in ("\n".join(map(json.dumps, records)), json.dumps(records, indent=1)):
        assert read(write(content)).rows() == [(1.0, "x", None), (2.5, "007", "[1]"), (None, None, None)]


def test_parquet_in_batches_and_gzipped(write, monkeypatch):
    monkeypatch.setattr(parquet, "CHUNK_CELLS", 10)
    frame = pl.DataFrame({"a": range(23), "b": ["x"] * 23})
    frame.write_parquet(file := io.BytesIO())
    assert read(write(file.getvalue(), "[odd] name.pq")).equals(frame)
    assert read(write(gzip.compress(file.getvalue()))).equals(frame)


def test_one_large_row_group_is_not_decoded_again_for_each_batch(write, monkeypatch):
    monkeypatch.setattr(parquet, "CHUNK_CELLS", 100)
    frame, slices, cut = pl.DataFrame({"a": range(10_000)}), [], pl.LazyFrame.slice
    frame.write_parquet("table", row_group_size=10_000)
    monkeypatch.setattr(pl.LazyFrame, "slice", lambda *arguments: slices.append(1) or cut(*arguments))
    with open_table("table", Hints()) as table:
        chunks = [chunk.cells for chunk in table.chunks]
    assert len(slices) == 2
    assert len(chunks) == 100
    assert pl.concat(chunks).equals(frame)


def test_a_date_that_stands_for_infinity_is_named(write):
    pl.DataFrame({"a": pl.Series([0, 2**31 - 1]).cast(pl.Date)}).write_parquet("table")
    with pytest.raises(InputError, match=r"row 2 .* 'a' has a time beyond"):
        read("table")


def test_finding_columns():
    columns = ["Body Mass (g)", "2", "x", "X"]
    found = [find_column(name, columns) for name in ("body_mass_g", "2", "3", "X", "last", "first")]
    assert found == ["Body Mass (g)", "2", "x", "X", "X", "Body Mass (g)"]
    with pytest.raises(InputError, match="Did you mean 'Body Mass"):
        find_column("body mas", columns)
    assert made_distinct(["a", "a", "a_2", "b"], taken=["b"]) == ["a", "a_3", "a_2", "b_2"]
