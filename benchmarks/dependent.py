"""Whether scores, intervals and probabilities hold on copies, new groups, later rows and rare classes.

NEARWISE_DATA=folder python -m benchmarks.dependent [PART ...] [--only NAMES] [--seeds 3]

copies       made-up tables with repeated rows, tried on fresh rows
cases        tables with groups or dates that the models were mended on
real         tables with groups or dates that nothing was tuned on
rare         tables with a rare class
independent  shuffled tables: --save FILE under one version of nearwise, --against FILE under another

A score is R² or accuracy. A gap is the stated score less the true one, so a positive gap is a boast.
An error is the RMSE, or the root of the Brier score. Intervals are asked to hold 90%.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

import nearwise as nw
from benchmarks.dependent_tables import CASES, COPIES, INDEPENDENT, RARE, REAL


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def show(value, style):
    """Nothing for a figure that does not apply, such as a classifier's coverage."""
    return "" if pd.isna(value) else format(value, style)


def geometric_mean(ratios):
    return np.exp(np.log(ratios).mean())


def fit(table, X, y, **told):
    return (nw.AutoClassifier if table.is_classification else nw.AutoRegressor)(progress=False).fit(
        X, y, **told
    )


def error_of(model, table, X, y):
    if table.is_classification:
        misses = model.predict_proba(X) - (y[:, None] == model.classes_)
        return float(np.sqrt(np.mean(np.sum(misses**2, axis=1))))
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


def interval_figures(model, table, X, y):
    if table.is_classification:
        return {"coverage": np.nan, "width": np.nan}
    low, high = model.predict_interval(X, coverage=0.9).T
    return {"coverage": float(np.mean((low <= y) & (y <= high))), "width": float(np.mean(high - low))}


def score_figures(model, table, X, y):
    stated, true = model.estimated_score_, model.score(X, y)
    return {"stated": stated, "true": true, "gap": stated - true, **interval_figures(model, table, X, y)}


def lightgbm_error(table, X, y, test_X, test_y):
    """Default LightGBM's error. It goes without the group column, whose values are all new in the test."""
    import lightgbm

    def convert(frame):
        columns = []
        for name in X.columns.drop([table.groups] if table.groups else []):
            column = frame[name]
            if column.dtype.kind == "M":
                column = (column - X[name].min()) / pd.Timedelta(days=1)
            elif not pd.api.types.is_numeric_dtype(column):
                levels = X[name].dropna().unique()
                column = column.where(column.isin(levels)).astype(pd.CategoricalDtype(sorted(levels)))
            columns.append(column)
        return pd.concat(columns, axis=1, ignore_index=True)  # it refuses names with punctuation

    job = lightgbm.LGBMClassifier if table.is_classification else lightgbm.LGBMRegressor
    model = job(random_state=0, verbose=-1).fit(convert(X), y)
    return error_of(model, table, convert(test_X), test_y)


def copies(tables, options):
    print_header(
        "Table", "Stated", "On fresh rows", "Gap in standard errors", "Worst seed's", "Covered, %", "Range, %"
    )
    rows = {}
    for name, table in tables.items():
        runs = []
        for X, y, test_X, test_y in table.splits(options.seeds):
            model = fit(table, X, y)
            runs.append(score_figures(model, table, test_X, test_y) | {"noise": model.estimated_score_error_})
        runs = pd.DataFrame(runs)
        gaps, covered = runs["gap"] / runs["noise"], 100 * runs["coverage"]
        rows[name] = {"worst": gaps.abs().max(), "covered": covered.mean()}
        print_row(
            name,
            f"{runs['stated'].mean():.3f} ± {runs['noise'].mean():.3f}",
            f"{runs['true'].mean():.3f}",
            f"{gaps.mean():+.1f}",
            f"{max(gaps, key=abs):+.1f}",
            show(covered.mean(), ".1f"),
            "" if table.is_classification else f"{covered.min():.1f} to {covered.max():.1f}",
        )
    rows = pd.DataFrame(rows).T
    print(f"\n- Worst gap of any seed: {rows['worst'].max():.1f} standard errors. Target: within 3.")
    if rows["covered"].notna().any():
        print(f"- Covered: {rows['covered'].min():.1f}% to {rows['covered'].max():.1f}%. Target: 86% to 94%.")


