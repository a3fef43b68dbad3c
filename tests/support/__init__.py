"""Oracles and data that the tests share."""
