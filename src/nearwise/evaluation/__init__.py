"""Scores, predictions beside the truth, and explanations: computed once as data, and put into words."""

from nearwise.evaluation import sums, words
from nearwise.evaluation.blocks import Block, Grid, Heading, as_plain_text
from nearwise.evaluation.explanation import Background, Explanation, Neighbour, gap_sizes, reasons
from nearwise.evaluation.predictions import Assessment, Predictions, assess, rows_at_once
from nearwise.evaluation.scores import ClassScores, NumberScores, r_squared
from nearwise.evaluation.walkthrough import Style, explanation_blocks
from nearwise.evaluation.words import balanced_estimate, ids_kept
