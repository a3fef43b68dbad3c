"""Class labels of any type, and the numbers that stand for them."""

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
