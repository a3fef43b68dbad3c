"""Raw tables in, everything chosen. docs/automatic.md describes the method.

base, models     what users call
task             the training rows, and what is to be learned from them
fitting, saving  a fit from end to end, and its place in the model file
dependence/      copies, groups, time and unlike rows, and the splits that respect them
embedding/       spaces in which near rows have like targets
views, blend     searching and voting in one such space, and in several
trend            allowing for how a neighbour differs from the query
selection/       what to try, and choosing among it
validation       what the trials of one kind of row show
shrinkage        correcting a vote by that
routing          sending each query to the vote that was tried on rows of its kind
diagnostics/     what a model says of itself
"""

from nearwise.auto.models import AutoClassifier, AutoRegressor
