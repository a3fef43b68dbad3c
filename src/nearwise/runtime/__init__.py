"""What every kernel stands on: compilation, vector registers and threads."""
