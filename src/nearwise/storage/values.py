"""Python values as JSON, with arrays of numbers set aside by name.

Anything that JSON has no form for becomes an object with one key, which says what it is.
"""

import datetime
import importlib
import inspect
import math
from typing import Any

import numpy as np
from scipy import sparse

Arrays = dict[str, np.ndarray]

_LONGEST_RANGE = 1 << 20  # the one value whose size a file's own does not bound


def _public_class(name: str) -> Any:
    """One of nearwise's own saveable classes, or None."""
    package = importlib.import_module("nearwise")
    found = getattr(package, name) if name in package.__all__ else None
    return found if isinstance(found, type) and hasattr(found, "_restore") else None


def _splitter_class(name: str) -> Any:
    """One of scikit-learn's cross-validation splitters, or None."""
    found = vars(importlib.import_module("sklearn.model_selection")).get(name)
    return found if isinstance(found, type) and hasattr(found, "get_n_splits") else None


def encode(value: Any, arrays: Arrays) -> Any:
    """The JSON form of `value`. Its arrays of numbers are added to `arrays`."""

    def each(values: Any) -> list[Any]:
        return [encode(item, arrays) for item in values]

    kind = type(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return {"scalar": encode(np.asarray(value), arrays)}
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return encode(float(value) if isinstance(value, np.floating) else value.item(), arrays)
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, float):
        return {"float": str(value)}
    if isinstance(value, list):
        return each(value)
    if isinstance(value, tuple):
        return {"tuple": each(value)}
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, dict):
        return {"dict": [each(pair) for pair in value.items()]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, datetime.date):
        return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    if sparse.issparse(value):
        return {"csr": each([value.data, value.indices, value.indptr, value.shape])}
    if hasattr(value, "__array__") and not callable(value):
        return _encode_array(np.asarray(value), arrays)
    if kind is _public_class(kind.__name__):
        return {"model": [kind.__name__, encode(value._export(), arrays)]}
    if hasattr(value, "get_n_splits") and kind is _splitter_class(kind.__name__):
        settings = {**getattr(value, "cvargs", {}), **vars(value)}
        names = inspect.signature(kind).parameters
        return {"splitter": [kind.__name__, encode({name: settings[name] for name in names}, arrays)]}
    what = f"the callable {getattr(value, '__name__', value)}" if callable(value) else f"a {kind.__name__}"
    raise ValueError(
        f"Cannot save a model that holds {what}: a model file holds data and no code. "
        "Use a built-in choice by its name, or pickle the model."
    )


def _encode_array(array: np.ndarray, arrays: Arrays) -> Any:
    if array.dtype.kind in "Mm":
        return {"times": [array.dtype.str, _encode_array(array.astype(np.int64), arrays)]}
    if array.dtype.kind not in "biuf":
        kind = array.dtype.kind if array.dtype.kind in "US" else "O"
        return {"items": [kind, list(array.shape), encode(array.ravel().tolist(), arrays)]}
    name = str(len(arrays))
    arrays[name] = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
    return {"array": name}


def decode(form: Any, arrays: Arrays, device: str) -> Any:
    """The inverse of `encode`."""
    if isinstance(form, list):
        return [decode(item, arrays, device) for item in form]
    if not isinstance(form, dict):
        return form
    ((tag, content),) = form.items()
    match tag, decode(content, arrays, device):
        case "array", str(name):
            return arrays[name]
        case "float", str(text):
            return float(text)
        case "tuple", list(items):
            return tuple(items)
        case "range", [start, stop, step] if len(range(start, stop, step)) <= _LONGEST_RANGE:
            return range(start, stop, step)
        case "dict", list(pairs):
            return dict(pairs)
        case "bytes", str(digits):
            return bytes.fromhex(digits)
        case "date" | "datetime", str(text):
            return getattr(datetime, tag).fromisoformat(text)
        case "scalar", array:
            return array[()]
        case "times", [str(unit), ticks] if np.dtype(unit).kind in "Mm":
            return ticks.astype(unit)
        case "items", ["U" | "S" | "O" as kind, shape, list(items)]:
            return np.fromiter(items, object, len(items)).astype(kind).reshape(shape)
        case "csr", [values, indices, starts, shape]:
            matrix = sparse.csr_array((values, indices, starts), shape)
            matrix.check_format(full_check=True)
            return matrix
        case "model", [str(name), dict(state)] if _public_class(name):
            return _public_class(name)._restore(state | {"device": device})
        case "splitter", [str(name), dict(settings)] if _splitter_class(name):
            return _splitter_class(name)(**settings)
    raise ValueError(f"unknown value {tag!r}")
