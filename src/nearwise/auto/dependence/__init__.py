"""Rows that depend on each other: copies, groups and time, and the splits that respect them."""
