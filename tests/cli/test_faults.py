"""A full disk, a kill and Ctrl-C leave the old file whole."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

resource = pytest.importorskip("resource")

PIPES = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
OUTPUTS = ["out.nearwise", "out.html", "out.csv", "out.csv.gz", "out.jsonl", "out.parquet", "out.xlsx"]


def command_that_writes(output, birds):
    if output.endswith(".nearwise"):
        return ["fit", birds / "train.csv", "-t", "kind", "--plain", "-o", output]
    if output.endswith(".html"):
        return ["evaluate", birds / "kind.nearwise", birds / "new.csv", "--report", output]
    return ["predict", birds / "kind.nearwise", birds / "new.csv", "-o", output]


def files_here():
    return {path.name: path.is_file() and path.read_bytes() for path in Path().iterdir()}


@contextlib.contextmanager
def room_for(size):
    """Python ignores SIGXFSZ, so a longer write fails as it would on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_full_disk(run, birds, output):
    run(*command_that_writes(output, birds))
    before = files_here()
    with room_for(len(before[output]) * 3 // 4):
        failed = run(*command_that_writes(output, birds), fails=True)
    assert re.fullmatch("Error: .*: .*File too large.*\n", failed.err)
    assert files_here() == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_full_device(run, birds, form):
    failed = run(*command_that_writes("/dev/full", birds), "--format", form, fails=True)
    assert "No space left" in failed.err


KILLED_WHILE_WRITING = """
import resource, signal, sys
from nearwise.cli import main
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("output", OUTPUTS[:3])
def test_a_kill_in_the_middle_of_a_write(run, birds, output):
    run(*command_that_writes(output, birds))
    old = Path(output).read_bytes()
    command = [sys.executable, "-c", KILLED_WHILE_WRITING, *command_that_writes(output, birds)]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGXFSZ
    assert list(Path().glob(f".*.partial/{output}"))
    assert Path(output).read_bytes() == old


def started(*arguments):
    """As from a terminal, even if the tests were started with Ctrl-C ignored."""
    return subprocess.Popen(
        [sys.executable, *arguments], **PIPES, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )


def assert_stops(process, number):
    process.send_signal(number)
    try:
        assert process.wait(timeout=30) == 128 + number
    finally:
        process.kill()
    assert [line for line in process.stderr if b"Compiling" not in line] == []


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run(write, birds, number):
    header, body = (birds / "new.csv").read_bytes().split(b"\n", 1)
    with started(
        "-m", "nearwise", "predict", birds / "kind.nearwise", "-", "-o", write("old", "out.csv")
    ) as job:
        job.stdin.write(header + b"\n" + body * 5000)  # several blocks; it then waits for more
        while len(os.listdir()) == 1 and job.poll() is None:
            time.sleep(0.05)
        assert_stops(job, number)
    assert files_here() == {"out.csv": b"old"}


INSIDE_A_LONG_CALL = """
import hashlib
from nearwise.cli.process import stop_promptly_on_signals
from nearwise.runtime.files import replacing
stop_promptly_on_signals()
with replacing("out"):
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)  # many minutes, deaf to signals
"""


def test_ctrl_c_does_not_wait_for_a_library(write):
    write("old", "out")
    with started("-c", INSIDE_A_LONG_CALL) as job:
        job.stdout.readline()
        time.sleep(0.2)
        assert_stops(job, signal.SIGINT)
    assert files_here() == {"out": b"old"}
