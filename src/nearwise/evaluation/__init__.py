"""Scores, predictions beside the truth, and explanations: computed once as data, and put into words."""

from nearwise.evaluation import sums, words
from nearwise.evaluation.blocks import Block, Grid, Heading, as_plain_text
from nearwise.evaluation.explanation import Background, Explanation, Neighbour, PriorShare, gap_sizes, reasons
from nearwise.evaluation.kinds import (
    LATER,
    LIKE,
    NEW_GROUPS,
    SCORE_WORDS,
    UNLIKE,
    expectation,
    lowest_kind,
    other_expectations,
    rows_behind_estimate,
    rows_of_kind,
    scores_differ,
)
from nearwise.evaluation.predictions import Assessment, Predictions, assess, rows_at_once
from nearwise.evaluation.ranking import ranking_scores
from nearwise.evaluation.scores import (
    ClassScores,
    NumberScores,
    class_codes,
    r_squared,
    score_classes,
    score_numbers,
)
from nearwise.evaluation.verdict import judge
from nearwise.evaluation.walkthrough import Style, explanation_blocks
from nearwise.evaluation.words import balanced_estimate, ids_kept
