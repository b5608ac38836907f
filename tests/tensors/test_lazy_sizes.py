import pytest

from shapelab.tensors import LazyTensor, TensorError
from shapeproof.printing import show
from shapeproof.semantics import evaluate

X = LazyTensor("x", (7, 2, 0), symbolic_dims=(True, False, False))


def test_a_node_has_a_static_value_and_is_symbolic_if_any_operand_is():
    fixed, mixed = X.size(1) * X.size(1), X.size(0) + X.size(1)
    assert (fixed.static_value, fixed.is_symbolic) == (4, False)
    assert (mixed.static_value, mixed.is_symbolic) == (9, True)


def test_a_tensor_with_no_information_is_symbolic():
    assert LazyTensor("y", (3,)).size(0).is_symbolic


def test_equal_nodes_are_shared():
    again = LazyTensor("x", [7, 2, 0], [True, False, False])
    assert X.size(0) / X.size(1) is again.size(-3) / again.size(1)
    assert X.size(0) + X.size(1) is not X.size(0) * X.size(1)
    assert len(list((X.size(0) * X.size(0) + X.size(0)).walk())) == 3


@pytest.mark.parametrize(("sign", "divisor", "quotient"), [(1, 2, 3), (-1, 2, -3), (1, -2, -3), (-1, -2, 3)])
def test_division_truncates_in_the_static_value_and_in_the_term(sign, divisor, quotient):
    node = sign * X.size(0) / divisor
    assert node.static_value == evaluate(node.term, {"x_size0": 7}) == quotient


def test_division_refuses_zero():
    with pytest.raises(TensorError, match="divided by zero"):
        X.size(0) / X.size(2)


def test_only_symbolic_sizes_lower_to_variables():
    assert show((X.size(0) / X.size(1)).term) == "cdiv(x_size0, 2)"


def test_a_deep_chain_is_walked_without_recursion():
    node = X.size(0)
    for _ in range(3000):
        node += X.size(1)
    assert node.tensors() == [X]
