"""A page that shows how good an automatic model is, and its plots. docs/report.md describes them.

Matplotlib and Jinja2 are imported when they are first needed.
"""

from nearwise.report.page import render_predictions, render_report, write_report
from nearwise.report.plots import (
    plot_calibration,
    plot_confusion,
    plot_importances,
    plot_k_scores,
    plot_predictions,
)
from nearwise.report.regions import plot_regions

__all__ = [
    "plot_calibration",
    "plot_confusion",
    "plot_importances",
    "plot_k_scores",
    "plot_predictions",
    "plot_regions",
    "render_predictions",
    "render_report",
    "write_report",
]
