"""Reading and writing the container: a safetensors file with a version and a checksum."""

import hashlib
import json
import os
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from nearwise.runtime.files import replacing
from nearwise.storage.values import decode, encode

FORMAT, VERSION = "nearwise", 1


def _checksum(description: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def save(model: Any, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, np.ndarray] = {}
    description = json.dumps(encode(model, arrays), allow_nan=False)
    metadata = {
        "format": FORMAT,
        "version": str(VERSION),
        "model": description,
        "sha256": _checksum(description, arrays),
    }
    with replacing(path) as temporary:
        mode = temporary.stat().st_mode
        try:
            safetensors.numpy.save_file(arrays, temporary, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error
        temporary.chmod(mode)  # safetensors puts a private file of its own in its place


def load(path: str | os.PathLike[str]) -> Any:
    """Open an index or a model that `save` wrote. No code from the file is run.

    Raises ValueError if the file is not a model, is cut short or altered, or is from a newer release.
    """
    with open(path, "rb"):  # for Python's own errors about missing files and folders
        pass
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is truncated or damaged, or is not a nearwise model: {error}") from error
    description = metadata.get("model", "")
    if _checksum(description, arrays) != metadata.get("sha256"):
        raise ValueError(f"{path} was altered or damaged after it was saved: its checksum does not match.")
    try:
        model = decode(json.loads(description), arrays)
        if not hasattr(model, "save"):
            raise TypeError(f"it holds a {type(model).__name__}")
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged and does not describe a valid model: {error}") from error
    return model


def _check_version(path: str | os.PathLike[str], metadata: dict[str, str]) -> None:
    version = metadata.get("version", "")
    if metadata.get("format") != FORMAT or not version.isdecimal() or int(version) < 1:
        raise ValueError(f"{path} is not a nearwise model, or its header was altered.")
    if int(version) > VERSION:
        raise ValueError(
            f"{path} is in format version {version}, from a newer nearwise; this one reads up to "
            f"version {VERSION}. Upgrade nearwise."
        )
