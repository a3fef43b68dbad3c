"""What a column of a raw table is, by one set of rules for the library and the commands.

The rules are plain Python, on a column's distinct values. Polars would hang in a forked process.
"""
