"""From cells as typed to the numbers, dates and categories that a model takes."""
