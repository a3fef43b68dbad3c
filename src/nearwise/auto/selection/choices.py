"""From a user's settings to a plan, and from the chosen members back to words."""

import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

from nearwise.auto.blend import Member
from nearwise.auto.embedding.features import SCALES
from nearwise.auto.embedding.recipes import LEARNING, Recipe, candidates
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.task import Task
from nearwise.auto.trend import MOST_TILTED
from nearwise.metrics import definition_of, resolve_metric
from nearwise.runtime import check_choice, check_count
from nearwise.voting import WEIGHTINGS, Rule

_KS = (1, 2, 3, 5, 8, 12, 18, 28, 45)
_LARGER_KS = [[75, 120, 200], [350, 600], [1000, 2000], [4000, 8000]]
_PLAIN_KS = tuple(range(1, 31))
_WEIGHTINGS = ("gaussian", "triangular", "inverse_square")
_PLAIN: dict[str, Any] = {
    "scale": "standard",
    "metric": "euclidean",
    "weights": "uniform",
    "learn": "none",
    "pca": None,
    "blend": False,
    "adjust": False,
}
_MOST_VIEWS, _MOST_VIEWS_IF_LARGE, _LARGE = 3, 2, 200_000

_SCALE_WORDS = {
    "none": "unscaled values",
    "minmax": "min-max scaled values",
    "standard": "z-scores",
    "quantile": "quantiles",
}
_LEARNING_WORDS = {
    "none": "",
    "weights": " with learned weights",
    "map": " through a learned linear map",
    "curves": " through learned curves",
}


class Plan(NamedTuple):
    """What there is to choose from, and by what."""

    recipes: list[Recipe]
    rules: list[Rule]
    larger_ks: list[list[int]]  # each list is tried if the largest k so far was chosen
    adjustments: tuple[bool, ...]
    most_views: int  # 0 for one member alone
    by_accuracy: bool  # and not by the squared error of the probabilities
    charted: list[int]  # values of k to score beside those of the rules
    is_textbook: bool  # the user has asked for a certain vote, so nothing may correct it
    goal: Goal
    seed: int

    @property
    def is_supervised(self) -> bool:
        """Whether anything is learned from the targets."""
        return any(self.adjustments) or any(recipe.learn != "none" for recipe in self.recipes)

    @property
    def chooses_k(self) -> bool:
        """A user who gives k, or asks for the textbook, wants the neighbours' own answer for every row."""
        return bool(self.larger_ks)

    def lesser(self, chosen: list[Member]) -> "Plan":
        """With the leading space of a blend that was `chosen`, and the one that weighs each column alone.

        That one has the least to learn, and so suffers least from few groups or periods.
        """
        simplest = (recipe for recipe in self.recipes if recipe.learn == "weights")
        recipes = list(dict.fromkeys([chosen[0].recipe, *simplest]))[:2]
        if self.is_textbook:
            return self._replace(recipes=recipes[:1], rules=[chosen[0].rule], larger_ks=[])
        return self._replace(recipes=recipes)


