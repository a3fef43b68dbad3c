"""Damaged tables, and small files that stand for huge ones, get a clear error."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from nearwise.tables.io import delimited, limits, text

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")


@pytest.mark.slow
@linux_only
def test_fuzzed_tables(tmp_path):
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "0", "400"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), f"last seed: {(tmp_path / 'seed').read_text()}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("y,a,b,c,d,e\n1,2,3,4,5,6\n", "6 columns, and the limit is 5"),
        ("y,a\n1,2\n" + "," * 9 + "\n", "10 columns, and the limit is 5"),
        ("".join(json.dumps({"y": 1, key: 2}) + "\n" for key in "abcde"), "6 columns, and the limit is 5"),
        ("y,a,b\n" + "1\n" * 20, "limit is 30 cells"),
        ("y,a\n1," + "x" * 51 + "\n", "cell of over 50 characters"),
        ("y,a\n" + "x" * 1000, "line of over 300 characters"),
    ],
    ids=["header", "row", "keys", "padding", "cell", "line"],
)
def test_each_limit_is_named(run, write, monkeypatch, content, message):
    monkeypatch.setattr(limits, "MOST_COLUMNS", 5)
    monkeypatch.setattr(limits, "MOST_CELLS_AT_ONCE", 30)
    monkeypatch.setattr(delimited, "LONGEST_CELL", 50)
    monkeypatch.setattr(text, "LONGEST_LINE", 300)
    monkeypatch.setattr(text, "BLOCK_BYTES", 200)
    assert message in run("fit", write(content), "-t", "y", "--pad", fails=True).err


def endless_rows():
    Path("table").write_bytes(gzip.compress(b"a,b,y\n") + gzip.compress(b"1,2,p\n" * 1_000_000) * 1000)


def a_stray_cell():
    book = openpyxl.Workbook()
    book.active.append(["a", "y"])
    book.active["XFD1048576"] = "x"
    book.save("table")


def a_key_for_each_row():
    Path("table").write_text("".join(json.dumps({"y": 1, f"key{at}": 1}) + "\n" for at in range(80_000)))


def short_rows_under_a_wide_header():
    Path("table").write_text(",".join(["y", *(f"x{at}" for at in range(20_000))]) + "\n" + "1\n" * 600_000)


CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
from nearwise.cli import main
main()
"""


@pytest.mark.slow
@linux_only
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (endless_rows, "too large to hold"),
        (a_stray_cell, "100,000,000 cells"),
        (a_key_for_each_row, "100,000,000 cells"),
        (short_rows_under_a_wide_header, "100,000,000 cells"),
    ],
)
def test_a_small_file_for_a_huge_table_is_refused(write, make, message):
    make()
    command = [sys.executable, "-c", CAPPED, "fit", "table", "-t", "y", "--pad"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1
    assert message in done.stderr
