"""A rule says who votes and with what weight: what to search for, and how to share the vote out."""

from typing import Any, NamedTuple

import numpy as np

from nearwise.runtime import check_count
from nearwise.search import TIE_TOLERANCE, Ragged, Wanted, entries_of, starts_of
from nearwise.voting.shares import Poll, share_out
from nearwise.voting.weights import WEIGHTINGS, call_weights

NO_WEIGHTS = np.empty(0)
_EVERYONE = np.iinfo(np.int64).max


class Rule(NamedTuple):
    k: int  # 0 for every row within the radius
    weights: Any
    share_ties: bool = True
    radius: Any = np.inf

    @classmethod
    def nearest(cls, n_neighbors: Any, weights: Any, ties: str) -> "Rule":
        """From a user's settings."""
        if type(n_neighbors) is not int or n_neighbors < 1:
            check_count(n_neighbors, "n_neighbors")
        return cls(int(n_neighbors), weights, ties == "share")

    def wanted(self) -> Wanted:
        """What a search must find. Twins can vote as one only if they all get the same share."""
        is_given = callable(self.weights)
        each_twin = is_given or not self.share_ties
        return Wanted(
            self.k, self.radius, self.share_ties and self.k > 0, each_twin, allow_fewer=not is_given
        )

    def share(self, poll: Poll) -> None:
        """Fill in the poll's shares."""
        is_given = callable(self.weights)
        given = _given_weights(poll, self) if is_given else NO_WEIGHTS
        weighting = 0 if is_given else WEIGHTINGS.index(self.weights or "uniform")
        share_out(poll, self.k or _EVERYONE, self.share_ties and self.k > 0, weighting, given)


def _given_weights(poll: Poll, rule: Rule) -> np.ndarray:
    """Each entry's weight from a user's function, which sees distances as `kneighbors` lists them."""
    found = poll.found
    is_own_listed = poll.own_entries >= 0
    sizes = np.full(len(found.sizes), rule.k) if rule.k else found.sizes - is_own_listed
    entries = entries_of(found.starts, sizes)
    entries += entries >= np.repeat(np.where(is_own_listed, poll.own_entries, _EVERYONE), sizes)
    distances = found.distances[entries]
    if rule.k:
        listed = distances.reshape(-1, rule.k)
    else:
        listed, _ = Ragged(starts_of(sizes), distances, entries).per_query()
    weights = call_weights(rule.weights, listed, sizes)
    if rule.share_ties and len(weights):  # a function of rank must not tell equally distant rows apart
        is_first = np.diff(distances, prepend=0) > TIE_TOLERANCE * distances
        is_first[(np.cumsum(sizes) - sizes)[sizes > 0]] = True
        runs = np.cumsum(is_first) - 1
        weights = (np.bincount(runs, weights) / np.bincount(runs))[runs]
    given = np.zeros(len(found.rows))
    given[entries] = weights
    return given
