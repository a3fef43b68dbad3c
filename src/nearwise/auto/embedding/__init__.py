"""Spaces in which near rows have like targets. `base.Embedding` is all that the rest of `auto` knows."""
