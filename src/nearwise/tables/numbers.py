"""Numbers as people write them: 1,234.5, 1.234,5, (12), 12%, $3, 1:30:00."""

import re
import unicodedata
from math import nan

_PLAIN = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_LETTER = re.compile(r"[a-df-z]", re.IGNORECASE)  # any but an exponent's
_CURRENCY = re.compile(r"^([-+(]?)\s*[$€£¥₹]\s*|\s*[$€£¥₹]$")
_NEGATIVE = re.compile(r"\((.*)\)|(.*\d)-")
_CLOCK = re.compile(r"(?:(-?\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([AP]M)?", re.IGNORECASE)
_LONGEST = 100  # characters, of any but a plain number


class _Convention:
    """A decimal mark, and the mark between thousands that goes with it."""

    def __init__(self, decimal: str, thousands: str) -> None:
        self._decimal, self._thousands = decimal, thousands
        between = rf"[{thousands} '\u2019]"
        self._between = re.compile(between)
        self._grouped = re.compile(
            rf"[-+]?[1-9]\d{{0,2}}({between}\d{{2,3}})*{between}\d{{3}}([{decimal}]\d*)?"
        )

    def read(self, text: str) -> float:
        bare = self._between.sub("", text) if self._grouped.fullmatch(text) else text
        plain = bare.replace(self._decimal, ".")
        return float(plain) if self._thousands not in bare and _PLAIN.fullmatch(plain) else nan


_POINT, _COMMA = _Convention(".", ","), _Convention(",", ".")


def parse_number(text: str) -> tuple[float, float]:
    """The value with a decimal point, and with a decimal comma. NaN where the text is no number."""
    text = text.strip()
    if _PLAIN.fullmatch(text):
        return float(text), _COMMA.read(text)
    if len(text) > _LONGEST:
        return nan, nan
    text = unicodedata.normalize("NFKC", text)
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds, half = clock.groups()
        return (int(days or 0) * 86_400 + seconds_of(hours, minutes, seconds, half),) * 2
    if _LETTER.search(text):
        return nan, nan
    text = _CURRENCY.sub(r"\1", text.replace("\u2212", "-").replace("\u2013", "-"), count=1)
    if negative := _NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    text, unit = text.removesuffix("%").rstrip(), 100 if text.endswith("%") else 1
    return _POINT.read(text) / unit, _COMMA.read(text) / unit


def seconds_of(hours: str | None, minutes: str | None, seconds: str | None, half: str | None = None) -> float:
    """A duration, or a time of day with `half` AM or PM, in seconds."""
    whole = int(hours or 0) % 12 + 12 * (half.upper() == "PM") if half else int(hours or 0)
    return (whole * 60 + int(minutes or 0)) * 60 + float(seconds or 0)
