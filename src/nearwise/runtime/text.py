"""Users' text and counts, made fit for a message."""

import difflib
import re
from collections.abc import Iterable, Sequence

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_COMPARED = 100  # characters of a name: comparing takes quadratic time


def printable(text: str) -> str:
    """With control characters spelled out, so that a terminal shows them and does not obey them."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 3] + "..."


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
    by_folded = {choice[:_COMPARED].casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word[:_COMPARED].casefold(), by_folded, n=1)
    return f" Did you mean {quoted(by_folded[close[0]])}?" if close else ""
