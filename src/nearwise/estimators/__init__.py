"""Models with scikit-learn's names, parameters and methods."""
