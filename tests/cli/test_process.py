"""The habits that only a process of its own can show."""

import contextlib
import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest

import nearwise

COMMAND = [sys.executable, "-m", "nearwise"]
PIPES = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def test_help_and_version_import_nothing_heavy():
    for arguments, expected in (["fit", "--help"], "--target"), (["--version"], nearwise.__version__):
        done = subprocess.run(
            [COMMAND[0], "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
        )
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert expected in done.stdout
        assert "typer" in imported
        assert not imported & {"numpy", "polars", "numba", "sklearn", "matplotlib", "rich"}


@posix_only
def test_standard_input_and_a_pipe_that_closes(write, birds):
    header, body = (birds / "new.csv").read_bytes().split(b"\n", 1)
    with subprocess.Popen([*COMMAND, "predict", birds / "kind.nearwise", "-"], **PIPES) as process:
        process.stdin.write(gzip.compress(header + b"\n" + body * 100))
        process.stdin.close()
        assert process.stdout.readline().endswith(b"prediction,probability,unusual\n")
        process.stdout.close()
        assert [line for line in process.stderr if b"Compiling" not in line] == []
    assert process.returncode == 141


@pytest.mark.slow
@posix_only
def test_a_terminal_gets_a_bar_and_no_escape_codes_from_cells(write, birds):
    def on_terminal(*arguments):
        ours, theirs = os.openpty()
        settings, shown = {**os.environ, "TERM": "xterm"}, b""
        with subprocess.Popen([*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=settings) as process:
            os.close(theirs)
            # Read as it runs: a terminal that nobody reads fills up, and stops the program.
            with contextlib.suppress(OSError):  # how Linux says that the other end has closed
                while more := os.read(ours, 4096):
                    shown += more
        os.close(ours)
        assert process.returncode == 0
        return shown.decode()

    table = write("wing,tail,site,seen,mass\n20,10,\x1b[2J,,1000\n")
    shown = on_terminal("predict", birds / "kind.nearwise", table)
    assert r"20,10,\x1b[2J," in shown
    assert "\x1b" not in shown
    assert "Starting" in on_terminal("predict", birds / "kind.nearwise", table, "-o", "out.csv")


@pytest.mark.slow
def test_only_a_first_run_says_that_it_is_compiling(write, tmp_path):
    command = [*COMMAND, "fit", write("x,c\n1.5,a\n2.5,b\n"), "-t", "c", "--plain", "--k", "1"]
    settings = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (subprocess.run(command, env=settings, capture_output=True, check=True) for _ in range(2))
    assert (first.stderr.count(b"Compiling"), second.stderr) == (1, b"")


@posix_only
def test_a_named_pipe_is_not_replaced_by_a_model(run, birds):
    os.mkfifo("pipe")
    assert (
        "not an ordinary file" in run("fit", birds / "train.csv", "-t", "kind", "-o", "pipe", fails=True).err
    )
    assert Path("pipe").is_fifo()


def test_standard_output_is_not_appended_to_the_input(write, birds):
    with open(write("wing\n1\n"), "ab") as table:
        command = [*COMMAND, "predict", birds / "kind.nearwise", table.name]
        done = subprocess.run(command, stdout=table, stderr=subprocess.PIPE)
    assert b"Standard output goes to an input" in done.stderr
