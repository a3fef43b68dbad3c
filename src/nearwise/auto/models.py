"""`AutoClassifier` and `AutoRegressor`."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearwise.auto.base import AutoModel
from nearwise.auto.routing import Router
from nearwise.auto.selection.scoring import Goal
from nearwise.auto.targets import read_targets
from nearwise.estimators import keep_parameters
from nearwise.evaluation import class_codes
from nearwise.search import LARGEST_VALUE
from nearwise.voting import Classes, nearest_wins, number_labels, weigh_classes

MOST_CLASSES = 50_000  # choosing takes time in proportion


class AutoClassifier(ClassifierMixin, AutoModel):
    """Classifies the rows of a raw table by their nearest training rows, and chooses how by itself.

    A setting left at "auto" is chosen on held-out rows. Any other value pins it.

    Parameters
    ----------
    n_neighbors : int or "auto"
    scale : {"auto", "none", "minmax", "standard", "quantile"}
    metric : str
        "euclidean", "manhattan", "chebyshev", or another name that `Index` takes without parameters.
    weights : str
        One of the weightings of `KNeighborsClassifier`.
    pca : int, None or "auto"
        The number of principal axes to keep. With "auto", wide tables are reduced.
    learn : {"auto", "none", "weights", "map", "curves"}
        What is learned from the targets: nothing, a weight for each axis, a linear map, or a map in which
        each number may also bend.
    blend : bool or "auto"
        Whether a few votes may be averaged. With "auto" they may, unless `n_neighbors` is pinned.
    adjust : bool or "auto"
        Whether a fitted trend allows for how the neighbours differ from the query. It tilts the votes of
        up to 6 classes; in regression it is added to each neighbour's target.
    plain : bool
        The textbook's settings in place of "auto": z-scores, Euclidean distance, equal votes, nothing
        learned, and k from 1 to 30 by leave-one-out.
    ignore, categorical, numeric : lists of names or positions
        Columns to leave out, to read as categories, and to read as numbers even if they look like ids.
    id_column : name, position or None
        The column that names rows in explanations. With None, the first that looks like an id does.
    class_weight : dict, "balanced" or None
    tie_break : {"nearest", "label"}
    positive : label or None
        The class to look for. With None, it is the rarer of two classes.
    threshold : float or None
        The positive class is predicted if its probability is at least this. With None the likeliest class
        is, unless `scoring` is "f1" or "balanced_accuracy": then the best threshold is chosen.
    scoring : {"accuracy", "balanced_accuracy", "f1", "roc_auc", "average_precision", "neg_log_loss"} or None
        What the model is to be good at, and what `score` and the estimates measure. None is accuracy.
    random_state : int
    n_jobs : int or None
    device : {"cpu", "cuda"}
        Where searches run. Learning, and Manhattan searches, stay on the CPU. The model is the same.
    progress : callable, bool or None
        Is called with the name of a stage and the fraction done. With None, a long fit shows a line on a
        terminal or in a notebook.

    Attributes
    ----------
    columns_, choices_, warnings_ : lists
        How each column was read, what was chosen, and signs of a poor fit. `summary` prints them.
    estimates_, estimate_errors_ : dicts
        The score on held-out rows, and its standard error, for each kind of row that may come: "like" the
        training rows, of "new_groups", "later", and "unlike" them.
    estimated_score_, estimated_score_error_, baseline_score_ : float
        The lowest of the first three of those; its standard error; and the score of always guessing the same.
    held_out_ : HeldOut
        The rows behind `estimated_score_`, with their predictions, `probabilities` and `scores`.
    group_column_, time_columns_ : name or None, and list of names
        The columns that were found or told.
    positive_, threshold_ : label or None, and float or None
    feature_importances_ : array with a value for each column

    Examples
    --------
    >>> homes = {"area": [800, 1500, 2000], "rooms": [2, 3, 4]}
    >>> model = AutoClassifier(1, scale="minmax", plain=True).fit(homes, ["cheap", "cheap", "dear"])
    >>> model.explain({"area": 1400, "rooms": 4}).prediction
    'dear'
    """

    class_weight: Any
    tie_break: str
    positive: Any
    threshold: float | None
    scoring: str | None

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        scale: str = "auto",
        metric: str = "auto",
        weights: str = "auto",
        pca: int | str | None = "auto",
        learn: str = "auto",
        blend: bool | str = "auto",
        adjust: bool | str = "auto",
        plain: bool = False,
        ignore: Any = (),
        id_column: Any = None,
        categorical: Any = (),
        numeric: Any = (),
        class_weight: Any = None,
        tie_break: str = "nearest",
        positive: Any = None,
        threshold: float | None = None,
        scoring: str | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        progress: Any = None,
    ) -> None:
        keep_parameters(locals())

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, in the order of `classes_`: its share of the vote, calibrated."""
        queries = self._queries(X)
        return self._router.predict(queries, with_shares=True)[1]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score that `scoring` names, which by default is accuracy."""
        check_is_fitted(self)
        if self.scoring_ == "accuracy":
            return float(super().score(X, y, sample_weight))
        if sample_weight is not None:
            raise ValueError(f"The score {self.scoring_!r} takes no sample_weight here.")
        queries = self._queries(X)
        _, labels = read_targets(y, len(queries.cells), type(self).__name__)
        predicted, shares = self._router.predict(queries, with_shares=True)
        _, (truth,) = class_codes(self.classes_.tolist(), labels)
        truth = truth.clip(max=len(self.classes_))
        return self._router.goal.score(truth, predicted, np.pad(shares, ((0, 0), (0, 1))))  # for new classes

    def _goal(self, targets: np.ndarray) -> Goal:
        counts = np.bincount(targets.astype(np.int64))
        return Goal.of(self.scoring, self.positive, self.threshold, self.classes_.tolist(), counts)

    def _adopt(self, router: Router, is_named: bool) -> None:
        super()._adopt(router, is_named)
        _, positive, self.threshold_ = router.goal
        self.positive_ = None if positive is None else self.classes_.tolist()[positive]

    def _number_targets(self, y: np.ndarray) -> np.ndarray:
        self.classes_, numbers = number_labels(y)
        if len(self.classes_) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(self.classes_):,} classes, and AutoClassifier takes at most {MOST_CLASSES:,}. "
                "For amounts use AutoRegressor, and for so many labels KNeighborsClassifier."
            )
        return numbers.astype(np.float64)

    def _named(self, targets: np.ndarray) -> np.ndarray:
        return self.classes_[targets.astype(np.int64)]

    def _classes(self, targets: np.ndarray) -> Classes:
        counts = np.bincount(targets.astype(np.int64))
        if len(counts) != len(self.classes_) or not counts.all():
            raise ValueError("Each target must be one of the classes, and each class have a row.")
        weights = weigh_classes(self.class_weight, self.classes_, check_names=True)
        if weights is not None and not weights.any():
            raise ValueError("Every class has a weight of zero, so there is nothing to learn from.")
        return Classes(1 / counts if weights is None else weights, False, nearest_wins(self.tie_break))

    def _export(self) -> dict[str, Any]:
        return {**super()._export(), "classes": self.classes_}

    def _take_state(self, state: dict[str, Any]) -> None:
        self.classes_ = state["classes"]
        super()._take_state(state)


class AutoRegressor(RegressorMixin, AutoModel):
    """Predicts a number for the rows of a raw table from their nearest training rows, and chooses how.

    The parameters and the attributes are those of `AutoClassifier`, less the ones about classes, and with
    R² as the score.

    Examples
    --------
    >>> homes = {"area": [800, 1500, 2000], "rooms": [2, 3, 4]}
    >>> model = AutoRegressor(2, plain=True).fit(homes, [100, 200, 300])
    >>> model.predict({"area": [1800], "rooms": [4]}).tolist()
    [250.0]
    """

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        scale: str = "auto",
        metric: str = "auto",
        weights: str = "auto",
        pca: int | str | None = "auto",
        learn: str = "auto",
        blend: bool | str = "auto",
        adjust: bool | str = "auto",
        plain: bool = False,
        ignore: Any = (),
        id_column: Any = None,
        categorical: Any = (),
        numeric: Any = (),
        random_state: int = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        progress: Any = None,
    ) -> None:
        keep_parameters(locals())

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """(rows, 2): bounds that hold the true value for about `coverage` of rows.

        They are wider where the neighbours disagree, and for new groups, later rows and rows unlike the
        training rows. They are infinite if there were too few training rows to vouch for that coverage.
        """
        return np.asarray(self.assess(X, coverage).interval)

    def _number_targets(self, y: np.ndarray) -> np.ndarray:
        try:
            values = y.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"y must hold numbers ({error}). For labels, use AutoClassifier.") from error
        if not (np.abs(values) <= LARGEST_VALUE).all():
            row = np.argmin(np.abs(values) <= LARGEST_VALUE)
            raise ValueError(f"y has {values[row]} at row {row}. Targets must be finite.")
        return values
