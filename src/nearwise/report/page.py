"""The report: one HTML page that needs no other file, no network and no script."""

import importlib.resources
import math
import os
from typing import Any

import numpy as np

import nearwise
from nearwise.evaluation import ClassScores, NumberScores, Predictions, words
from nearwise.report import plots
from nearwise.report.canvas import as_data_url, check_model, figure_of
from nearwise.report.mistakes import worst_mistakes
from nearwise.report.regions import Plane
from nearwise.runtime import printable, replacing

_MOST_CLASSES = 30


def write_report(
    model: Any, path: str | os.PathLike[str], X: Any = None, y: Any = None, **options: Any
) -> None:
    """Write `render_report`'s page to a file. An existing one is replaced only by a complete one."""
    page = render_report(model, X, y, **options)
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8")


def render_report(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    source: str = "",
    coverage: float = 0.9,
    row_numbers: Any = None,
) -> str:
    """A page about a fitted AutoClassifier or AutoRegressor. It shows some of the training rows.

    It is scored on `X` and `y`, or else on the rows that the fit held out. `source` names the table in the
    heading, `coverage` is that of a regressor's intervals, and `row_numbers` stand for 1, 2, 3... in `X`.
    """
    check_model(model)
    return render_predictions(Predictions.of(model, X, y, coverage, row_numbers), source, coverage)


def render_predictions(predictions: Predictions, source: str, coverage: float) -> str:
    """The page, for predictions that have been made already."""
    import jinja2
    import markupsafe

    model = predictions.model
    scores = predictions.scores if len(predictions.actual) else None
    plane = Plane(model)
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda text: text if isinstance(text, markupsafe.Markup) else printable(str(text)),
    )
    environment.filters["zip"] = zip
    template = importlib.resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        model=model,
        words=words,
        version=nearwise.__version__,
        source=source,
        target=model.target_name_ or "the target",
        is_classifier=hasattr(model, "classes_"),
        is_held_out=predictions.rows is None,
        scored=len(predictions.actual),
        verdict=_verdict(predictions, scores),
        warnings=words.overlap(predictions) + list(model.warnings_),
        figures=words.figures(scores, coverage) if scores else [],
        classes=_class_lines(scores),
        outcome_plot=scores and as_data_url(_outcome_plot(predictions, scores)),
        k_plot=len(model.k_scores_) > 1 and as_data_url(plots.plot_k_scores(model)),
        importance_plot=as_data_url(plots.plot_importances(model)),
        plane=plane,
        region_plots={k: as_data_url(figure_of(plane.draw(k))) for k in plane.ks()},
        mistakes=worst_mistakes(predictions),
    )


def _outcome_plot(predictions: Predictions, scores: ClassScores | NumberScores) -> Any:
    return (
        plots.draw_confusion(scores)
        if isinstance(scores, ClassScores)
        else plots.draw_predictions(predictions)
    )


def _class_lines(scores: ClassScores | NumberScores | None) -> list[tuple[str, ...]]:
    if not isinstance(scores, ClassScores):
        return []
    return [words.class_figures(scores.classes[at]) for at in scores.commonest(_MOST_CLASSES)]


def _verdict(predictions: Predictions, scores: ClassScores | NumberScores | None) -> tuple[str, str]:
    """A headline, and the figures behind it. A gain counts only if it is twice its standard error."""
    if scores is None:
        return "There are too few rows to judge this model.", "Try it on new rows whose answers are known."
    if isinstance(scores, ClassScores):
        losses = (scores.actual != scores.predicted).astype(float)
        guessing = (scores.actual != scores.commonest(1)[0]).astype(float)
        detail = (
            f"It is right for {words.percent(scores.accuracy)} of rows. Always guessing the commonest class "
            f"would be right for {words.percent(scores.baseline)}."
        )
    else:
        losses, guessing = (
            (predictions.actual - predictions.predicted) ** 2,
            (predictions.actual - predictions.actual.mean()) ** 2,
        )
        detail = (
            f"It misses by {words.amount(scores.mae)} on average. Always guessing the mean would miss by "
            f"{words.amount(float(np.sqrt(guessing).mean()))}."
        )
    gains = guessing - losses
    if predictions.is_seen is not None and predictions.is_seen.mean() > 0.9:
        return "These are training rows, so they cannot judge the model.", detail
    if gains.mean() <= 2 * gains.std() / math.sqrt(len(gains)):
        return "The model is not clearly better than guessing.", detail
    removed = gains.mean() / guessing.mean()
    degree = "far " if removed > 0.75 else "clearly " if removed > 0.25 else "a little "
    return f"The model is {degree}better than guessing.", detail
