"""A saved model of any kind, as the commands see it."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

import nearwise
from nearwise.evaluation import Assessment
from nearwise.tables import SOURCE
from nearwise.tables.io import InputError, positional_name


class Predictor:
    """What the commands need to know of a model, be it automatic or one of scikit-learn's kind."""

    def __init__(self, model: Any) -> None:
        if not hasattr(model, "predict"):
            raise InputError(
                f"The model is a {type(model).__name__}, which finds neighbours but predicts nothing."
            )
        self.model = model
        self.is_automatic = hasattr(model, "assess")
        self.classes = getattr(model, "classes_", None)
        self.source: Mapping[str, Any] = getattr(model, "metadata_", {}).get(SOURCE, {})
        self.target: str | None = getattr(model, "target_name_", None)
        self.is_positional = not (hasattr(model, "feature_names_in_") and self.source.get("has_header", True))
        self.keys: list[str] = []  # the columns that show which rows are of new groups, or later
        if self.is_automatic:
            self.keys = list(filter(None, dict.fromkeys([model.group_column_, *model.time_columns_])))
            self.inputs = [column.name for column in model.columns_]
            self.kinds = {column.name: column.kind for column in model.columns_ if not column.left_out}
        else:
            self.inputs = list(
                getattr(model, "feature_names_in_", map(positional_name, range(model.n_features_in_)))
            )
            self.kinds = dict.fromkeys(self.inputs, "number")

    @classmethod
    def load(cls, path: str, device: str = "cpu") -> "Predictor":
        if path.lower().endswith((".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".gz")):
            raise InputError(f"{path} looks like a table. The model comes first, and then the table.")
        return cls(nearwise.load(path, device))

    @property
    def names(self) -> list[str]:
        """The names that would mark a table's header."""
        return [*self.inputs, *filter(None, [self.target])]

    @functools.cached_property
    def labels(self) -> list[str]:
        """The classes as text."""
        return [str(label) for label in self.model.classes_]

    @functools.cached_property
    def drift_watch(self) -> Any:
        """None unless the model is automatic."""
        return self.model.drift_watch() if self.is_automatic else None

    def class_codes(self, labels: np.ndarray) -> np.ndarray:
        """The position of each label among the model's classes."""
        return np.searchsorted(self.model.classes_, labels)

    def no_assessment(self) -> Assessment:
        """That of no rows, which not every model can be asked for."""
        flags = np.empty(0, np.bool_) if self.is_automatic else None
        if self.classes is not None:
            return Assessment(self.classes[:0], np.empty((0, len(self.classes))), None, flags, flags)
        return Assessment(np.empty(0), None, np.empty((0, 2)) if self.is_automatic else None, flags, flags)


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise InputError(f"--coverage is a share between 0 and 1, such as 0.9, not {coverage:g}.")
