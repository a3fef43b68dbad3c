"""Finding neighbours: an engine nominates rows, the scorer measures them, a collector keeps them."""

from nearwise.search.driver import TIE_TOLERANCE, Found, Wanted, search
from nearwise.search.engines.pairwise import Precomputed
from nearwise.search.index import Index
from nearwise.search.kernels.batch import Engine
from nearwise.search.kernels.counting_sort import counting_sort
from nearwise.search.kernels.twins import NO_TWINS
from nearwise.search.lists import checked_radius, nearest, within
from nearwise.search.planner import Settings, check_settings
from nearwise.search.ragged import Piece, Ragged, entries_of, join, pack, starts_of
from nearwise.search.rows import LARGEST_VALUE, as_table, column_names, column_order, off_device
from nearwise.search.single import QUICK, SingleSearch
from nearwise.search.snapshot import Snapshot
from nearwise.search.store import RowStore
