"""The engine behind ``device="cuda"``: tensor cores rule rows out, and the CPU's scorer measures the rest.

Each point is rounded to int8 on a scale of its own. Products of int8 are summed exactly in int32,
so the bound holds whatever TF32 or reduced-precision settings are in force: nothing here is a
floating-point matrix product. Every operation also runs on CPU tensors, which is how it is tested.

With x' and q' the rounded row and query, e the row's rounding error, and R the reach plus the
query's error, a row in reach has ``|x' - q'| <= R + e``. Squared and rearranged, that is

    (|x'|² - e²) - 2 x'.q' - 2 R e  <=  R² - |q'|²
"""

from typing import Any, NamedTuple

import numpy as np

from nearwise.metrics import CEILING, MARGIN, Probes, Space, reach
from nearwise.runtime import ProcessLock, kernel, require
from nearwise.search import costs
from nearwise.search.engines.scan import nominate_pairs
from nearwise.search.kernels.batch import WHOLE, Batch, Engine, Stripe

MOST_COLUMNS = 1 << 17  # so that 127² times this fits int32
# The test runs in float32. Each of its few roundings is at most 2⁻²⁴ of the four squares' sum.
_ROUNDING = 2.0**-18
_FARTHEST = 2.0**62  # beyond every pair of clamped points, and its square fits float32
_ALIGNMENT = 32  # PyTorch's int8 product wants over 16 rows, and other sizes in multiples of 8
_BYTES_PER_PAIR = 10  # a product, a test value and a flag
_FIRST_TILE = 2048  # rows
_MOST_CANDIDATES = 1 << 22


def open_device(name: str) -> Any:
    """The PyTorch device of that name, which must be a GPU that is there."""
    torch = require("torch", extra="gpu")
    index = int(name.partition(":")[2] or 0)
    if not torch.cuda.is_available() or index >= torch.cuda.device_count():
        raise ValueError(f"device={name!r} needs a GPU, but PyTorch finds {torch.cuda.device_count()}.")
    device = torch.device("cuda", index)
    if fault := _fault_in_products(torch, device):
        raise ValueError(
            f"device={name!r} cannot multiply int8 matrices ({fault}). That takes compute capability 8.0, "
            "or 7.0 with a PyTorch built for CUDA 12.3 or later."
        )
    return device


def _fault_in_products(torch: Any, device: Any) -> str | None:
    """`_int_mm` is private, and cuBLAS has it for some GPUs and layouts only. So try the one in use."""
    codes = np.random.default_rng(0).integers(-127, 128, (_ALIGNMENT, _ALIGNMENT))
    tensor = torch.from_numpy(codes.astype(np.int8)).to(device)
    try:
        products = torch._int_mm(tensor, tensor.T).cpu().numpy()
    except (AttributeError, RuntimeError) as error:
        return str(error)
    return None if (products == codes @ codes.T).all() else "a product was wrong"


class Coded(NamedTuple):
    """Points on the device, as ``codes * steps``."""

    codes: Any  # int8, padded with zeros
    steps: Any  # float32
    squares: Any  # float64: of the rounded point
    errors: Any  # float64: the length of what was rounded away


