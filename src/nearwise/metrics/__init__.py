"""What a distance is: `catalogue` defines each metric, `scorer` measures it, and `space` bounds it."""

from nearwise.metrics.catalogue import DEFINITIONS, are_radians
from nearwise.metrics.norms import (
    LANES,
    LARGEST,
    MAGNITUDES,
    MISMATCHES,
    NO_NORM,
    SAFE_LOW,
    SQUARES,
    Formula,
    Pair,
    combine,
    term,
)
from nearwise.metrics.pairwise import is_distance_object, unpacked
from nearwise.metrics.resolve import NAMED_POWERS, Metric, definition_of, resolve_metric
from nearwise.metrics.scorer import distance, measure_inverse_lengths
from nearwise.metrics.space import (
    CEILING,
    MARGIN,
    Points,
    Probes,
    Space,
    coordinate,
    coordinates,
    fetch_ahead,
    is_clamped,
    padded,
    plain_points,
    reach,
)
