"""Holding votes: searching for each query's neighbours, sharing the vote out among them, and counting it."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nearwise.runtime import bound, put_rows
from nearwise.search import NO_TWINS, QUICK, Found, SingleSearch, Snapshot, search
from nearwise.voting.ballots import NO_BUNDLES, Ballots, bundle, new_box
from nearwise.voting.rules import Rule
from nearwise.voting.shares import NO_ROWS, Poll, count_copies, open_poll
from nearwise.voting.votes import Tally, Vote

# Is given a rule's index, some queries' positions, their poll under that rule, and the ballots on each
# output. Called from several threads at once.
Receive = Callable[[int, Any, Poll, list[Ballots]], None]


class Listed(NamedTuple):
    """What the rows in a list of neighbours stand for."""

    counts: np.ndarray  # how many rows each one does; 1 for those past the end
    ballots: list[Ballots]  # on each output


class Voters:
    """The rows of one snapshot, with their ballots: `grouped` by sets of twins, and `singly`."""

    def __init__(self, snapshot: Snapshot, grouped: Listed, singly: Listed, is_averaged: bool) -> None:
        self.snapshot, self.is_averaged, self._listed = snapshot, is_averaged, (grouped, singly)
        self._idle: list[_SinglePoll] = []  # those that no thread is using

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        targets: np.ndarray,
        weights: np.ndarray,
        is_averaged: bool,
        previous: Self | None = None,
        threads: int = 1,
    ) -> Self:
        """`targets` and `weights` are indexed by id. The `previous` voters may spare bundling the twins."""
        by_position = slice(snapshot.rows.shape[0]) if snapshot.ids is None else snapshot.ids
        targets, weights = targets[by_position], weights[by_position] if len(weights) else weights
        twins = snapshot.twins
        if previous and previous.snapshot.twins is twins and previous.is_averaged == is_averaged:
            bundles = [each.bundles for each in previous._listed[0].ballots]  # rows added since have no twins
        else:
            bundles = [bundle(twins.first, values, weights, is_averaged, threads) for values in targets.T]
        grouped = [Ballots(targets, output, weights, each) for output, each in enumerate(bundles)]
        singly = [each._replace(bundles=NO_BUNDLES) for each in grouped]
        return cls(snapshot, Listed(twins.copies, grouped), Listed(NO_TWINS.copies, singly), is_averaged)

    def tally(
        self, queries: Any, own_rows: np.ndarray | None, rules: Sequence[Rule], vote: Vote, threads: int
    ) -> list[Tally]:
        """The result under each rule. The other arguments are those of `poll`."""
        wholes = [vote.new_tally(queries.shape[0]) for _ in rules]

        def receive(rule: int, positions: Any, poll: Poll, ballots: list[Ballots]) -> None:
            for whole, part in zip(
                itertools.chain(*wholes[rule]), itertools.chain(*vote.count(poll, ballots))
            ):
                if len(whole):
                    put_rows(whole, positions, part)

        self.poll(queries, own_rows, rules, receive, threads)
        return wholes

    def tally_one(self, query: np.ndarray, rule: Rule, vote: Vote) -> Tally | None:
        """A short way for one row after another, as a service asks. None leaves the row to `tally`."""
        is_plain = 0 < rule.k <= self.snapshot.count and not callable(rule.weights)
        if not (is_plain and self.snapshot.is_quicker_than(QUICK, rule.k)):
            return None
        try:
            single = self._idle.pop()
        except IndexError:
            single = None
        if single is None or single.rule != rule:
            single = _SinglePoll(self.snapshot, rule, self._listed[rule.wanted().each_twin])
        tally = vote.new_tally(1)
        is_done = single.hold(query) and vote.count_into(tally, single.poll, single.ballots, single.box)
        self._idle.append(single)
        return tally if is_done else None

    def behind(
        self, query: Any, own_rows: np.ndarray | None, rule: Rule, threads: int
    ) -> tuple[np.ndarray, ...]:
        """The position, distance and weight of each row that has a say on one query."""
        polls: list[Poll] = []
        self.poll(
            query, own_rows, [rule], lambda _, __, poll, ___: polls.append(poll), threads, each_twin=True
        )
        (poll,), weights = polls, self._listed[0].ballots[0].weights
        entries = poll.found.starts[0] + np.arange(poll.voters[0])
        entries = entries[poll.shares[entries] != 0]
        rows = poll.found.rows[entries]
        return (
            rows,
            poll.found.distances[entries],
            poll.shares[entries] * (weights[rows] if len(weights) else 1.0),
        )

    def poll(
        self,
        queries: Any,
        own_rows: np.ndarray | None,
        rules: Sequence[Rule],
        receive: Receive,
        threads: int,
        each_twin: bool = False,
    ) -> None:
        """Hand on the polls under each rule, from one search. The rules differ in k and weights alone.

        `own_rows` gives for each query the position of a row to leave out of its vote, or -1.
        """
        widest = max(rules, key=lambda rule: callable(rule.weights))._replace(k=max(rule.k for rule in rules))
        wanted = widest.wanted()
        each_twin = each_twin or wanted.each_twin
        twins = NO_TWINS if each_twin else self.snapshot.twins
        counts, ballots = self._listed[each_twin]
        listed_as = own_rows
        if own_rows is not None and len(twins.first):
            is_grouped = (own_rows >= 0) & (own_rows < len(twins.first))
            listed_as = np.where(is_grouped, twins.first[own_rows * is_grouped], own_rows)

        def deliver(positions: Any, found: Found) -> None:
            own, listed = (NO_ROWS if each is None else each[positions] for each in (own_rows, listed_as))
            poll = open_poll(found, counts, own, listed)
            for index, rule in enumerate(rules):
                rule.share(poll)
                receive(index, positions, poll, ballots)

        k = wanted.k and wanted.k + (own_rows is not None)
        wanted = wanted._replace(k=k, each_twin=each_twin, fewest_queries=64 * len(rules))
        search(self.snapshot, queries, wanted, deliver, threads)


class _SinglePoll:
    """The arrays for a poll of one query, under a rule with a k and named weights. `hold` refills them."""

    def __init__(self, snapshot: Snapshot, rule: Rule, listed: Listed) -> None:
        self.rule, self.ballots = rule, listed.ballots
        self._search = SingleSearch(snapshot, rule.wanted())
        self.poll = open_poll(self._search.found, listed.counts)
        self._count_copies = bound(count_copies, self.poll, listed.counts, NO_ROWS)
        self.box = new_box(self.poll, max(self.ballots, key=lambda each: len(each.bundles.values)))

    def hold(self, query: np.ndarray) -> bool:
        """False if the query needs the driver."""
        if not self._search.run(query):
            return False
        self._count_copies()
        self.rule.share(self.poll)
        return True
