"""Puts damaged and odd tables through the commands, under a cap on memory, and prints what gives way.

    python tests/cli/fuzz.py FIRST_SEED END_SEED

Run it in an empty folder. The file `seed` names the case at hand, should the process die.
"""

import contextlib
import datetime
import decimal
import faulthandler
import gzip
import io
import json
import os
import random
import re
import resource
import sys
import traceback
import zipfile
from pathlib import Path

import openpyxl
import polars as pl

from nearwise.cli.app import app
from nearwise.tables.io.limits import InputError

MEMORY, SECONDS = 3 << 30, 300
HEADER = ["size", "place", "day", "is_new", "kind"]
TEXTS = [
    *[
        "",
        " ",
        '"',
        '""',
        ",",
        ";",
        "\t",
        "\n",
        "\r",
        "\0",
        "\x1f",
        "\ufeff",
        "\xa0",
        "é",
        "#",
        "*",
        "^a$",
        "-",
    ],
    *[
        "NA",
        "inf",
        "1e999",
        "1e300",
        "-1e-320",
        "9" * 30,
        "9" * 5000,
        "1,234",
        "1.234,5",
        "(3)",
        "5%",
        "²",
        "٣",
    ],
    *["0000-00-00", "9999-12-31", "31/12/99", "2024-02-30", "2024-01-01T25:61", "45000", "true", "=A1"],
    *[
        "Total",
        "sep=é",
        'sep="',
        "size",
        "KIND",
        "prediction",
        "count",
        "text",
        "x" * 70_000,
        "{}",
        "[",
        "\\",
    ],
]
VALUES = [None, True, 0, -1.5, 2**63, 10**400, float("nan"), float("inf"), [], [1, "a"], {"a": {}}, "\ud800"]
TYPES = [
    *[pl.Null, pl.Boolean, pl.UInt64, pl.Int8, pl.Int128, pl.Float16, pl.Float32, pl.Binary, pl.Categorical],
    *[pl.Date, pl.Time, pl.Duration("ms"), pl.Datetime("ms"), pl.Datetime("ns", "Asia/Tokyo"), pl.String],
    *[pl.Decimal(30, 2), pl.List(pl.Int64), pl.Array(pl.Int64, 1), pl.Struct({"a": pl.Int64})],
]
CELLS = [datetime.time(1, 2), datetime.timedelta(3), datetime.datetime(1, 1, 1), decimal.Decimal(3), 1e308]


def clean_rows():
    day = datetime.date(2024, 1, 13)
    return [
        [at % 7 + 0.5, "NS"[at % 3 > 0], day + datetime.timedelta(at), at % 5 == 0, "ab"[at % 2]]
        for at in range(12)
    ]


def odd_grid(rng, oddities):
    """The clean table with a few cells, columns or rows replaced, cut or repeated."""
    grid = [list(HEADER), *clean_rows()]
    for _ in range(rng.randrange(4)):
        row, at, odd = rng.choice(grid), rng.randrange(5), rng.choice(oddities)
        match rng.randrange(6):
            case 0:
                for each in grid[1:]:
                    each[at : at + 1] = [rng.choice([odd, odd, rng.choice(oddities)])]
            case 1:
                grid[0][at : at + 1] = [odd]
            case 2:
                grid.insert(rng.choice([0, 1, len(grid)]), [odd] * rng.choice([1, 5, 6]))
            case 3:
                del grid[rng.randrange(1, 4) :]
            case _:
                row[at : at + 1] = [odd]
    return grid


def damaged(rng, content):
    content = bytearray(content)
    for _ in range(rng.randrange(1, 4)):
        at, size = rng.randrange(len(content) + 1), rng.randrange(1, 9)
        patches = [b"", rng.randbytes(size), b"\xff" * size, bytes(size), content[at : at + size] * 2]
        content[at : at + size] = rng.choice(patches[1:4] * 4 + patches)
    return bytes(content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content)


def delimited(rng):
    separator, quote = rng.choice(",,,;\t| "), rng.choice(["", '"'])
    lines = [separator.join(f"{quote}{cell}{quote}" for cell in row) for row in odd_grid(rng, TEXTS)]
    return rng.choice(["\n", "\r\n"]).join(lines).encode(rng.choice(["utf-8"] * 5 + ["utf-16"]))


