"""What each command can be told. This is imported for --help, so it imports nothing heavy."""

from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Argument, Option

Table = Annotated[
    str, Argument(metavar="TABLE", help="CSV or the like, Parquet, xlsx or JSON Lines; - for standard input.")
]
Model = Annotated[str, Argument(metavar="MODEL", help="A model that `nearwise fit` or Python has saved.")]
Json = Annotated[bool, Option("--json", help="Give the result as JSON.")]
Report = Annotated[str | None, Option(metavar="FILE.html", help="Also write a page with plots.")]
Device = Annotated[Literal["cpu", "cuda"], Option(help="Where to search; cuda needs a GPU and PyTorch.")]
Coverage = Annotated[float, Option(help="The share of true values that intervals are to hold.")]


def _columns(purpose: str) -> object:
    return Option(metavar="COLUMNS", help=f"{purpose} Repeat the option, or use commas.")


@dataclass(kw_only=True)
class Reading:
    """For the files that cannot be made sense of unaided."""

    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row holds names.")
    ] = None
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="What is between cells; 'tab' for tabs.")
    ] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as cp1251 or shift_jis.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")] = None
    skip: Annotated[list[str] | None, Option(metavar="LINES", help="Lines to leave out, such as 1-3,88.")] = (
        None
    )
    pad: Annotated[bool, Option("--pad", help="Fill out short rows with empty cells.")] = False
    missing: Annotated[list[str] | None, Option(metavar="WORD", help="A word that stands for no value.")] = (
        None
    )
    decimal: Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark.")] = None
    dates: Annotated[Literal["day-first", "month-first"] | None, Option(help="How to read 01/02/2024.")] = (
        None
    )


@dataclass(kw_only=True)
class Fit:
    """Learn to predict one column from the others."""

    table: Table
    target: Annotated[
        str,
        Option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The column to predict: a name, a position from 1, or 'last'.",
        ),
    ]
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="MODEL", help="By default, the table's name with .nearwise."),
    ] = None
    report: Report = None
    json: Json = False
    task: Annotated[
        Literal["classification", "regression"] | None, Option(help="By default, told from the target.")
    ] = None
    id: Annotated[str | None, Option("--id", metavar="COLUMN", help="The column that names the rows.")] = None
    ignore: Annotated[list[str] | None, _columns("Leave these out.")] = None
    categorical: Annotated[list[str] | None, _columns("Take these as categories.")] = None
    numeric: Annotated[list[str] | None, _columns("Take these as numbers.")] = None
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows that share this belong together: fit for new groups.")
    ] = None
    time: Annotated[str | None, Option(metavar="COLUMN", help="When each row was: fit for later rows.")] = (
        None
    )
    independent: Annotated[bool, Option("--independent", help="Look for no group or time column.")] = False
    case: Annotated[
        Literal["keep", "ignore"] | None, Option(help="Whether 'a' and 'A' are two categories or one.")
    ] = None
    plain: Annotated[
        bool,
        Option(
            "--plain", help="Textbook kNN: z-scores, Euclidean distance, equal votes, k by cross-validation."
        ),
    ] = False
    k: Annotated[int | None, Option("--k", "-k", min=1, metavar="N", help="The number of neighbours.")] = None
    scale: Annotated[
        Literal["none", "minmax", "standard", "quantile"] | None, Option(help="How to scale numbers.")
    ] = None
    metric: Annotated[str | None, Option(metavar="NAME", help="Such as euclidean or manhattan.")] = None
    weights: Annotated[str | None, Option(metavar="NAME", help="Such as uniform or distance.")] = None
    pca: Annotated[int | None, Option(min=0, metavar="N", help="Reduce to N axes; 0 for never.")] = None
    balanced: Annotated[bool, Option("--balanced", help="Let every class weigh the same, however rare.")] = (
        False
    )
    positive: Annotated[
        str | None, Option(metavar="LABEL", help="The class to look for; by default the rarer of two.")
    ] = None
    threshold: Annotated[
        float | None, Option(metavar="P", help="Predict that class if its probability is at least this.")
    ] = None
    scoring: Annotated[
        Literal["accuracy", "balanced_accuracy", "f1", "roc_auc", "average_precision", "neg_log_loss"] | None,
        Option(metavar="NAME", help="What to be good at, such as roc_auc, average_precision or f1."),
    ] = None
    seed: Annotated[int, Option(min=0, metavar="N", help="For the choices that are made at random.")] = 0
    device: Device = "cpu"


@dataclass(kw_only=True)
class Predict:
    """Add a prediction to every row of a table."""

    model: Model
    table: Table
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="By default, CSV on standard output.")
    ] = None
    format: Annotated[
        Literal["csv", "tsv", "jsonl", "parquet", "xlsx"] | None,
        Option(help="By default, told from the file's name."),
    ] = None
    json: Annotated[bool, Option("--json", help="Short for --format jsonl.")] = False
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column for each class.")] = False
    coverage: Coverage = 0.9
    device: Device = "cpu"
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Predict on the workers of this Dask scheduler.")
    ] = None


@dataclass(kw_only=True)
class Evaluate:
    """Score a model on rows whose answers are known."""

    model: Model
    table: Table
    target: Annotated[
        str | None,
        Option(
            "--target", "-t", metavar="COLUMN", help="The column of answers, if not named as in training."
        ),
    ] = None
    report: Report = None
    json: Json = False
    coverage: Coverage = 0.9
    device: Device = "cpu"


@dataclass(kw_only=True)
class Explain:
    """Walk through one prediction, step by step."""

    model: Model
    table: Table
    row: Annotated[int, Option(min=1, metavar="N", help="Which row; the first under the header is 1.")] = 1
    all: Annotated[bool, Option("--all", help="Show every neighbour and every column.")] = False
    json: Json = False
    device: Device = "cpu"
