"""Raw tables in, everything chosen. docs/automatic.md describes the method.

frames, columns     a table as numbered cells, and which columns are of use
space, features     cells as coordinates
learning, recipes   coordinates in which near rows have like targets
views, blend        searching and voting in those spaces
selection           choosing among them, and scoring the choice on other rows
honesty             intervals, far rows, importances and warnings
explaining, models  what users call
"""
