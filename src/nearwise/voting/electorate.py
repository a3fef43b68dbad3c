"""Holding votes: searching for each query's neighbours, and sharing the vote out among them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearwise.search.driver import TIE_TOLERANCE, Found, Wanted, search
from nearwise.search.ragged import Ragged, entries_of
from nearwise.search.snapshot import Snapshot
from nearwise.search.twins import NO_TWINS
from nearwise.voting.ballots import NO_BUNDLES, Ballots, Bundles, bundle
from nearwise.voting.shares import Poll, open_poll, share_out
from nearwise.voting.weights import WEIGHTINGS, call_weights

_NO_ROWS, _NO_WEIGHTS = np.empty(0, np.int64), np.empty(0)
_EVERYONE = np.iinfo(np.int64).max


class Rule(NamedTuple):
    """Who votes, and with what weight."""

    k: int  # 0 for every row within the radius
    weights: Any
    share_ties: bool = True
    radius: Any = np.inf


# Is given a rule's index, some queries' positions, their poll under that rule, and the ballots on each
# output. Called from several threads at once.
Count = Callable[[int, Any, Poll, list[Ballots]], None]


class _Bundled(NamedTuple):
    counts: np.ndarray
    bundles: list[Bundles]


class Electorate:
    """The rows of one snapshot as voters. `targets` and `weights` are indexed by id."""

    def __init__(
        self,
        snapshot: Snapshot,
        targets: np.ndarray,
        weights: np.ndarray,
        averaged: bool,
        previous: Any = None,
    ) -> None:
        self.snapshot, self.averaged = snapshot, averaged
        by_position = slice(snapshot.rows.shape[0]) if snapshot.ids is None else snapshot.ids
        targets, weights = targets[by_position], weights[by_position] if len(weights) else weights
        twins, outputs = snapshot.twins, range(targets.shape[1])
        if previous is not None and previous.snapshot.twins is twins and previous.averaged == averaged:
            self._bundled: _Bundled = previous._bundled  # rows added since then have no twins
        else:
            bundles = [bundle(twins, targets[:, output], weights, averaged) for output in outputs]
            self._bundled = _Bundled(np.bincount(twins.first, minlength=len(twins.first)), bundles)
        self._single = [Ballots(targets, output, weights, NO_BUNDLES) for output in outputs]
        self._grouped = [each._replace(bundles=of) for each, of in zip(self._single, self._bundled.bundles)]

    def voters(self, each_twin: bool) -> tuple[np.ndarray, list[Ballots]]:
        """How many twins each listed row stands for, and the ballots on each output."""
        return (_NO_ROWS, self._single) if each_twin else (self._bundled.counts, self._grouped)

    def vote(
        self,
        queries: Any,
        own_rows: np.ndarray | None,
        rules: Sequence[Rule],
        count: Count,
        threads: int,
        each_twin: bool = False,
    ) -> None:
        """Count the votes under each rule, from one search. The rules differ in k and weights alone.

        `own_rows` gives for each query the position of a row to leave out of its vote, or -1.
        """
        share_ties, radius, k = rules[0].share_ties, rules[0].radius, max(rule.k for rule in rules)
        # Twins can vote as one only if they all get the same share.
        any_given = any(callable(rule.weights) for rule in rules)
        each_twin = each_twin or any_given or not share_ties
        twins = NO_TWINS if each_twin else self.snapshot.twins
        counts, ballots = self.voters(each_twin)
        listed_as = own_rows
        if own_rows is not None and len(twins.first):
            is_grouped = (own_rows >= 0) & (own_rows < len(twins.first))
            listed_as = np.where(is_grouped, twins.first[own_rows * is_grouped], own_rows)

        def deliver(positions: Any, found: Found) -> None:
            own, listed = (_NO_ROWS if each is None else each[positions] for each in (own_rows, listed_as))
            poll = open_poll(found, counts, own, listed)
            for index, rule in enumerate(rules):
                is_given = callable(rule.weights)
                given = _given_weights(poll, rule) if is_given else _NO_WEIGHTS
                weighting = 0 if is_given else WEIGHTINGS.index(rule.weights or "uniform")
                share_out(poll, rule.k or _EVERYONE, share_ties and k > 0, weighting, given)
                count(index, positions, poll, ballots)

        wanted = Wanted(
            k and k + (own_rows is not None), radius, share_ties and k > 0, each_twin, not any_given
        )
        search(self.snapshot, queries, wanted._replace(fewest_queries=64 * len(rules)), deliver, threads)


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
        listed, _ = Ragged(np.append(0, np.cumsum(sizes)), distances, entries).per_query()
    weights = call_weights(rule.weights, listed, sizes)
    if rule.share_ties and len(weights):  # a function of rank must not tell equally distant rows apart
        is_first = np.diff(distances, prepend=0) > TIE_TOLERANCE * distances
        is_first[(np.cumsum(sizes) - sizes)[sizes > 0]] = True
        runs = np.cumsum(is_first) - 1
        weights = (np.bincount(runs, weights) / np.bincount(runs))[runs]
    given = np.zeros(len(found.rows))
    given[entries] = weights
    return given
