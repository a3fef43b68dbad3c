"""Checks of parameters, and the error that names a row."""

import numbers
from collections.abc import Callable
from typing import Any


class RowError(ValueError):
    """The message is three arguments, so that whoever passed part of a table can renumber the row."""

    def __str__(self) -> str:
        return "".join(map(str, self.args))

    def renumber(self, number: Callable[[int], Any]) -> None:
        before, row, after = self.args
        self.args = before, number(int(row)), after


def check_count(value: Any, name: str) -> None:
    if not isinstance(value, numbers.Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
