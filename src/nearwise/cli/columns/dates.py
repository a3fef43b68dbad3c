"""Dates as people write them, with or without a time of day."""

import re

import polars as pl

from nearwise.cli.columns.numbers import Readings, plain_numbers
from nearwise.cli.columns.spelling import as_text, is_missing

MOMENT = pl.Datetime("us")
_PARTS = (
    r"(?i)^(?<day>.*?\d)(?:(?:T|,? +)(?<hour>\d{1,2}):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?<half>[AP]M)? ?(?:Z|UTC|(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?$"
)
_YEARS = ((r"\d{4}", "%Y"), (r"\d\d", "%y"))
_SERIAL_DAYS = (10_000, 80_000)  # 1927 to 2119: outside that a number is unlikely to mean a day
_SERIAL_1970 = 25_569
_DATE_WORDS = {"date", "datetime", "datum", "fecha", "dob", "birthdate", "timestamp"}
_AMOUNT_WORDS = {"to", "at", "by", "per", "since", "days", "id", "count"}  # as in sales_to_date


def could_be_dates(text: pl.Series) -> bool:
    """A quick test that spares most columns the slow one."""
    return bool(
        text.head(1000).str.contains(r"\d[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d\d|\d, ?\d{4}|\d \d{4}").any()
    )


def are_counted_dates(numbers: pl.Series) -> bool:
    """Whether a column is named as a date, and holds only day counts or the like of 20240131."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", numbers.name)}
    if words.isdisjoint(_DATE_WORDS) or words & _AMOUNT_WORDS:
        return False
    filled = plain_numbers(numbers).count()
    return (
        0 < filled == read_dates(numbers, serials=True).first.count() == (~is_missing(as_text(numbers))).sum()
    )


def read_dates(column: pl.Series, serials: bool = False) -> Readings:
    """The column read with the day before the month, and after it. Times with a zone are put in UTC.

    With `serials`, a number counts days as spreadsheets do, or is written as 20240131.
    """
    if column.dtype in (pl.Date, pl.Datetime):
        is_zoned = getattr(column.dtype, "time_zone", None)
        moments = (
            column.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if is_zoned else column
        ).cast(MOMENT)
        return Readings(moments, moments)
    text = as_text(column)
    distinct = text.unique().drop_nulls()
    tidy = pl.col("text").str.normalize("NFKC").str.strip_chars()
    parts = distinct.to_frame("text").select(
        tidy.str.extract_groups(_PARTS).struct.unnest(), number=tidy.cast(pl.Float64, strict=False)
    )
    # One separator, so that each order of year, month and day needs one format.
    parts = parts.with_columns(
        is_dotted=pl.col("day").str.contains(r"^\d+\.\d+\.\d{4}$|^\d\d\.\d\d\.\d\d$"),
        has_dots=pl.col("day").str.contains(r"^\d+\.\d+\.\d+$"),
        day=pl.col("day").str.replace_all(r"[-/., ]+", " "),
    )
    certain = pl.coalesce(
        _day(r"\d{4} \d\d? \d\d?", "%Y %m %d"),
        *(_day(rf"\d\d? [A-Za-z]+ {digits}", f"%d %B {year}") for digits, year in _YEARS),
        _day(r"[A-Za-z]+ \d\d? \d{4}", "%B %d %Y"),
        *([_day(r"\d{8}", "%Y%m%d"), _serial()] if serials else []),
    )
    day_first, month_first = (
        pl.coalesce(_day(rf"\d\d? \d\d? {digits}", f"{order} {year}") for digits, year in _YEARS)
        for order in ("%d %m", "%m %d")
    )
    # With dots the day always comes first, and 1.2.10 is a version number.
    day_first = pl.when(pl.col("is_dotted") | ~pl.col("has_dots")).then(day_first)
    month_first = pl.when(pl.col("has_dots")).then(day_first).otherwise(month_first)
    found = parts.select(
        first=pl.coalesce(certain, day_first) + _time_of_day(),
        second=pl.coalesce(certain, month_first) + _time_of_day(),
    )
    return Readings(
        *(
            text.replace_strict(distinct, each, default=None, return_dtype=MOMENT).cast(MOMENT)
            for each in found
        )
    )


def _day(shape: str, form: str) -> pl.Expr:
    day = pl.col("day")
    return pl.when(day.str.contains(f"^{shape}$")).then(day).str.to_date(form, strict=False).cast(MOMENT)


def _serial() -> pl.Expr:
    days = pl.when(pl.col("number").is_between(*_SERIAL_DAYS)).then(pl.col("number"))
    return (((days - _SERIAL_1970) * 86_400).round().cast(pl.Int64) * 1_000_000).cast(MOMENT)


def _time_of_day() -> pl.Expr:
    def number(part: str) -> pl.Expr:
        return pl.col(part).cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_uppercase()
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "PM"))
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    zone = sign * (number("zone_hour") * 60 + number("zone_minute"))
    seconds = (hour * 60 + number("minute") - zone) * 60 + number("second")
    return pl.when(hour <= 24).then((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))
