"""Categories and labels: kept as typed, apart from slips such as another letter case."""

from collections.abc import Sequence

import polars as pl

from nearwise.cli.columns.spelling import is_missing
from nearwise.cli.errors import Problem, quoted

TRUTHS = {"true": True, "yes": True, "t": True, "y": True, "1": True, "1.0": True}
TRUTHS |= {"false": False, "no": False, "f": False, "n": False, "0": False, "0.0": False}
_SLIP = 0.1  # a spelling with less than this share of its category's rows is taken for a slip


def category_keys(text: pl.Series, keep_case: bool) -> pl.Series:
    """Equal for spellings that differ in spaces, Unicode form, a full stop at the end, or letter case."""
    keys = text.str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars(" \0")
    keys = keys.str.replace(r"(\p{L})\.$", "$1")
    return keys if keep_case else keys.str.to_lowercase()


def unify(text: pl.Series, case: str | None) -> tuple[pl.Series, dict[str, str]]:
    """Each category in its commonest spelling, and the spellings that were replaced.

    `case` is "keep", "ignore", or None to ignore it wherever it cannot be part of a code.
    """
    counts = text.drop_nulls().alias("text").value_counts().sort("count", "text", descending=[True, False])
    if case is None and counts.height > max(len(text) / 2, 100):  # ids or free text, not categories
        return text, {}
    counts = counts.with_columns(key=category_keys(counts["text"], case == "keep"))
    replaced: dict[str, str] = {}
    for group in counts.filter(pl.col("key").is_duplicated()).partition_by("key"):
        usual, *others = group["text"]
        if case is None and group["count"][1] > _SLIP * sum(group["count"]) and _are_codes(usual, others[0]):
            raise Problem(
                f"Column {quoted(text.name)} has both {quoted(usual)} and {quoted(others[0])}. "
                "Pass --case keep if they are different things, or --case ignore if they are the same."
            )
        replaced |= dict.fromkeys(others, usual)
    return text.replace(replaced) if replaced else text, replaced


def _are_codes(one: str, other: str) -> bool:
    """Whether letter case may carry meaning, as in 'a' and 'A', 'Mb' and 'MB', or 'AaBb' and 'aaBb'."""
    one, other = category_keys(pl.Series([one, other]), keep_case=True)
    is_short = sum(map(str.isalpha, one)) <= 2 and one.lower() not in ("no", "ok", "ja", "si")
    is_odd = all(
        word not in (word.lower(), word.upper(), word.title(), word.capitalize()) for word in (one, other)
    )
    return one != other and (is_short or is_odd)


def to_levels(text: pl.Series, levels: Sequence[str], keep_case: bool = False) -> pl.Series:
    """`text` with the model's spelling for every category that the model knows under another."""
    known = pl.Series(levels, dtype=pl.String)
    strange = text.filter(~text.is_in(known.implode())).unique().drop_nulls()
    if strange.is_empty():
        return text

    def keys(values: pl.Series) -> pl.Series:  # spreadsheets and pandas turn 3 into 3.0, and back
        return category_keys(values, keep_case).str.replace(r"^(-?\d+)[.,]0+$", "$1")

    known_keys = keys(known)
    is_alone = known_keys.is_unique()
    spelled = dict(zip(known_keys.filter(is_alone), known.filter(is_alone)))
    found = zip(strange, keys(strange), is_missing(strange))
    replaced = {value: spelled.get(key) for value, key, is_empty in found if key in spelled or is_empty}
    return text.replace(replaced) if replaced else text