def _padded(count: int) -> int:
    return -(-count // _ALIGNMENT) * _ALIGNMENT


class Gpu(Engine):
    """Holds the rounded rows on the device, and tests a tile of them at a time."""

    name = "cuda"
    fewest_queries = most_queries = 4096

    def __init__(self, space: Space, members: np.ndarray, device: Any) -> None:
        self._torch = torch = require("torch", extra="gpu")
        self._space, self._device = space, device
        # In random order, the first tiles are a fair sample and give tight bounds.
        self._members = np.random.default_rng(0).permutation(members)
        self._centre = self._upload(np.median(space.sample(self._members[:255]), axis=0))
        self._busy = ProcessLock()  # one tile in memory at a time
        count = _padded(len(members))
        self._codes = torch.zeros((count, _padded(space.columns)), dtype=torch.int8, device=device)
        self._steps, self._row_terms, self._errors = torch.zeros(
            (3, count), dtype=torch.float32, device=device
        )
        self._row_terms.fill_(np.inf)  # the padding passes no test
        values, row_scales, column_scales = space.points
        at_once = 1 + self._free_bytes() // (256 * space.columns)
        for first in range(0, len(members), at_once):
            rows = self._members[first : first + at_once]
            points = self._upload(values[rows]).double()
            if len(row_scales):
                points *= self._upload(row_scales[rows, None])
            coded = self._round((points * self._upload(column_scales)).clamp(-CEILING, CEILING))
            some = slice(first, first + len(rows))
            self._codes[some], self._steps[some] = coded.codes[: len(rows)], coded.steps
            self._row_terms[some] = coded.squares * (1 - _ROUNDING) - coded.errors**2 * (1 + _ROUNDING)
            self._errors[some] = coded.errors

    def _upload(self, array: np.ndarray) -> Any:
        return self._torch.from_numpy(array).to(self._device)

    def _free_bytes(self) -> int:
        if self._device.type != "cuda":
            return 1 << 28
        cuda = self._torch.cuda
        cached = cuda.memory_reserved(self._device) - cuda.memory_allocated(self._device)
        return min(cuda.mem_get_info(self._device)[0] + cached, 1 << 33)

    def _round(self, points: Any) -> Coded:
        offsets = points - self._centre
        # No product of two steps can underflow.
        steps = (offsets.abs().amax(dim=1) / 127).clamp(min=2.0**-60).float()
        codes = (offsets / steps.double()[:, None]).round().clamp(-127, 127)
        rounded = codes * steps.double()[:, None]
        squares = (rounded * rounded).sum(dim=1)
        errors = (offsets - rounded).square().sum(dim=1).sqrt() * MARGIN + 2.0**-48 * squares.sqrt()
        padding = (0, _padded(points.shape[1]) - points.shape[1], 0, _padded(len(points)) - len(points))
        return Coded(
            self._torch.nn.functional.pad(codes.to(self._torch.int8), padding), steps, squares, errors
        )

    def cost(self, k: int) -> float:
        return costs.GPU_ROW * len(self._members) + costs.GPU_NEIGHBOUR * k

    def search(self, batch: Batch, stripe: Stripe = WHOLE) -> None:
        probes = self._space.locate(batch.queries, np.float64)
        queries = self._round(self._upload(probes.points))
        widest = (
            max(1, self._free_bytes() // (2 * _BYTES_PER_PAIR * len(queries.codes) * _ALIGNMENT)) * _ALIGNMENT
        )
        first, size = 0, _padded(max(_FIRST_TILE, 4 * batch.collector.k))
        while first < len(self._codes):
            # A tile as large as all before it holds about k new neighbours, which bounds the survivors.
            tile = slice(first, min(first + min(size, widest), len(self._codes)))
            self._search_tile(tile, queries, probes, batch)
            first, size = tile.stop, max(size, tile.stop)

    def _search_tile(self, tile: slice, queries: Coded, probes: Probes, batch: Batch) -> None:
        torch, count, k = self._torch, len(probes.points), batch.collector.k
        with self._busy, torch.autocast(self._device.type, enabled=False):
            values = torch._int_mm(queries.codes, self._codes[tile].T)[:count] * self._steps[tile]
            torch.addcmul(self._row_terms[tile], values, -2 * queries.steps[:, None], out=values)
            if k and tile.start == 0:
                # Nothing is ruled out until each query has a bound. Its k likeliest rows give one.
                likeliest = values.topk(min(k, tile.stop, len(self._members)), largest=False).indices
                values.scatter_(1, likeliest, np.inf)
                owners = np.repeat(np.arange(count), likeliest.shape[1])
                nominate_pairs(owners, self._members[likeliest.cpu().numpy().ravel()], batch)

            reaches = np.empty(count)
            _measure_reaches(probes, batch.collector.bounds, reaches)
            radii = (self._upload(reaches) + queries.errors).clamp(max=_FARTHEST)
            limits = radii * radii * (1 + _ROUNDING) - queries.squares * (1 - _ROUNDING) + 2.0**-120
            values.addcmul_(-2 * radii.float()[:, None], self._errors[tile])
            passed = values <= limits.float()[:, None]
            del values
            # The list of survivors has no fixed size. If it would be too long, it is made in parts.
            at_once = (
                count
                if int(passed.count_nonzero()) <= _MOST_CANDIDATES
                else 1 + _MOST_CANDIDATES // passed.shape[1]
            )
        for first in range(0, count, at_once):
            owners, rows = passed[first : first + at_once].nonzero().cpu().numpy().T
            nominate_pairs(first + owners, self._members[tile.start + rows], batch)


@kernel
def _measure_reaches(probes: Probes, bounds: np.ndarray, out: np.ndarray) -> None:
    for query in range(len(out)):
        out[query] = reach(probes, query, bounds[query])
