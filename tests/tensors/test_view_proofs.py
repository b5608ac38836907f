import pytest

from shapelab.tensors import TensorError, faults
from shapelab.tensors.proofs import all_view_claims
from shapelab.tensors.proofs.definitions import DEFINITIONS
from shapelab.tensors.proofs.paths import returning_paths
from shapeproof import Prover
from shapeproof.semantics import evaluate


@pytest.fixture(scope="module")
def prover():
    return Prover(timeout=20)


@pytest.mark.parametrize("op", DEFINITIONS)
def test_every_view_claim_is_proved(op, prover):
    # These three have most of the paths, and benchmarks/test_tensors.py takes them to rank 4.
    rank = 3 if op in ("ops.view", "ops.reshape", "ops.flatten") else 4
    claims = list(all_view_claims([op], rank, prover))
    assert [claim.id for claim in claims if not prover.check(claim)] == []
    assert any(f"rank {rank}" in claim.id and claim.example is not None for claim in claims)


@pytest.mark.parametrize(
    ("fault", "op", "aspect"),
    [
        ("slice-length-rounded-down", "prims.slice_in_dim", "shape"),
        ("start-beyond-stop-accepted", "prims.slice_in_dim", "shape"),
        ("collapsed-strides-multiplied", "prims.collapse_view", "element"),
        ("broadcast-keeps-stride", "prims.broadcast_in_dim", "element"),
        ("split-by-float-division", "prims.split_dim", "shape"),
    ],
)
def test_a_planted_fault_is_refuted(fault, op, aspect, prover):
    with faults.planted(fault):
        claims = [claim for claim in all_view_claims([op], 2, prover) if claim.id.endswith(aspect)]
    witness = next(verdict.witness for verdict in map(prover.check, claims) if verdict.status == "refuted")
    if fault == "split-by-float-division":
        assert witness["size0"] > 2**53


def test_each_input_takes_exactly_one_path():
    def clamp(path):
        x = path.unknown("x")
        return min(max(x, 0), 5) if x != 3 else 7

    paths = list(returning_paths(clamp))
    for x in range(-2, 9):
        (result,) = [result for path, result in paths if all(evaluate(fact, {"x": x}) for fact in path.facts)]
        value = result if isinstance(result, int) else evaluate(result.term, {"x": x})
        assert value == (min(max(x, 0), 5) if x != 3 else 7)


def test_unknown_names_are_refused():
    with pytest.raises(TensorError, match="not a view op"):
        list(all_view_claims(["prims.add"]))
    with pytest.raises(TensorError, match="no fault"):
        faults.planted("none")
