"""Finding a column by a name that may be spelled a little differently."""

import unicodedata
from collections.abc import Sequence

from nearwise.cli.errors import Problem, did_you_mean, listed, quoted

_NO_PUNCTUATION = str.maketrans("", "", " \t\n_.()[]-")


def name_key(name: str) -> str:
    """The same for 'Body Mass (g)', 'body_mass_g' and 'bodyMassG'."""
    return unicodedata.normalize("NFKC", name).casefold().translate(_NO_PUNCTUATION) or name


def match_names(wanted: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    """The column for each wanted name that has one. An exact match comes first."""
    exact = set(wanted) & set(columns)
    spare: dict[str, list[str]] = {}
    for column in columns:
        if column not in exact:
            spare.setdefault(name_key(column), []).append(column)
    matches = {}
    for name in wanted:
        alike = [name] if name in exact else spare.pop(name_key(name), [])
        if len(alike) > 1:
            raise Problem(
                f"{quoted(name)} could be column {' or '.join(map(quoted, alike))}. Spell them alike."
            )
        if alike:
            matches[name] = alike[0]
    return matches


def find_column(reference: str, columns: Sequence[str], has_header: bool = True) -> str:
    """The column that an option names: by name, by position from 1, or as 'first' or 'last'."""
    if found := match_names([reference], columns):
        return found[reference]
    position = {"first": "1", "last": str(len(columns)), "-1": str(len(columns))}.get(reference, reference)
    if position.isdecimal() and 1 <= int(position) <= len(columns):
        return columns[int(position) - 1]
    if not has_header:
        raise Problem(
            f"There is no column {quoted(reference)}: the table seems to have no header. "
            f"Give a position from 1 to {len(columns)}, or 'last'; "
            "or pass --header if the first row does hold names."
        )
    if len(columns) == 1:
        raise Problem(
            f"The table has only one column, {quoted(columns[0])}. If it has more, pass --separator."
        )
    raise Problem(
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
