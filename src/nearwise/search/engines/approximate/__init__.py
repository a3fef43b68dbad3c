"""``algorithm="approximate"``: faiss nominates rows where that is faster, and may miss some."""

from nearwise.search.engines.approximate.clusters import load_faiss
from nearwise.search.engines.approximate.tuning import FEWEST_ROWS, Request, Tuner

__all__ = ["FEWEST_ROWS", "Request", "Tuner", "load_faiss"]
