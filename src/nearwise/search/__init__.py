"""Finding neighbours: an engine nominates rows, the scorer measures them, a collector keeps them."""
