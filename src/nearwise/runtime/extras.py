"""Optional dependencies, imported when their feature is first asked for."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This feature needs {module}, from the extra nearwise[{extra}]. "
            f'In the nearwise folder, run: pip install ".[{extra}]"'
        ) from error