def measure_mode(table, mode, X, y, test_X, test_y):
    """One split's figures, with the group or time column left to be found, told, or dropped."""
    if mode == "unnamed":
        X, test_X = X.drop(columns=table.groups), test_X.drop(columns=table.groups)
    told = {"groups": table.groups, "time": table.time} if mode == "told" else {}
    model = fit(table, X, y, **told)
    figures = score_figures(model, table, test_X, test_y)
    if mode == "found":
        figures["found"] = float(
            model.group_column_ == table.groups if table.groups else table.time in model.time_columns_
        )
    if mode == "told":
        figures["error"] = error_of(model, table, test_X, test_y)
        figures["lightgbm"] = lightgbm_error(table, X, y, test_X, test_y)
    return figures | model.estimates_


def summarise_mode(title, rows, target):
    """Each table counts once, by its mean over the splits."""
    if rows.empty:
        return
    line = f"mean gap {rows['gap'].mean():+.3f}, mean absolute gap {rows['gap'].abs().mean():.3f}"
    if rows["coverage"].notna().any():
        line += f"; covered {rows['coverage'].mean():.1%}, on the worst table {rows['coverage'].min():.1%}"
    print(f"- {title} (tables: {len(rows)}): {line}. Target: {target}.")


def groups_and_time(tables, options):
    kinds = ["like", "new_groups", "later", "unlike"]
    print_header(
        *("Table", "Mode", "Found", "Stated", "True", "Gap", "Covered, %", "Worst split's, %"),
        *("Error over LightGBM's", *(f"`{kind}`" for kind in kinds)),
    )
    rows = []
    for name, table in tables.items():
        splits = list(table.splits(options.seeds))
        for mode in ("found", "told", "unnamed") if table.groups else ("found", "told"):
            runs = pd.DataFrame([measure_mode(table, mode, *split) for split in splits])
            means = runs.mean().to_dict()
            found = means.get("found", np.nan)
            ratio = means["error"] / means["lightgbm"] if mode == "told" else np.nan
            rows.append(means | {"table": name, "mode": mode, "found": found, "ratio": ratio})
            print_row(
                name,
                mode,
                {0: "no", 1: "yes"}.get(found, "sometimes") if mode == "found" else "",
                f"{means['stated']:.3f}",
                f"{means['true']:.3f}",
                f"{means['gap']:+.3f}",
                show(100 * means["coverage"], ".1f"),
                show(100 * runs["coverage"].min(), ".1f"),
                show(ratio, ".2f"),
                *(show(means.get(kind), ".3f") for kind in kinds),
            )
    rows = pd.DataFrame(rows).set_index("table")
    found, told, unnamed = (rows[rows["mode"] == mode] for mode in ("found", "told", "unnamed"))
    target = "within 0.15 and erring low; 83% covered"
    print()
    summarise_mode("Left to be found", found, target)
    summarise_mode("Of those, always found", found[found["found"] == 1], target)
    summarise_mode("Told", told, target)
    summarise_mode("Unnamed", unnamed, "75% covered")
    ratios = told["ratio"]
    print(
        f"- Told, error over LightGBM's: geometric mean {geometric_mean(ratios):.3f}, "
        f"worst {ratios.max():.2f} ({ratios.idxmax()}). Target: at most 1.05."
    )


def measure_rare(table, X, y, test_X, test_y):
    model = fit(table, X, y)
    probabilities, classes = model.predict_proba(test_X), model.classes_
    prior = np.mean(y[:, None] == classes, axis=0)
    rarest = prior.argmin()
    return {
        "share": prior[rarest],
        # scikit-learn clips a probability of 0, so the loss is finite. "least" gives such a 0 away.
        "loss": log_loss(test_y, probabilities, labels=classes),
        "prior_loss": log_loss(test_y, np.tile(prior, (len(test_y), 1)), labels=classes),
        "least": probabilities.min(),
        "auc": roc_auc_score(test_y == classes[rarest], probabilities[:, rarest]),
        "k": max(choice.n_neighbors for choice in model.choices_),
    }


