"""Finding a column by a name that may be spelled a little differently."""

import re
import unicodedata
from collections.abc import Sequence

from nearwise.runtime import quoted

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
            raise ValueError(
                f"{quoted(name)} could be column {' or '.join(map(quoted, alike))}. Spell them alike."
            )
        if alike:
            matches[name] = alike[0]
    return matches


def words_in(name: str) -> list[str]:
    """'PassengerId', 'passenger_id' and 'Passenger ID' all end with the word 'id'."""
    return [word.casefold() for word in re.findall(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+", name)]
