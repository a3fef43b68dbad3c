"""The report: one HTML page that needs no other file, no network and no script."""

import importlib.resources
import os
from typing import Any

import nearwise
from nearwise.evaluation import ClassScores, NumberScores, Predictions, judge, rows_behind_estimate, words
from nearwise.report import plots
from nearwise.report.canvas import as_data_url, check_model, figure_of
from nearwise.report.mistakes import worst_mistakes
from nearwise.report.regions import Plane
from nearwise.report.tables import PageTable
from nearwise.runtime import printable, replacing

_MOST_CLASSES = 30


def write_report(
    model: Any, path: str | os.PathLike[str], X: Any = None, y: Any = None, **options: Any
) -> None:
    """Write the report to a file. It shows some rows of the data.

    Parameters
    ----------
    model : AutoClassifier or AutoRegressor
        A fitted model.
    path : str or path
        An existing file is replaced only by a complete one.
    X, y : a table and its true targets, optional
        The rows to score. Without them, the rows that the fit held out are scored.
    **options
        `source`, `coverage` and `row_numbers`, as for `render_report`.
    """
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
    """Make the report: an HTML page of scores, plots and mistakes. It shows some rows of the data.

    Parameters
    ----------
    model : AutoClassifier or AutoRegressor
        A fitted model.
    X, y : a table and its true targets, optional
        The rows to score. Without them, the rows that the fit held out are scored.
    source : str
        The table's name, for the heading.
    coverage : float
        The share of true values that a regressor's intervals should hold.
    row_numbers : integers, optional
        What to call the rows of `X`, in place of 1, 2, 3...

    Returns
    -------
    str
        The page. It needs no other file, no network and no script.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nearwise import AutoClassifier
    >>> model = AutoClassifier(plain=True).fit(*load_iris(return_X_y=True))
    >>> "far better than guessing" in render_report(model)
    True
    """
    check_model(model)
    return render_predictions(Predictions.of(model, X, y, coverage, row_numbers), source, coverage)


def render_predictions(predictions: Predictions, source: str, coverage: float) -> str:
    """As `render_report`, for predictions that have been made already.

    Parameters
    ----------
    predictions : nearwise.evaluation.Predictions
        Of an automatic model. Those for new rows must still have their `rows`.
    source, coverage
        As for `render_report`. `coverage` is the one that the predictions were made with.

    Returns
    -------
    str
    """
    import jinja2
    import markupsafe

    model = predictions.model
    scores = predictions.scores if len(predictions.actual) else None
    plane, overlap, estimate = Plane(model), words.overlap(predictions), words.estimate(model)
    classes = calibration = calibration_plot = None
    if isinstance(scores, ClassScores):
        classes = _class_table(scores)
        if scores.calibration:
            calibration, calibration_plot = _calibration_table(scores), plots.draw_calibration(scores)
    columns = PageTable(("column", "read as"), [(each.name, str(each)) for each in model.columns_])
    shares = model.feature_importances_[model.feature_importances_ > 0]
    mistakes = worst_mistakes(predictions)
    tables = [classes, calibration, columns, *(each.table for each in mistakes)]
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda text: text if isinstance(text, markupsafe.Markup) else printable(str(text)),
    )
    template = importlib.resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        model=model,
        words=words,
        version=nearwise.__version__,
        source=source,
        target=model.target_name_ or "the target",
        is_classifier=hasattr(model, "classes_"),
        is_held_out=predictions.rows is None,
        held_out_rows=len(model.held_out_.positions) and rows_behind_estimate(model),
        scored=len(predictions.actual),
        verdict=judge(predictions),
        estimate="" if any(estimate in warning for warning in overlap) else estimate,
        warnings=overlap + list(model.warnings_),
        figures=words.figures(scores, coverage) if scores else [],
        notes=words.figure_notes(scores) if scores else [],
        scores=scores,
        classes=classes,
        calibration=calibration,
        calibration_plot=calibration_plot and as_data_url(calibration_plot),
        columns=columns,
        table_widths=sorted({table.width() for table in tables if table}),
        outcome_plot=scores and as_data_url(_outcome_plot(predictions, scores)),
        k_plot=len(model.k_scores_) > 1 and as_data_url(plots.plot_k_scores(model)),
        importance_plot=as_data_url(plots.plot_importances(model)),
        are_shares_equal=len(shares) > 1 and shares.min() == shares.max(),
        plane=plane,
        region_plots={k: as_data_url(figure_of(plane.draw(k))) for k in plane.ks()},
        mistakes=mistakes,
    )


def _outcome_plot(predictions: Predictions, scores: ClassScores | NumberScores) -> Any:
    return (
        plots.draw_confusion(scores)
        if isinstance(scores, ClassScores)
        else plots.draw_predictions(predictions)
    )


def _class_table(scores: ClassScores) -> PageTable:
    lines = [words.class_figures(scores.classes[at]) for at in scores.commonest(_MOST_CLASSES)]
    return PageTable(words.CLASS_HEADINGS, lines, right=(1, 2, 3, 4))


def _calibration_table(scores: ClassScores) -> PageTable:
    lines = [words.calibration_figures(each) for each in scores.calibration]
    return PageTable(words.CALIBRATION_HEADINGS, lines, right=(1, 2, 3))
