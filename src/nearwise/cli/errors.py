"""The user's mistakes, and the words for them."""

import difflib
from collections.abc import Iterable, Sequence

from nearwise.report.words import shortened


class Problem(ValueError):
    """Something that the user can mend. It is shown as a message, with no traceback."""


def quoted(text: object) -> str:
    return f"'{shortened(str(text), 63)}'"


def first_line(error: BaseException) -> str:
    """A library's own account of a damaged file, which may go on to quote much of it."""
    return shortened(str(error).partition("\n")[0], 200)


def listed(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(shortened(str(item), 70) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A question that starts with a space, or nothing if no choice is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {quoted(by_folded[close[0]])}?" if close else ""
