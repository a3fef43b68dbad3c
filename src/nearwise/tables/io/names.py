"""The columns that options name, and names that must not repeat."""

from collections.abc import Sequence

from nearwise.runtime import did_you_mean, listed, quoted
from nearwise.tables import match_names
from nearwise.tables.io.limits import InputError


def find_column(reference: str, columns: Sequence[str], has_header: bool = True) -> str:
    """The column that an option names: by name, by position from 1, or as 'first' or 'last'."""
    if found := match_names([reference], columns):
        return found[reference]
    position = {"first": "1", "last": str(len(columns)), "-1": str(len(columns))}.get(reference, reference)
    if position.isdecimal() and 1 <= int(position) <= len(columns):
        return columns[int(position) - 1]
    if not has_header:
        raise InputError(
            f"There is no column {quoted(reference)}: the table seems to have no header. "
            f"Give a position from 1 to {len(columns)}, or 'last'; "
            "or pass --header if the first row does hold names."
        )
    if len(columns) == 1:
        raise InputError(
            f"The table has only one column, {quoted(columns[0])}. If it has more, pass --separator."
        )
    raise InputError(
        f"There is no column {quoted(reference)}.{did_you_mean(reference, columns)} "
        f"The columns are {listed(columns, 20)}."
    )


def made_distinct(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """`names`, with _2, _3 and so on after any that is already in use."""
    reserved, used, distinct = set(names), set(taken), []
    repeats: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in used or (candidate != name and candidate in reserved):
            repeats[name] = repeats.get(name, 1) + 1
            candidate = f"{name}_{repeats[name]}"
        used.add(candidate)
        distinct.append(candidate)
    return distinct
