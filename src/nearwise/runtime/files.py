"""Temporary files, and writing a file so that readers see the old one or the new one, whole."""

import contextlib
import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_scratch_folders: set[Path] = set()


@contextlib.contextmanager
def _naming_full_disk(folder: str | os.PathLike[str]) -> Iterator[None]:
    """A failed write does not say which disk is full."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and error.filename is None:
            error.filename = os.fspath(folder)
            if error.filename == tempfile.gettempdir():
                error.strerror = f"{error.strerror} (for temporary files, TMPDIR chooses another folder)"
        raise


@contextlib.contextmanager
def scratch_folder(parent: str | os.PathLike[str], mode: int = 0o777) -> Iterator[Path]:
    """Yield a new folder in `parent`, and remove it afterwards."""
    folder = Path(parent, f".{uuid.uuid4().hex[:12]}.partial")
    _scratch_folders.add(folder)
    try:
        with _naming_full_disk(parent):
            folder.mkdir(mode)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _scratch_folders.discard(folder)


@contextlib.contextmanager
def unnamed_file() -> Iterator[IO[bytes]]:
    """A temporary file, which is gone once it is closed and no longer mapped."""
    with _naming_full_disk(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        yield file


@contextlib.contextmanager
def spooled(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """A temporary copy of a stream."""
    with tempfile.TemporaryFile() as copy:
        with _naming_full_disk(tempfile.gettempdir()):
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
        yield copy


def remove_scratch_folders() -> None:
    """For a process that is about to end without unwinding its stack."""
    for folder in list(_scratch_folders):
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    # In a folder of its own, because safetensors makes another temporary file beside it.
    with scratch_folder(target.parent) as folder:
        temporary = folder / target.name
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
