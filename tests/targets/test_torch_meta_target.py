import ast

import pytest

pytest.importorskip("torch")

from shapelab.campaign.trial import try_programs
from shapelab.programs import Input, Program, Step
from shapelab.targets.torch_meta import TARGET


def program(api, op, *args, dtype="float32"):
    """`op` on x, a transposed n by 3 matrix, and perhaps on y, a matrix of floats."""
    x = Step("x", "tensor", (("n", 3), (1,), (), 0), {"dtype": dtype})
    y = Step("y", "tensor", ((3, 3), (), (), 0), {"dtype": "float32"})
    return Program("tensor", (Input("n", "size", 4),), (x, y, Step("z", op, args)), {"api": api})


def run_fault(script):
    scope = {"__name__": __name__}
    exec(script, scope)
    return scope["fault"]()


@pytest.mark.parametrize(
    ("faulty", "site", "aspect"),
    [
        (program("_refs", "ops.pad", "x", (0, 0)), "torch._refs.constant_pad_nd", "strides"),
        (program("_prims", "prims.concatenate", ("x", "y"), 0, dtype="int32"), "torch._prims.cat", "dtype"),
        (
            program("torch", "ops.matmul", "x", "y", dtype="int16"),
            "torch.matmul",
            "accepts what eager refuses",
        ),
    ],
)
def test_a_real_disagreement_is_found_with_a_script_that_needs_only_torch(faulty, site, aspect):
    (finding,) = try_programs(TARGET, [faulty], shrink=False).findings
    assert (finding.site.function, finding.site.statement) == (site, aspect)
    imports = [node for node in ast.walk(ast.parse(finding.script)) if isinstance(node, ast.ImportFrom)]
    assert not any(node.module.startswith("shape") for node in imports)
    assert site in run_fault(finding.script)


def test_the_shared_rule_for_elementwise_strides_is_one_finding():
    x = Step("x", "tensor", ((2, 1), (), (), 0), {"dtype": "float32"})
    y = Step("y", "tensor", ((1, 1, 2), (1,), (), 0), {"dtype": "float32"})
    programs = [
        Program("tensor", (), (x, y, Step("z", op, ("x", "y"))), {"api": api})
        for op in ("prims.add", "prims.lt")
        for api in ("torch", "_refs")
    ]
    assert list(try_programs(TARGET, programs, shrink=False).hits.values()) == [4]


def test_a_script_passes_once_the_fault_is_mended(monkeypatch):
    (finding,) = try_programs(TARGET, [program("_refs", "ops.pad", "x", (0, 0))], shrink=False).findings
    monkeypatch.setattr("torch._refs.constant_pad_nd", lambda tensor, amounts: tensor.clone())
    assert run_fault(finding.script) is None


@pytest.mark.parametrize("api", ["torch", "_refs", "_prims"])
def test_an_op_that_agrees_is_compared_at_other_sizes_too(api):
    trial = try_programs(TARGET, [program(api, "prims.rev", "x", (0,))])
    assert trial.findings == []
    assert trial.tally.statistics["points compared with eager"] > 1
