"""Raw tables in, everything chosen. docs/automatic.md describes the method.

frames, columns, targets     a table as numbered cells, and which columns are of use
task, ordering               the rows of a fit, in an order that their contents decide
jobs, blas, progress         how its work is run
space, features              cells as coordinates
springs, learning, recipes   coordinates in which near rows have like targets
trend, views, blend          searching and voting in those spaces
choices, selection           what to try, choosing among it, and scoring the choice on other rows
honesty                      intervals, far rows, importances and warnings
fitting, saving              all that a fit learns, and its place in the model file
explaining, summary          a prediction and a model, in words
base, models                 what users call
"""
