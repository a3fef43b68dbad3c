"""nearwise fit"""

import dataclasses
import shlex
from pathlib import Path
from typing import Any

import nearwise
from nearwise import report
from nearwise.cli import files, terminal
from nearwise.cli.options import Fit, Reading
from nearwise.cli.terminal import heading, say, say_table
from nearwise.cli.training import Training, read_training
from nearwise.evaluation import words
from nearwise.runtime import counted, listed, quoted, replacing
from nearwise.tables import MISSING_WORDS, SOURCE, match_names
from nearwise.tables.io import InputError


def run(request: Fit, reading: Reading) -> None:
    name = "model" if request.table == "-" else Path(request.table).name
    output = request.output or f"{Path(name.removesuffix('.gz')).stem}.nearwise"
    if "-" in (output, request.report):
        raise InputError("A model or a report goes to a file, not to standard output. Give it a name.")
    files.check_outputs([output, request.report], [request.table])
    with files.opened(request.table, reading, [request.target]) as table:
        training = read_training(table, request, files.stated_spelling(reading))

    with terminal.working() as progress:
        groups, time = (
            name or (False if request.independent else None)
            for name in (training.roles.group, training.roles.time)
        )
        model = _unfitted(request, training, progress).fit(training.frame, training.targets, groups, time)
        model.set_params(progress=None).metadata_[SOURCE] = training.source
        if request.report:
            progress("Drawing the report", None)
            page = report.render_report(model, source=Path(table.name).name)
            with replacing(request.report) as temporary:  # so that a failure leaves both files as they were
                temporary.write_text(page, "utf-8")
                model.save(output)
        else:
            model.save(output)

    if request.json:
        terminal.say_json(_facts(model, training, output))
    else:
        _tell(model, training, table.name)
        _tell_next(output, request.report)


def _unfitted(request: Fit, training: Training, progress: terminal.Progress) -> Any:
    roles, rows = training.roles, training.frame.height
    if request.k and request.k > rows:
        raise InputError(
            f"--k {request.k} asks for more neighbours than there are: the table has {counted(rows, 'row')}."
        )
    pins = {
        "n_neighbors": request.k,
        "scale": request.scale,
        "metric": request.metric,
        "weights": request.weights,
    }
    settings: dict[str, Any] = {name: value for name, value in pins.items() if value is not None}
    if request.pca is not None:
        settings["pca"] = request.pca or None
    for name in ("balanced", "positive", "threshold", "scoring"):
        if getattr(request, name) is not getattr(Fit, name) and training.task != "classification":
            raise InputError(
                f"--{name} is for classes, and this is regression. Pass --task classification if it is not."
            )
    if training.task == "classification":
        settings |= {
            "class_weight": "balanced" if request.balanced else None,
            "positive": request.positive and _class_named(request.positive, training),
            "threshold": request.threshold,
            "scoring": request.scoring,
        }
    return (nearwise.AutoClassifier if training.task == "classification" else nearwise.AutoRegressor)(
        **settings,
        plain=request.plain,
        ignore=roles.ignore,
        id_column=roles.id,
        categorical=[name for name in roles.categorical if name != roles.target],
        numeric=[name for name in roles.numeric if name != roles.target],
        random_state=request.seed,
        progress=progress,
        device=request.device,
    )


def _class_named(typed: str, training: Training) -> Any:
    labels = {str(label): label for label in training.targets.unique().sort()}
    if not (matches := match_names([typed], list(labels))):
        raise InputError(f"--positive {quoted(typed)} is none of the classes: {listed(list(labels), 12)}.")
    return labels[matches[typed]]


def _facts(model: Any, training: Training, output: str) -> dict[str, Any]:
    return {
        "model": output,
        "task": training.task,
        "target": training.roles.target,
        "classes": getattr(model, "classes_", None),
        "rows": training.frame.height,
        "dropped_rows": training.dropped,
        "columns": [
            {
                "name": column.name,
                "kind": column.kind,
                "left_out": column.left_out,
                "missing": column.missing,
                "importance": importance,
                "remark": training.remarks.get(column.name),
            }
            for column, importance in zip(model.columns_, model.feature_importances_)
        ],
        "id_column": model.id_column_,
        "choices": [dataclasses.asdict(choice) for choice in model.choices_],
        "score": model.scoring_,
        "estimated_score": model.estimated_score_,
        "estimated_score_error": model.estimated_score_error_,
        "baseline_score": model.baseline_score_,
        "estimates": model.estimates_,
        "estimate_errors": model.estimate_errors_,
        "group_column": model.group_column_,
        "time_columns": model.time_columns_,
        "positive": getattr(model, "positive_", None),
        "threshold": getattr(model, "threshold_", None),
        "warnings": model.warnings_,
    }


def _tell(model: Any, training: Training, source: str) -> None:
    target = training.roles.target
    say(f"Learned {quoted(target)} from {counted(training.frame.height, 'row')} of {source}.")
    if len(training.dropped):
        say(
            f"Dropped {counted(len(training.dropped), 'row')} with no target: "
            f"{listed(training.dropped.tolist(), 12)}."
        )

    heading(f"Task: {training.task}")
    if training.reason:
        is_numeric = training.reason != "holds labels"
        other = "regression" if training.task == "classification" else "classification"
        say(f"  The target {training.reason}." + is_numeric * f" Pass --task {other} to overrule.")
    if training.task == "classification":
        say(f"  {counted(len(model.classes_), 'class')}: {listed(model.classes_.tolist(), 12)}")
        if model.threshold_ is not None:
            say(f"  Predicts {quoted(str(model.positive_))} from a probability of {model.threshold_:g} up.")
        for label in map(str, model.classes_):
            if label.lower() in MISSING_WORDS - {"-", "none"}:
                say(
                    f"  {quoted(label)} is kept as a class. If it means no value, "
                    f"pass --missing {shlex.quote(label)}."
                )
    if target in training.remarks:
        say(f"  Labels: {training.remarks[target]}.")

    heading("Columns")
    lines = [
        (
            column.name,
            "" if column.left_out else words.percent(importance, 0),
            "; ".join(filter(None, [str(column), training.remarks.get(column.name)])),
        )
        for column, importance in zip(model.columns_, model.feature_importances_)
    ]
    say_table([("name", "matters", "read as"), *lines], right=[1])
    if kept := words.ids_kept(model):
        say(f"  {kept}")

    heading("Chosen")
    for choice in model.choices_:
        say(f"  {words.choice_line(choice)}")

    heading("Estimated score")
    say(f"  {words.estimate(model)}")
    for warning in model.warnings_:
        say(f"  Warning: {warning}")


def _tell_next(output: str, page: str | None) -> None:
    heading(f"Saved {output}" + (f" and {page}" if page else "") + ". Next:")
    say(f"  nearwise predict {shlex.quote(output)} NEW_ROWS.csv -o predictions.csv")
