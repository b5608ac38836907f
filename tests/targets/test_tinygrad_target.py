"""The target `tinygrad`: right answers are proved, and a wrong one is blamed on its own rule."""

import pytest

from scalar_programs import program
from shapelab.campaign.trial import try_programs
from source_edits import edited, run_fault

pytest.importorskip("tinygrad")
from shapelab.targets.tinygrad_index import TARGET

SPLIT_SUM = program(("mul", "n", 4), ("add", "v0", "m"), ("floor_div", "v1", 4), ("bounds", "v2"), n=5, m=1)
SUM = program(("add", "n", "m"), ("bounds", "v0"), n=9, m=2)


def test_right_folds_and_bounds_are_proved():
    trial = try_programs(TARGET, [SPLIT_SUM, SUM])
    assert not trial.findings
    assert trial.tally.claims == trial.tally.count("proved") >= 3


@pytest.mark.parametrize(
    ("module", "function", "old", "new", "shown_by"),
    [
        ("divandmod", "fold_divmod_general", "+ const//c + rem", "+ 1 + const//c + rem", SPLIT_SUM),
        ("ops", "UOp._min_max.func", "s0_vmax+s1_vmax", "s0_vmax+s1_vmin", SUM),
    ],
)
def test_a_planted_fault_is_blamed_on_its_statement_and_its_script_passes_once_mended(
    module, function, old, new, shown_by
):
    with edited(f"tinygrad.uop.{module}", function, old, new):
        [finding] = try_programs(TARGET, [shown_by], shrink=False).findings
        assert run_fault(finding.script)
    assert old.replace(" ", "") in finding.site.statement.replace(" ", "")
    assert run_fault(finding.script) is None
    assert "shapelab" not in finding.script


def test_generated_programs_give_no_finding_that_its_script_does_not_show():
    trial = try_programs(TARGET, 60, seed=1, shrink=False)
    assert trial.tally.count("proved") > 100
    assert all(finding.kind == "crash" or run_fault(finding.script) for finding in trial.findings)
