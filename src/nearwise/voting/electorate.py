"""Holding votes: searching for each query's neighbours, and sharing the vote out among them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nearwise.search.driver import Found, search
from nearwise.search.snapshot import Snapshot
from nearwise.search.twins import NO_TWINS
from nearwise.voting.ballots import NO_BUNDLES, Ballots, Bundles, bundle
from nearwise.voting.rules import Rule
from nearwise.voting.shares import NO_ROWS, Poll, open_poll

# Is given a rule's index, some queries' positions, their poll under that rule, and the ballots on each
# output. Called from several threads at once.
Count = Callable[[int, Any, Poll, list[Ballots]], None]


class Electorate:
    """The rows of one snapshot as voters. `targets` and `weights` are indexed by id."""

    def __init__(
        self,
        snapshot: Snapshot,
        targets: np.ndarray,
        weights: np.ndarray,
        averaged: bool,
        previous: Any = None,
        threads: int = 1,
    ) -> None:
        self.snapshot, self.averaged = snapshot, averaged
        self.idle: list[Any] = []  # each `SingleVote` that no thread is using
        by_position = slice(snapshot.rows.shape[0]) if snapshot.ids is None else snapshot.ids
        targets, weights = targets[by_position], weights[by_position] if len(weights) else weights
        twins, outputs = snapshot.twins, range(targets.shape[1])
        if previous is not None and previous.snapshot.twins is twins and previous.averaged == averaged:
            self._bundles: list[Bundles] = previous._bundles  # rows added since then have no twins
        else:
            self._bundles = [bundle(twins.first, values, weights, averaged, threads) for values in targets.T]
        self._single = [Ballots(targets, output, weights, NO_BUNDLES) for output in outputs]
        self._grouped = [each._replace(bundles=of) for each, of in zip(self._single, self._bundles)]

    def voters(self, each_twin: bool) -> tuple[np.ndarray, list[Ballots]]:
        """How many twins each listed row stands for, and the ballots on each output."""
        return (NO_TWINS.copies, self._single) if each_twin else (self.snapshot.twins.copies, self._grouped)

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
        widest = max(rules, key=lambda rule: callable(rule.weights))._replace(k=max(rule.k for rule in rules))
        wanted = widest.wanted()
        each_twin = each_twin or wanted.each_twin
        twins = NO_TWINS if each_twin else self.snapshot.twins
        counts, ballots = self.voters(each_twin)
        listed_as = own_rows
        if own_rows is not None and len(twins.first):
            is_grouped = (own_rows >= 0) & (own_rows < len(twins.first))
            listed_as = np.where(is_grouped, twins.first[own_rows * is_grouped], own_rows)

        def deliver(positions: Any, found: Found) -> None:
            own, listed = (NO_ROWS if each is None else each[positions] for each in (own_rows, listed_as))
            poll = open_poll(found, counts, own, listed)
            for index, rule in enumerate(rules):
                rule.share(poll)
                count(index, positions, poll, ballots)

        k = wanted.k and wanted.k + (own_rows is not None)
        wanted = wanted._replace(k=k, each_twin=each_twin, fewest_queries=64 * len(rules))
        search(self.snapshot, queries, wanted, deliver, threads)
