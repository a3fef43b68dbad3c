"""The spaces of metrics that take places or bits."""

import numpy as np

from nearwise.auto.embedding.curves import Curve, Curves
from nearwise.auto.embedding.features import MOST_ONE_HOT
from nearwise.auto.task import Task
from nearwise.metrics import are_radians
from nearwise.runtime import listed
from nearwise.tables import CATEGORY, NUMBER, words_in

_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}


def place_space(task: Task) -> Curves:
    """Latitude and longitude in radians, from two columns in either order and in radians or degrees."""
    names = [column.name for column in task.columns]
    if [column.kind for column in task.columns] != [NUMBER, NUMBER]:
        raise ValueError(
            f"The haversine metric takes two columns of numbers, latitude and longitude, "
            f"not {listed(names)}. Ignore the others."
        )
    sizes, (first, second) = np.nanmax(np.abs(task.cells), axis=0), (set(words_in(name)) for name in names)
    is_named = (first | second) & (_LATITUDE | _LONGITUDE)
    is_swapped = first & _LONGITUDE or second & _LATITUDE if is_named else sizes[0] > 90
    order = [1, 0] if is_swapped else [0, 1]
    unit = 1.0 if are_radians(sizes[order]).all() else np.pi / 180
    if not are_radians(unit * sizes[order]).all():
        raise ValueError(f"Columns {listed(names)} are no latitude and longitude, in degrees or in radians.")
    medians = np.nanmedian(task.cells, axis=0)
    return Curves.side_by_side(
        [Curve(at, np.array([0.0, 1.0]), unit * np.array([[0], [1], [medians[at]]]), False) for at in order]
    )


def bit_space(task: Task, scaled: Curves) -> Curves:
    """`scaled`, with no bit set for an empty number or for a level that no training row has."""
    curves = []
    for curve in scaled.curves:
        column, points = task.columns[curve.column], curve.points.copy()
        if len(column.levels) + bool(column.missing) > MOST_ONE_HOT:
            raise ValueError(
                f"A metric on bits takes up to {MOST_ONE_HOT} levels, and {column.name!r} has more."
            )
        if column.kind == CATEGORY:
            points[points < 1] = 0
        else:
            points[-1, 0] = 0
        curves.append(curve._replace(points=points))
    return Curves(curves)
