"""Votes on one query after another, as a service holds them."""

import numpy as np

from nearwise.runtime.jit import bound
from nearwise.search.single import SingleSearch
from nearwise.voting.ballots import new_box
from nearwise.voting.electorate import Electorate
from nearwise.voting.rules import Rule
from nearwise.voting.shares import NO_ROWS, count_copies, open_poll


class SingleVote:
    """The poll, ballots and box of a vote with a k, named weights and one output. `hold` refills them."""

    def __init__(self, electorate: Electorate, rule: Rule) -> None:
        self.rule = rule
        wanted = rule.wanted()
        self._search = SingleSearch(electorate.snapshot, wanted)
        twin_counts, (self.ballots,) = electorate.voters(wanted.each_twin)
        self.poll = open_poll(self._search.found, twin_counts)
        self._count_copies = bound(count_copies, self.poll, twin_counts, NO_ROWS)
        self.box = new_box(self.poll, self.ballots)

    def hold(self, query: np.ndarray) -> bool:
        """False if the query needs `Electorate.vote`."""
        if not self._search.run(query):
            return False
        self._count_copies()
        self.rule.share(self.poll)
        return True
