import itertools

import pytest

torch = pytest.importorskip("torch")

from shapelab.pytorch.tensors import size_graph  # noqa: E402
from shapelab.pytorch.tensors.executor import TorchExecutor  # noqa: E402
from shapelab.pytorch.tensors.outcomes import Result, difference  # noqa: E402
from shapelab.tensors import LazyTensor, TensorError, empty, ops, prims, trace  # noqa: E402

X = LazyTensor("x", (7, 2))
Y = LazyTensor("y", (3,), symbolic_dims=(False,))


def test_a_traced_graph_computes_on_real_tensors_what_metadata_predicts():
    graph = trace(lambda x: prims.sum(ops.permute(x[1:], (1, 0)) / x.size(1), 0), empty((3, 4), "int64"))
    real = torch.arange(30).view(5, 6)
    result = graph.run(real, executor=TorchExecutor())
    assert torch.equal(result, (real[1:].T / 6).sum(0))
    assert repr(TorchExecutor().describe(result)) == repr(graph.run(empty((5, 6), "int64")))


def test_pytorch_runs_a_lowered_size_with_truncating_division():
    lowered = size_graph.lower((X.size(0) + -2 * Y.size(0)) / (X.size(1) + -3))
    assert "aten::size" in str(lowered.graph)
    assert lowered.verdict.status == "proved"
    for rows, columns in itertools.product(range(12), (0, 1, 2, 5, 6)):
        assert lowered(x=torch.empty(rows, columns), y=torch.empty(3)) == int((rows - 6) / (columns - 3))
    with pytest.raises(RuntimeError, match="division by 0"):
        lowered(x=torch.empty(1, 3), y=torch.empty(3))
    with pytest.raises(TensorError, match="fixed size"):
        lowered(x=torch.empty(1, 1), y=torch.empty(4))


def test_a_lowering_that_rounds_down_is_refuted(monkeypatch):
    monkeypatch.setattr(
        size_graph, "_truncating_division", lambda g, a, b: g.insert("aten::floordiv", [a, b])
    )
    with pytest.raises(TensorError, match="refuted"):
        size_graph.lower((X.size(0) + -9) / 2)


@pytest.mark.parametrize(
    ("got", "eager", "aspect"),
    [
        (Result((1, 2), (9, 1), 0, "bool"), Result((1, 2), (2, 1), 0, "bool"), None),
        (Result((0, 2), (9, 9), 9, "bool"), Result((0, 2), (2, 1), 0, "bool"), None),
        (Result((2, 2), (1, 2), 0, "bool"), Result((2, 2), (2, 1), 0, "bool"), "strides"),
        (Result((1,), (1,), 1, "bool"), Result((1,), (1,), 0, "bool"), "offset"),
        (Result((0,), (1,), 0, "int8"), Result((0,), (1,), 0, "bool"), "dtype"),
    ],
)
def test_only_what_matters_is_a_difference(got, eager, aspect):
    assert (difference([got], [eager]) or [None])[0] == aspect
