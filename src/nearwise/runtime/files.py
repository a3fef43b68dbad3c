"""Writing a file so that readers see the old one or the new one, whole."""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

_scratch_folders: set[Path] = set()


@contextlib.contextmanager
def scratch_folder(parent: str | os.PathLike[str], mode: int = 0o777) -> Iterator[Path]:
    """Yield a new folder in `parent`, and remove it afterwards."""
    folder = Path(parent, f".{uuid.uuid4().hex[:12]}.partial")
    _scratch_folders.add(folder)
    try:
        folder.mkdir(mode)
        yield folder
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and error.filename is None:
            error.filename = os.fspath(parent)  # a failed write does not say which disk is full
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _scratch_folders.discard(folder)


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