def rare(tables, options):
    print_header(
        "Table", "Rarest class, %", "Log loss", "The prior's", "Least probability", "Its AUC", "Largest k"
    )
    below_prior, least = 0, 1.0
    for name, table in tables.items():
        runs = pd.DataFrame([measure_rare(table, *split) for split in table.splits(options.seeds)])
        means = runs.mean()
        below_prior += means["loss"] < means["prior_loss"]
        least = min(least, runs["least"].min())
        print_row(
            name,
            f"{100 * means['share']:.1f}",
            f"{means['loss']:.4f}",
            f"{means['prior_loss']:.4f}",
            f"{runs['least'].min():.2g}",
            f"{means['auc']:.3f}",
            str(runs["k"].max()),
        )
    print(f"\n- Log loss below the constant prior's: {below_prior} of {len(tables)} tables. Target: all.")
    print(f"- Least probability: {least:.2g}. Target: above 0.")


def measure_independent(table, X, y, test_X, test_y):
    fit(table, X[:300], y[:300])  # loading and compiling kernels is no part of a fit's time
    start = time.perf_counter()
    model = fit(table, X, y)
    seconds = time.perf_counter() - start
    error = error_of(model, table, test_X, test_y)
    return {"error": error, **interval_figures(model, table, test_X, test_y), "seconds": seconds}


def independent(tables, options):
    targets = {"error": "within 1%", "width": "within 10%", "seconds": "at most 2"}
    before = json.loads(options.against.read_text()) if options.against else {}
    compared = ["Error ratio", "Width ratio", "Seconds ratio", "Covered before, %"] if before else []
    print_header("Table", "Error", "Mean width", "Covered, %", "Seconds to fit", *compared)
    saved, ratios = {}, {}
    for name, table in tables.items():
        figures = measure_independent(table, *table.split(0))
        cells = [
            f"{figures['error']:.4g}",
            show(figures["width"], ".4g"),
            show(100 * figures["coverage"], ".1f"),
            f"{figures['seconds']:.1f}",
        ]
        if before:
            old = before.get(name, {})
            ratios[name] = {figure: figures[figure] / old.get(figure, np.nan) for figure in targets}
            cells += [show(ratio, ".3f") for ratio in ratios[name].values()]
            cells.append(show(100 * old.get("coverage", np.nan), ".1f"))
        print_row(name, *cells)
        saved[name] = {figure: value for figure, value in figures.items() if not np.isnan(value)}
        if options.save:  # after each table, so that a run cut short is not lost
            options.save.write_text(json.dumps(saved, indent=2) + "\n")
    print()
    for figure, column in pd.DataFrame(ratios).T.dropna(axis=1, how="all").items():
        print(
            f"- {figure.capitalize()} ratio: geometric mean {geometric_mean(column):.3f}, "
            f"worst {column.max():.3f} ({column.idxmax()}). Target: {targets[figure]}."
        )


PARTS = {
    "copies": (copies, COPIES),
    "cases": (groups_and_time, CASES),
    "real": (groups_and_time, REAL),
    "rare": (rare, RARE),
    "independent": (independent, INDEPENDENT),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the tables to measure")
    parser.add_argument("--seeds", type=int, default=3, help="for made-up tables and splits by group")
    parser.add_argument("--save", type=Path, metavar="FILE", help="where `independent` writes its figures")
    parser.add_argument("--against", type=Path, metavar="FILE", help="saved figures to divide them by")
    options = parser.parse_args()
    parts = options.parts or list(PARTS)
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"no part {unknown[0]}; choose from {', '.join(PARTS)}")
    names = [name for part in parts for name in PARTS[part][1]]
    if unknown := [name for name in options.only or [] if name not in names]:
        parser.error(f"no table {unknown[0]}; choose from {', '.join(names)}")
    if options.seeds < 1:
        parser.error("--seeds must be 1 or more")
    if (options.save or options.against) and "independent" not in parts:
        parser.error("--save and --against are for the part `independent`")
    # The models warn of new groups and later rows, which are the very rows that they are given here.
    warnings.simplefilter("ignore", UserWarning)
    for part in parts:
        run, tables = PARTS[part]
        tables = {name: table for name, table in tables.items() if name in (options.only or names)}
        if tables:
            print(f"\n## {part}\n")
            run(tables, options)


if __name__ == "__main__":
    main()
