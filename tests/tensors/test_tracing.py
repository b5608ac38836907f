import pytest

from shapelab.tensors import GuardError, TensorError, empty, ops, prims, trace


def heads(x, weight):
    first, second = ops.chunk(x @ weight, 2, dim=-1)
    return ops.reshape(first + second, (x.size(0) * x.size(1), -1)), x.size(0) + 1


def test_a_graph_has_the_ops_that_the_function_called():
    graph = trace(heads, empty((2, 3, 4)), empty((4, 6)))
    assert [node.op for node in graph.nodes] == ["ops.matmul", "ops.chunk", "prims.add", "ops.reshape"]
    assert "t1, t2 = ops.chunk(t0, 2, -1)" in str(graph)


def test_a_graph_runs_at_other_sizes():
    result, count = trace(heads, empty((2, 3, 4)), empty((4, 6))).run(empty((5, 7, 3)), empty((3, 8)))
    assert (result.shape, count) == ((35, 4), 6)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (empty((3,)), "fail the guards"),
        (empty((4,), "int8"), "dtype float32, not int8"),
        (empty(()), "rank 1"),
    ],
)
def test_inputs_that_the_graph_does_not_cover_are_refused(other, message):
    graph = trace(lambda x: x[::2] if x.size(0) % 2 == 0 else x, empty((6,)))
    with pytest.raises(GuardError, match=message):
        graph.run(other)


def test_variadic_functions_are_traced():
    graph = trace(lambda *parts: prims.concatenate(list(parts)), empty((2,)), empty((3,)))
    assert graph.run(empty((4,)), empty((5,))).shape == (9,)


def test_a_captured_tensor_is_refused_and_recording_stops():
    captured = empty(())
    with pytest.raises(TensorError, match="pass it in"):
        trace(lambda x: x + captured, empty((2,)))
    assert (captured + captured).shape == ()
