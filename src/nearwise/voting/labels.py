"""Class labels of any type, the numbers that stand for them, and their weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


def number_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in order, and the position of each label among them."""
    if labels.dtype.kind == "O":
        # Sorting Python objects is slow, so sort only the distinct ones.
        listed = labels.tolist()
        try:
            distinct = sorted(set(listed))
        except TypeError as error:
            kinds = " and ".join(sorted({type(label).__name__ for label in listed}))
            raise ValueError(
                f"Unknown label type: y holds labels of type {kinds}, which cannot be ordered."
            ) from error
        numbering = {label: number for number, label in enumerate(distinct)}
        classes = np.fromiter(distinct, object, len(distinct))
        numbers = np.fromiter(map(numbering.__getitem__, listed), np.int64, len(listed))
    else:
        classes = np.unique(labels)
        numbers = np.searchsorted(classes, labels)
    fractional = [
        label for label in classes[: None if classes.dtype.kind in "fO" else 0] if _is_fractional(label)
    ]
    if fractional:
        raise ValueError(
            f"Unknown label type: continuous. y holds values such as {fractional[0]}; use a regressor."
        )
    return classes, numbers


def _is_fractional(label: object) -> bool:
    return isinstance(label, float | np.floating) and not float(label).is_integer()


def merge_classes(known: np.ndarray, more: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes of both, and the numbers there of the `known` ones and of the others."""
    kinds = {each.dtype.kind for each in (known, more)}
    is_alike = len(kinds) == 1 or kinds <= set("biuf")  # NumPy would turn numbers among text into text
    classes, numbers = number_labels(np.concatenate([known, more], dtype=None if is_alike else object))
    return classes, numbers[: len(known)], numbers[len(known) :]


def weigh_classes(given: Any, labels: np.ndarray, check_names: bool) -> np.ndarray | None:
    """The weight of each class, or None for "balanced"."""
    if isinstance(given, str) and given == "balanced":
        return None
    if given is None:
        return np.ones(len(labels))
    if not isinstance(given, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {given!r}.")
    unknown, unlisted = set(given) - set(labels.tolist()), set(labels.tolist()) - set(given)
    if check_names and unknown and unlisted:  # a fold may lack a class, but this looks like a misspelling
        raise ValueError(
            f"class_weight names {unknown.pop()!r}, which is not in y, and omits {unlisted.pop()!r}."
        )
    weights = np.array([given.get(label, 1.0) for label in labels.tolist()], np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("Class weights must be finite and not negative.")
    return weights


class ClassLabels(NamedTuple):
    """The classes of each output, in order, and their weights: None for "balanced"."""

    labels: list[np.ndarray]
    weights: list[np.ndarray | None]

    @classmethod
    def of(cls, labels: list[np.ndarray], class_weight: Any, check_names: bool = True) -> "ClassLabels":
        each = class_weight if isinstance(class_weight, list) else [class_weight] * len(labels)
        if len(each) != len(labels):
            raise ValueError(
                f"class_weight needs one dict for each of {len(labels)} outputs, not {len(each)}."
            )
        return cls(labels, [weigh_classes(*pair, check_names) for pair in zip(each, labels)])

    def named(self, numbers: Sequence[np.ndarray]) -> np.ndarray:
        """The labels for each output's class numbers, side by side if there are several outputs."""
        named = [labels.take(each) for labels, each in zip(self.labels, numbers)]
        return named[0] if len(named) == 1 else np.stack(named, axis=1)

    def is_weightless(self, targets: np.ndarray) -> np.ndarray:
        """Whether each row has a class of weight zero."""
        is_weightless = np.zeros(len(targets), np.bool_)
        for weights, numbers in zip(self.weights, targets.T):
            if weights is not None and not weights.all():
                is_weightless |= weights[numbers.astype(np.int64)] == 0
        return is_weightless
