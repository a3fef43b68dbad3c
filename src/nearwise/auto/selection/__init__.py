"""What to try, choosing among it on held-out rows, and scoring that choice on others."""
