"""From lists of neighbours to predictions.

`Voters` searches, a `Rule` shares the vote out among the neighbours,
and `ClassVote` or `ValueVote` counts it.
"""

from nearwise.voting.ballots import Ballots, Bundles, bundle
from nearwise.voting.counts import NO_WINNER, Classes
from nearwise.voting.labels import ClassLabels, merge_classes, number_labels, weigh_classes
from nearwise.voting.rules import NO_WEIGHTS, Rule
from nearwise.voting.shares import Poll
from nearwise.voting.voters import Listed, Voters
from nearwise.voting.votes import ClassVote, Tally, ValueVote, Vote, nearest_wins, quantile_of
from nearwise.voting.weights import WEIGHTINGS, check_weighting
