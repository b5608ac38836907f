"""The three questions, on graphs made without torch."""

import subprocess
import sys

import pytest

from shapelab.gradual import Graph, Node, Ref, analyse
from shapelab.gradual.walk import Walk
from shapeproof import InputError, Prover
from shapeproof.claims import Search

X, Y = Ref("x"), Ref("y")


def chain(*calls, inputs=("x",)):
    """Each call is an op and its other arguments, applied to the result of the one before."""
    nodes, last = [], X
    for op, *args in calls:
        weights = [Node(f"w{len(nodes)}", "empty", (tuple(arg),)) for arg in args if isinstance(arg, list)]
        args = [Ref(weights[0].name) if isinstance(arg, list) else arg for arg in args]
        nodes += [*weights, Node(f"{op}{len(nodes)}", op, (last, *args))]
        last = Ref(nodes[-1].name)
    return Graph(inputs, tuple(nodes), last)


def has_none(answer):
    return answer.static is None and answer.unknown is None


def test_the_core_does_not_import_torch():
    code = "import sys, shapelab.gradual, shapelab.programs.gradual; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_name_is_one_size_in_every_input():
    answer = analyse(chain(("bmm", Y), inputs=("x", "y")), ["B,3,K", "?,K,K"], ["B == 2 * K", "K == 5"])
    assert (answer.static, answer.output) == (((10, 3, 5), (10, 5, 5)), [10, 3, 5])


def test_the_rank_bound_is_six_unless_it_is_set():
    assert len(analyse(chain(("permute", 5, 4, 3, 2, 1, 0)), ["Dyn"]).static[0]) == 6
    seven = chain(("transpose", 0, 6))
    assert has_none(analyse(seven, ["Dyn"]))
    assert analyse(seven, ["Dyn"]).stay_dyn == ((0, None),)
    assert len(analyse(seven, ["Dyn"], rank_bound=7).static[0]) == 7


def test_view_checks_strides():
    merged = chain(("transpose", 0, 1), ("view", -1))
    assert analyse(merged, ["2,3"]).well_typed is False
    assert 1 in analyse(merged, ["N,M"], ["N + M > 4"]).static[0]
    assert has_none(analyse(merged, ["N,M"], ["N > 1", "M > 1"]))
    assert has_none(analyse(chain(("t",), ("relu",), ("view", -1)), ["N,M"], ["N > 1", "M > 1"]))
    assert analyse(chain(("t",), ("contiguous",), ("view", -1)), ["2,3"]).output == [6]
    assert analyse(chain(("t",), ("view", 3, 2, 2)), ["4,3"]).output == [3, 2, 2]


def test_a_view_of_unknown_strides_is_not_passed():
    answer = analyse(chain(("scaled_dot_product_attention", X, X), ("view", -1)), ["2,2,3,4"])
    assert answer.static is None and "strides" in answer.unknown


def test_sizes_are_not_zero_unless_the_constraints_say_so():
    sevens = chain(("reshape", -1, 7))
    assert analyse(sevens, ["N,2"], ["N < 10"]).static == ((7, 2),)
    assert has_none(analyse(sevens, ["N,2"], ["N < 7"]))
    assert analyse(sevens, ["N,2"], ["N == 0"]).output == [0, 7]


def test_a_mismatch_behind_dyn_is_ill_typed_and_names_both_nodes():
    answer = analyse(chain(("conv2d", [8, 3, 1, 1]), ("conv2d", [4, 16, 1, 1])), ["Dyn"])
    assert answer.well_typed is False
    assert [remark.node.name for remark in answer.conflicts] == ["conv2d0", "conv2d2"]


def test_a_conflict_names_only_the_constraints_that_take_part():
    answer = analyse(chain(("linear", [2, 5])), ["N,C"], ["N > 3", "C > 7"])
    assert answer.well_typed and has_none(answer) and answer.stay_dyn == ((0, 1),)
    assert [remark.message for remark in answer.conflicts if not remark.node] == ["the constraint C > 7"]


def test_contradictory_constraints_have_no_migration():
    answer = analyse(chain(("relu",)), ["N"], ["N > 5", "N < 3"])
    assert answer.well_typed and has_none(answer) and len(answer.conflicts) == 2


def test_an_op_without_a_rule_does_not_hide_a_conflict_elsewhere():
    assert analyse(chain(("mystery",), ("linear", [2, 5])), ["3"]).partial
    assert analyse(chain(("linear", [2, 5]), ("mystery",)), ["3"]).well_typed is False


def branching(walk: Walk):
    walk.name_inputs(["x"])
    walk.apply(Node("n", "size", (X, 0)))
    walk.apply(Node("large", "gt", (Ref("n"), 4)))
    width = 2 if walk.branch(Node("if", "test", (Ref("large"),)), "if") else 3
    walk.apply(Node("y", "view", (X, Ref("n"), width)))
    return Y


@pytest.mark.parametrize(("where", "value"), [(["N > 4"], True), (["N * N < 17"], False), (["N > 3"], None)])
def test_a_branch_is_decided_only_for_the_whole_class(where, value):
    assert [branch.value for branch in analyse(branching, ["N,C"], where).branches] == [value]


def test_a_migration_may_lie_on_either_side_of_a_branch():
    assert analyse(branching, ["N,2"]).static[0][0] > 4
    assert analyse(branching, ["N,3"]).static[0][0] <= 4
    assert has_none(analyse(branching, ["N,5"]))


def test_a_solver_that_gives_up_decides_nothing(monkeypatch):
    monkeypatch.setattr(Prover, "find_point", lambda *_: Search(reason="out of budget"))
    answer = analyse(branching, ["N,C"], ["N * N < 17"])
    assert (answer.well_typed, answer.static, answer.unknown) == (None, None, "out of budget")
    assert not any(branch.removed for branch in answer.branches)


@pytest.mark.parametrize(
    ("inputs", "where", "cause"),
    [
        (["N"], ["M > 1"], "no input has a dimension named M"),
        (["N"], ["N + 1"], "not a condition"),
        (["N"], ["N >"], "constraint 'N >'"),
        (["N", "N"], [], "takes 1 inputs"),
        ("N,3", [], "lists of strings"),
    ],
)
def test_a_bad_question_is_refused(inputs, where, cause):
    with pytest.raises(InputError, match=cause):
        analyse(chain(("relu",)), inputs, where)
