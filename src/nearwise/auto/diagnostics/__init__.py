"""What a model says of itself: its score, intervals, far rows, importances, warnings and explanations."""
