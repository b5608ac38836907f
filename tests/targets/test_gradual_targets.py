"""The targets `gradual` and `torch-gradual`: no false alarm, and planted faults are found."""

import pytest

from shapelab.campaign.trial import try_programs
from shapelab.findings.script import run_script
from shapelab.gradual import needs
from shapelab.gradual.rules import reshaping
from shapelab.programs import Input, Program, Step
from shapelab.programs.drawing import sample
from shapelab.targets.gradual import TARGET, OwnGradualTarget


def program(shape, *steps, dyn=()):
    return Program("gradual", (Input("x", "tensor", shape, {"dyn": dyn}),), steps)


MERGES_TRANSPOSED = program((2, 3), Step("t", "transpose", ("x", 0, 1)), Step("v", "view", ("t", (6,))))


def test_generated_programs_are_valid():
    assert [TARGET.dialect.problem(drawn) for drawn in sample(TARGET.dialect, 150, 0)] == [None] * 150


@pytest.mark.parametrize(
    "step", [Step("v", "relu", (3,)), Step("v", "linear", ("x", 0, 1)), Step("nn", "relu", ("x",))]
)
def test_a_malformed_program_is_invalid(step):
    assert TARGET.dialect.problem(program((2,), step))


def test_eager_agrees_with_the_checker():
    pytest.importorskip("torch")
    assert not try_programs(TARGET, 40, seed=1, shrink=False).findings


def test_without_torch_the_gradual_guarantee_holds():
    assert not try_programs(OwnGradualTarget(with_torch=False), 40, seed=2, shrink=False).findings


def test_a_view_that_ignores_strides_is_found(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(reshaping.strides, "require_viewable", lambda *_: None)
    (finding,) = try_programs(TARGET, [MERGES_TRANSPOSED], shrink=False).findings
    assert (finding.site.function, finding.site.statement) == ("rule of view", "a migration runs")
    assert run_script(finding.script)[0] is False  # the script's process has no planted fault


def test_treating_dyn_as_a_mismatch_breaks_the_guarantee(monkeypatch):
    monkeypatch.setattr(needs, "equal", lambda a, b: a == b)
    linear = program((2, 3), Step("v", "linear", ("x", 3, 1)), dyn=(1,))
    (finding,) = try_programs(OwnGradualTarget(with_torch=False), [linear], shrink=False).findings
    assert finding.site.statement == "less precise stays well typed"


def test_pytorch_does_not_check_strides_in_view():
    pytest.importorskip("torch")
    from shapelab.targets.torch_gradual import TARGET as PEER

    (finding,) = try_programs(PEER, [MERGES_TRANSPOSED], shrink=False).findings
    assert (finding.site.function, finding.site.statement) == ("rule of view", "a migration runs")
    assert "from shapelab" not in finding.script
    assert run_script(finding.script)[0] is True
