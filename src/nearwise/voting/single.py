"""Votes on one query after another, as a service holds them."""

import numpy as np

from nearwise.search.driver import Wanted
from nearwise.search.single import SingleSearch
from nearwise.voting.ballots import new_box
from nearwise.voting.electorate import Electorate, Rule
from nearwise.voting.shares import count_copies, open_poll, share_out
from nearwise.voting.weights import WEIGHTINGS

_NO_ROWS, _NO_WEIGHTS = np.empty(0, np.int64), np.empty(0)


class SingleVote:
    """The poll, ballots and box of a vote with a k, named weights and one output. `hold` refills them."""

    def __init__(self, electorate: Electorate, rule: Rule) -> None:
        self.rule = rule
        self._weighting = WEIGHTINGS.index(rule.weights or "uniform")
        wanted = Wanted(rule.k, ties=rule.share_ties, each_twin=not rule.share_ties)
        self._search = SingleSearch(electorate.snapshot, wanted)
        self._twin_counts, (self.ballots,) = electorate.voters(wanted.each_twin)
        self.poll = open_poll(self._search.found, self._twin_counts, _NO_ROWS, _NO_ROWS)
        self.box = new_box(self.poll, self.ballots)

    def hold(self, query: np.ndarray) -> bool:
        """False if the query needs `Electorate.vote`."""
        if not self._search.run(query):
            return False
        count_copies(self.poll, self._twin_counts, _NO_ROWS)
        share_out(self.poll, self.rule.k, self.rule.share_ties, self._weighting, _NO_WEIGHTS)
        return True
