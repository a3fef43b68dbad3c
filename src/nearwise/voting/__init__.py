"""From lists of neighbours to predictions: shares of the vote, ballots, and their count."""
