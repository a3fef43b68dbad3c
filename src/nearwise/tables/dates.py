"""Dates as people write them, with or without a time of day, as days since 1970 in UTC."""

import contextlib
import datetime
import functools
import re
import unicodedata
from math import nan
from typing import Any

import numpy as np

from nearwise.tables.cells import MICROSECONDS_A_DAY
from nearwise.tables.numbers import parse_number, seconds_of

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_PARTS = re.compile(
    r"(.*?\d)(?:(?:T|,? +)([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([AP]M)?"
    r" ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)
_NAMES = "january february march april may june july august september october november december"
MONTHS = {spelling: at for at, name in enumerate(_NAMES.split(), 1) for spelling in (name, name[:3])}
_EPOCH, _MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
_SERIAL_DAYS = (10_000, 80_000)  # 1927 to 2119: outside that a number is unlikely to mean a day
_SERIAL_1970 = 25_569
_LONGEST = 100  # characters


def days_of(moment: Any) -> float:
    """One of Python's, pandas' or NumPy's dates or moments."""
    if getattr(moment, "tzinfo", None):
        moment = moment.astimezone(datetime.UTC).replace(tzinfo=None)
    if type(moment) is datetime.datetime:  # several times as fast
        return (moment - _EPOCH) // _MICROSECOND / MICROSECONDS_A_DAY
    return (np.datetime64(moment, "us") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def parse_date(text: str) -> tuple[float, float]:
    """The date with the day before the month, and with the day after it. NaN where the text is no date."""
    if _ISO.fullmatch(text):
        with contextlib.suppress(ValueError, OverflowError):
            return (days_of(datetime.datetime.fromisoformat(text)),) * 2
    parts = len(text) <= _LONGEST and _PARTS.fullmatch(unicodedata.normalize("NFKC", text).strip())
    if not parts:
        return nan, nan
    day, hours, minutes, seconds, half, sign, zone_hours, zone_minutes = parts.groups()
    zone = seconds_of(zone_hours, zone_minutes, None) * (-1 if sign == "-" else 1)
    time, (day_first, month_first) = seconds_of(hours, minutes, seconds, half) - zone, _parse_day(day)
    return _at(day_first, time), _at(month_first, time)


def parse_counted_date(text: str) -> float:
    """A number that is written as 20240131, or that counts days as spreadsheets do. NaN for other text."""
    if re.fullmatch(r"\d{8}", text, re.ASCII):
        return _day(text[:4], text[4:6], text[6:])
    count = parse_number(text)[0]
    is_likely = ":" not in text and _SERIAL_DAYS[0] <= count <= _SERIAL_DAYS[1]
    return _at(0, round((count - _SERIAL_1970) * 86_400)) if is_likely else nan


@functools.lru_cache(maxsize=1 << 12)
def _parse_day(text: str) -> tuple[float, float]:
    parts = re.split(r"[-/., ]+", text)
    if len(parts) != 3:
        return nan, nan
    first, second, third = parts
    if len(first) == 4 and first.isdecimal():
        return (_day(first, second, third) if second.isdecimal() else nan,) * 2
    if first.isalpha():
        return (_day(third, first, second) if len(third) == 4 else nan,) * 2
    if re.fullmatch(r"\d+\.\d+\.\d+", text):  # with dots the day comes first, and 1.2.10 is a version number
        return (_day(third, second, first) if len(third) == 4 or len(text) == 8 else nan,) * 2
    day_first = _day(third, second, first)
    return day_first, day_first if second.isalpha() else _day(third, first, second)


def _day(year: str, month: str, day: str) -> float:
    if len(year) in (2, 4) and len(day) <= 2 and (len(month) <= 2 or month.isalpha()):
        with contextlib.suppress(ValueError):
            century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
            date = datetime.date(century + int(year), MONTHS.get(month.lower()) or int(month), int(day))
            return date.toordinal() - _EPOCH.toordinal()
    return nan


def _at(day: float, seconds: float) -> float:
    """By way of whole microseconds, so that text gives what a typed date does, to the last bit."""
    return day if day != day else (int(day) * 86_400_000_000 + round(seconds * 1e6)) / MICROSECONDS_A_DAY
