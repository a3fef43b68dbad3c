"""The look that all plots share. Matplotlib's global settings and pyplot are left alone."""

import base64
import io
import warnings
from typing import TYPE_CHECKING, Any

from nearwise.evaluation import words
from nearwise.runtime import printable, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, FAINT, RULE, BLUE, RED = "#1d2733", "#5c6875", "#d5dbe2", "#1f6fb2", "#c8502a"
# After Okabe and Ito: they stay distinct under the common kinds of colour blindness.
CLASS_COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#d55e00",
    "#56b4e9",
    "#7a5195",
    "#b8a900",
    "#6b4226",
)
OTHER_COLOUR = "#98a1ab"


def axes_or_new(ax: "Axes | None", width: float = 4.6, height: float = 3.3) -> "Axes":
    """Figures are small, so that their text can still be read on a phone."""
    if ax is None:
        from matplotlib.figure import Figure

        ax = Figure((width, height), layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(RULE)
    ax.tick_params(color=RULE, labelcolor=FAINT, labelsize=10)
    return ax


def figure_of(ax: "Axes") -> "Figure":
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def literal(text: Any, longest: int = 24, lines: int = 1) -> str:
    """A user's text as a label: short, and never taken for mathematics."""
    label = shortened(printable(words.value(text)), longest * lines)
    return "\n".join(label[at : at + longest] for at in range(0, len(label), longest)).replace("$", r"\$")


def as_data_url(figure: "Figure") -> str:
    """An SVG image whose text the browser draws, so that any script is covered by its fonts."""
    import matplotlib

    image = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "nearwise"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(
            image, format="svg", dpi=160, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def check_model(model: Any) -> None:
    if not hasattr(model, "held_out_"):
        raise ValueError(
            "Reports and plots need a fitted AutoClassifier or AutoRegressor, "
            f"not this {type(model).__name__}."
        )