@dataclass(frozen=True)
class Choice:
    """One vote of a blend, and its `weight` there."""

    weight: float
    scale: str
    metric: str
    learn: str
    pca: int | None
    n_neighbors: int
    weights: str
    adjusted: bool

    @classmethod
    def of(cls, member: Member) -> "Choice":
        """A member of a blend, as users and files see it."""
        (scale, learn, metric, pca), rule = member.recipe, member.rule
        return cls(member.weight, scale, metric, learn, pca, rule.k, rule.weights, member.is_adjusted)

    def member(self) -> Member:
        """The inverse of `of`. A choice may come from a file, so it is checked."""
        check_count(self.n_neighbors, "n_neighbors")
        check_choice(self.weights, "weights", WEIGHTINGS)
        recipe = Recipe(self.scale, self.learn, self.metric, self.pca)
        return Member(recipe, Rule(self.n_neighbors, self.weights), self.adjusted, self.weight)

    def __str__(self) -> str:
        votes = "equal votes" if self.weights == "uniform" else f"{self.weights.replace('_', ' ')} weights"
        return (
            f"k = {self.n_neighbors}, {votes}, {self.metric} distance on {_SCALE_WORDS[self.scale]}"
            + _LEARNING_WORDS[self.learn]
            + (f", in at most {self.pca} principal axes" if self.pca else "")
            + (", adjusted for the trend" if self.adjusted else "")
        )


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def checked_pins(parameters: dict[str, Any]) -> dict[str, Any]:
    """The settings, with the textbook's in place of "auto" if `plain` is set."""
    pins = dict(parameters)
    for name, choices in (("scale", SCALES), ("learn", LEARNING), ("weights", WEIGHTINGS)):
        check_choice(pins[name], name, ("auto", *choices))
    for name in ("blend", "adjust"):
        if not (_is_auto(pins[name]) or pins[name] in (True, False)):
            raise ValueError(f"{name} must be 'auto', True or False, not {pins[name]!r}.")
    if not _is_auto(pins["n_neighbors"]):
        check_count(pins["n_neighbors"], "n_neighbors")
    if not (_is_auto(pins["pca"]) or pins["pca"] is None):
        check_count(pins["pca"], "pca")
    if not isinstance(pins["random_state"], numbers.Integral) or int(pins["random_state"]) < 0:
        raise ValueError(f"random_state must be a whole number from 0 up, not {pins['random_state']!r}.")
    if not _is_auto(pins["metric"]):
        if not isinstance(pins["metric"], str) or definition_of(pins["metric"]).is_precomputed:
            raise ValueError(f"metric must be the name of a distance between rows, not {pins['metric']!r}.")
        pins["metric"] = resolve_metric(pins["metric"], 2, None, 2).name
    if definition_of(pins["metric"]).values != "numbers":
        _pin_raw_values(pins)
    if pins["plain"]:
        pins |= {name: value for name, value in _PLAIN.items() if _is_auto(pins[name])}
    return pins


def _pin_raw_values(pins: dict[str, Any]) -> None:
    """Angles, bits, amounts and codes mean nothing once they are centred or mixed."""
    metric = pins["metric"]
    scales = (
        ("none",) if definition_of(metric).values == "angles" else ("none", "minmax")
    )  # min-max keeps bits as they are
    for name, allowed in (("scale", scales), ("learn", ("none",)), ("pca", (None,))):
        if _is_auto(pins[name]):
            pins[name] = allowed[0]
        elif pins[name] not in allowed:
            raise ValueError(
                f"The {metric} metric takes the values as they are, not with {name}={pins[name]!r}."
            )


def make_plan(task: Task, count: int, pins: dict[str, Any], goal: Goal) -> Plan:
    """What to try on `count` rows."""
    ks = [k for k in (_PLAIN_KS if pins["plain"] else _KS) if k < max(count, 2)]
    charted: list[int] = []
    if not _is_auto(k := pins["n_neighbors"]):
        if k > count:
            raise ValueError(f"Cannot find n_neighbors = {k} among {count} rows.")
        charted = [each for each in ks if each != k]
        ks = [*charted, int(k)]
    weightings = _WEIGHTINGS if _is_auto(pins["weights"]) else (pins["weights"],)
    is_blended = _is_auto(pins["n_neighbors"]) if _is_auto(pins["blend"]) else pins["blend"]
    recipes = candidates(task, pins["scale"], pins["learn"], pins["metric"], pins["pca"])
    return Plan(
        recipes,
        [Rule(k, weighting) for weighting in weightings for k in ks],
        _LARGER_KS if _is_auto(k) and not pins["plain"] else [],
        _adjustments(task, recipes, pins),
        is_blended * (_MOST_VIEWS if count < _LARGE else _MOST_VIEWS_IF_LARGE),
        bool(pins["plain"]),
        charted,
        bool(pins["plain"]) or not (_is_auto(k) or _is_auto(pins["weights"])),
        goal,
        pins["random_state"],
    )


def _adjustments(task: Task, recipes: list[Recipe], pins: dict[str, Any]) -> tuple[bool, ...]:
    is_possible = task.classes is None or 2 <= len(task.classes.weights) <= MOST_TILTED
    if not _is_auto(pins["adjust"]):
        if pins["adjust"] and not is_possible:
            raise ValueError(f"adjust=True needs from 2 to {MOST_TILTED} classes.")
        return (bool(pins["adjust"]),)
    is_learning = any(recipe.learn != "none" for recipe in recipes)
    would_unpin = task.classes is not None and not _is_auto(pins["weights"])  # a tilt changes the weights
    return (False, True) if is_possible and is_learning and not would_unpin else (False,)