def records(rng):
    names, *rows = odd_grid(rng, TEXTS + VALUES * 3)
    texts = [json.dumps(dict(zip(map(str, names), row)), default=str) for row in rows]
    return (f"[{','.join(texts)}]" if rng.random() < 0.3 else "\n".join(texts)).encode()


def parquet(rng):
    frame, file = pl.DataFrame(clean_rows(), HEADER, orient="row"), io.BytesIO()
    for _ in range(rng.randrange(3)):
        name, odd = (
            rng.choice([*HEADER, *HEADER, "extra", "", "*"]),
            rng.choice([None, 0, 2**31 - 1, -(2**62)]),
        )
        with contextlib.suppress(pl.exceptions.PolarsError):
            column = pl.Series([odd, *range(11)], dtype=pl.Int64).cast(rng.choice(TYPES), strict=False)
            frame = pl.DataFrame({**frame.to_dict(), name: column})
    frame.head(rng.choice([0, 1, *[12] * 8])).write_parquet(
        file, compression=rng.choice(["uncompressed", "zstd"])
    )
    return file.getvalue()


def workbook(rng):
    book, whole, file = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in odd_grid(rng, [text for text in TEXTS if text.isprintable()] + CELLS * 3):
        book.active.append(row)
    book.save(whole)
    # Damage to the archive is caught by its checksums, so some is done to the parts inside.
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(file, "w") as copy:
        for name in source.namelist():
            part = source.read(name) if "docProps" not in name else b""  # which hold the time
            if rng.random() < (0.4 if "sheet1" in name else 0.05) and (
                found := re.findall(rb'\w*\d(?=["<])', part)
            ):
                odd = rng.choice(
                    [b"XFD1048576", b"A0", b"ZZZZZZZZ9", b"4294967295", b"-1", b"1e308", b"A999999"]
                )
                part = rng.choice([damaged(rng, part), part.replace(rng.choice(found), odd, 1)])
            copy.writestr(zipfile.ZipInfo(name), part)
    return file.getvalue()


def make_case(seed):
    rng = random.Random(seed)
    content = rng.choice([delimited, delimited, records, parquet, workbook])(rng)
    if rng.random() < 0.1:
        content = gzip.compress(content, mtime=0)
    Path("table").write_bytes(damaged(rng, content) if rng.random() < 0.35 else content)
    model = rng.choice(["kind", "size"])
    return rng.choice(
        [
            ["fit", "table", "-t", model, "--plain", "--k", "1", "-o", "fitted"],
            ["fit", "table", "-t", "last", "--plain", "--k", "1", "-o", "fitted", "--json"],
            ["predict", model, "table"],
            ["predict", model, "table", "-o", f"out.{rng.choice(['jsonl', 'parquet', 'xlsx'])}"],
            ["evaluate", model, "table"],
            ["explain", model, "table"],
        ]
    )


def fault(arguments):
    """What is wrong with the way in which a command ends, if anything."""
    os.ftruncate(2, 0)
    try:
        app(arguments)
    except SystemExit as ending:
        said, cause = Path("stderr").read_text(errors="replace"), ending
        while cause and not isinstance(cause, ValueError | OSError | MemoryError | ImportError):
            cause = cause.__context__
        if ending.code and not is_ours(cause):
            return f"a library's own message: {said[-300:]}{traceback.format_exception(cause)[-3:-1]}"
        return f"an unclear message: {said[:300]}" if re.search("Warning|.{2000}", said) else None
    except BaseException:
        return traceback.format_exc(chain=False)[-1500:]


def is_ours(error):
    """Whether nearwise worded the error."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return isinstance(error, InputError) or ("nearwise" in place.filename and place.line.startswith("raise"))


def main(first, end):
    pl.DataFrame(clean_rows(), HEADER, orient="row").write_csv("clean.csv")
    with open(os.dup(1), "w", 1) as findings, open("stderr", "a") as said, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(said.fileno(), 2)
        for target in ("kind", "size"):
            app(["fit", "clean.csv", "-t", target, "--plain", "-o", target], standalone_mode=False)
        used = 1024 * int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1])
        resource.setrlimit(resource.RLIMIT_DATA, (used + MEMORY,) * 2)
        for seed in range(first, end):
            Path("seed").write_text(str(seed))
            faulthandler.dump_traceback_later(SECONDS, exit=True, file=findings)
            arguments = make_case(seed)
            if found := fault(arguments):
                print(f"Seed {seed}, {' '.join(arguments)}: {found}", file=findings)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
