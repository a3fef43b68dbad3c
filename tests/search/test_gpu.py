"""The GPU engine under the engines' contract: on a GPU if there is one, and always on CPU tensors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import nearwise as nw
from nearwise.search.engines import gpu
from support.contract import assert_engines_agree
from support.hard_data import KINDS, metrics, rows_and_queries

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow
ROWS = np.random.default_rng(0).normal(size=(9000, 20))


def as_strict_as_cuda(left, right, multiply=torch._int_mm):
    """The CPU takes any shapes and strides. These are the demands of PyTorch's CUDA code and of cuBLAS."""
    assert len(left) > 16
    assert left.shape[1] % 8 == right.shape[1] % 8 == 0 < right.numel()
    assert left.is_contiguous()
    assert right.T.is_contiguous()
    assert left.data_ptr() % 16 == right.data_ptr() % 16 == 0
    return multiply(left, right)


@pytest.fixture(params=["cpu", "cuda"])
def _tensors(request, monkeypatch):
    if request.param == "cpu":
        monkeypatch.setattr(torch, "_int_mm", as_strict_as_cuda)
        monkeypatch.setattr(gpu, "open_device", lambda _: torch.device("cpu"))
    elif not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.mark.usefixtures("_tensors")
class TestEngine:
    @pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
    @given(data=st.data(), k=st.sampled_from([1, 5, 200, 3000]))
    def test_contract(self, dtype, data, k):
        rows, queries = data.draw(rows_and_queries(dtype))
        metric = data.draw(metrics(rows.shape[1], ["euclidean", "cosine", "seuclidean"]))
        assert_engines_agree(rows, queries, metric, k, ["auto"], device="cuda")

    def test_the_widest_rows(self):
        values = KINDS["corners"](np.random.default_rng(0), (12, gpu.MOST_COLUMNS)) * 1.0
        assert_engines_agree(values, values[:2], {"metric": "euclidean"}, 3, ["auto"], device="cuda")

    @pytest.mark.parametrize("kind", ["far clusters", "lattice"])
    def test_little_memory_and_too_many_survivors(self, kind, monkeypatch):
        monkeypatch.setattr(gpu.Gpu, "_free_bytes", lambda _: 200_000)
        monkeypatch.setattr(gpu, "_MOST_CANDIDATES", 50)
        values = KINDS[kind](np.random.default_rng(0), (3000, 6)) * 1.0
        assert_engines_agree(values[40:], values[:40], {"metric": "euclidean"}, 400, ["auto"], device="cuda")

    def test_reduced_precision_settings_change_nothing(self, request):
        before = torch.get_float32_matmul_precision()
        request.addfinalizer(
            lambda: (torch.set_float32_matmul_precision(before), torch.set_default_dtype(torch.float32))
        )
        torch.set_float32_matmul_precision("medium")
        torch.set_default_dtype(torch.float16)
        with torch.autocast("cuda" if torch.cuda.is_available() else "cpu"):
            assert_engines_agree(ROWS[9:], ROWS[:9], {"metric": "cosine"}, 5, ["auto"], device="cuda")

    def test_most_rows_are_ruled_out(self, monkeypatch):
        counts, nominate = [], gpu.nominate_pairs
        monkeypatch.setattr(
            gpu, "nominate_pairs", lambda *each: (counts.append(len(each[0])), nominate(*each))
        )
        nw.Index(ROWS, device="cuda").query(ROWS[:100] + 0.1, 5)
        assert 5 * 100 <= sum(counts) < 40 * 100

    def test_estimators_share_ties_and_take_tensors(self, tmp_path):
        rows, labels = ROWS[:, :4].round(), (ROWS[:, 5] > 0).astype(int)
        device = "cuda" if torch.cuda.is_available() else "cpu"
        tensor = torch.tensor(rows, dtype=torch.bfloat16, device=device, requires_grad=True)
        model = nw.KNeighborsClassifier(device="cuda").fit(tensor, torch.tensor(labels, device=device))
        expected = nw.KNeighborsClassifier().fit(rows, labels).predict_proba(rows[:300] + 0.5)
        assert_array_equal(model.predict_proba(tensor[:300] + 0.5), expected)
        model.save(tmp_path / "model")
        assert [nw.load(tmp_path / "model", each).device for each in ("cpu", "cuda")] == ["cpu", "cuda"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"device": "cuda", "metric": "manhattan"}, "not 'manhattan'"),
        ({"device": "cuda", "algorithm": "kd_tree"}, "brute force"),
        ({"device": "cuda:99"}, "needs a GPU"),
        ({"device": "tpu"}, "device must be"),
    ],
)
def test_what_a_gpu_cannot_do(settings, cause):
    with pytest.raises(ValueError, match=cause):
        nw.Index(ROWS, **settings)


def test_a_gpu_without_int8_products_is_refused_at_once(monkeypatch):
    def unsupported(*_):
        raise RuntimeError("CUBLAS_STATUS_NOT_SUPPORTED")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, _: tensor)
    assert gpu.open_device("cuda") == torch.device("cuda", 0)
    for multiply, cause in ((unsupported, "NOT_SUPPORTED"), (torch.add, "a product was wrong")):
        monkeypatch.setattr(torch, "_int_mm", multiply)
        with pytest.raises(ValueError, match=f"{cause}.*compute capability"):
            nw.Index(ROWS, device="cuda")


def test_a_missing_gpu_is_not_blamed_on_the_file(tmp_path):
    nw.Index(ROWS).save(tmp_path / "index")
    with pytest.raises(ValueError, match=r"^device='cuda:99' needs a GPU"):
        nw.load(tmp_path / "index", "cuda:99")
