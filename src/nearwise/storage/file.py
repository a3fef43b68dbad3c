"""Reading and writing the container: a safetensors file with a version and a checksum."""

import hashlib
import json
import math
import os
import sys
from contextlib import nullcontext
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from nearwise.runtime import replacing, spooled
from nearwise.storage.values import decode, encode

FORMAT, VERSION = "nearwise", 3

_LARGEST_READ = 1 << 26  # bytes: a larger array is mapped
_TYPES = {"BOOL": "?"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}"
    for kind in "FIU"
    for size in (1, 2, 4, 8)
    if (kind, size) != ("F", 1)
}


def _checksum(description: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a `Saveable` to `path`. An old file is replaced only once the new one is complete."""
    arrays: dict[str, np.ndarray] = {}
    description = json.dumps(encode(model, arrays), allow_nan=False)
    metadata = {"format": FORMAT, "version": str(VERSION), "sha256": _checksum(description, arrays)}
    arrays["model"] = np.frombuffer(description.encode(), np.uint8)  # safetensors limits its metadata's size
    with replacing(path) as temporary:
        mode = temporary.stat().st_mode
        try:
            safetensors.numpy.save_file(arrays, temporary, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error
        temporary.chmod(mode)  # safetensors puts a private file of its own in its place


def load(path: str | os.PathLike[str], device: str = "cpu") -> Any:
    """Open an index or a model that its `save` method wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The file. An array of more than 64 MB is mapped and not read into memory, so do not write into
        the file while the model is in use. Saving over it is safe.
    device : "cpu", "cuda" or "cuda:N", default="cpu"
        Where the model will search, whichever device it was saved from.

    Returns
    -------
    Index or fitted model
        Of the class that was saved.

    Raises
    ------
    ValueError
        If the file is not a model, is cut short or altered, or is in the format of a newer release.
    OSError
        If it cannot be read.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from nearwise import Index
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rows.nearwise")
    ...     Index([[0], [5]]).save(path)
    ...     load(path).query([[4]])
    (array([[1.]]), array([[1]]))
    """
    with open(path, "rb"):  # for Python's own errors about missing files and folders
        pass
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata)
            arrays = _read_arrays(path, file)
    except (safetensors.SafetensorError, KeyError) as error:
        raise ValueError(f"{path} is truncated or damaged, or is not a nearwise model: {error}") from error
    if metadata["version"] == "1":
        description = metadata.get("model", "")
    else:
        description = arrays.pop("model", np.empty(0)).tobytes().decode(errors="replace")
    if _checksum(description, arrays) != metadata.get("sha256"):
        raise ValueError(f"{path} was altered or damaged after it was saved: its checksum does not match.")
    try:
        model = decode(json.loads(description), arrays, "cpu")
        if not hasattr(model, "save"):
            raise TypeError(f"it holds a {type(model).__name__}")
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged and does not describe a valid model: {error}") from error
    # Apart from the above, so that a missing GPU is not blamed on the file.
    return model if device == "cpu" else decode(json.loads(description), arrays, device)


def _read_arrays(path: str | os.PathLike[str], file: Any) -> dict[str, np.ndarray]:
    """safetensors has checked that the arrays lie end to end, up to the end of the file."""
    arrays, end = {}, os.path.getsize(path)
    contents = None
    for name in reversed(file.offset_keys()):
        stored = file.get_slice(name)
        shape, dtype = tuple(stored.get_shape()), np.dtype(_TYPES[stored.get_dtype()])
        size = math.prod(shape) * dtype.itemsize
        end -= size
        if size <= _LARGEST_READ:
            arrays[name] = file.get_tensor(name)
        else:
            contents = _mapped(path) if contents is None else contents
            arrays[name] = contents[end : end + size].view(dtype).reshape(shape)
    return arrays


def _mapped(path: str | os.PathLike[str]) -> np.ndarray:
    """The file's bytes. Windows cannot replace a mapped file, as `save` must, so there a copy is mapped."""
    with open(path, "rb") as file, spooled(file) if sys.platform == "win32" else nullcontext(file) as source:
        return np.memmap(source, np.uint8, "r")


def _check_version(path: str | os.PathLike[str], metadata: dict[str, str]) -> None:
    version = metadata.get("version", "")
    if metadata.get("format") != FORMAT or not version.isdecimal() or int(version) < 1:
        raise ValueError(f"{path} is not a nearwise model, or its header was altered.")
    if int(version) > VERSION:
        raise ValueError(
            f"{path} is in format version {version}, from a newer nearwise; this one reads up to "
            f"version {VERSION}. Upgrade nearwise."
        )
