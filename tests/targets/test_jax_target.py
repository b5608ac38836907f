"""The target `jax`: right answers are proved, and a wrong one is blamed on the constraint that caused it."""

import pytest

from scalar_programs import program
from shapelab.campaign.trial import try_programs
from source_edits import edited, run_fault

pytest.importorskip("jax")
from shapelab.targets.jax_shapes import TARGET

REMAINDER = program(("mod", "n", 3), ("gt", "v0", 0), ("static", "v1"), kind="size", n=5)


def test_right_folds_are_proved_and_an_inconclusive_comparison_claims_nothing():
    folded = program(("mul", "n", 4), ("floor_div", "v0", 2), ("maximum", "v1", 2), kind="size", n=3)
    trial = try_programs(TARGET, [folded, REMAINDER])
    assert (trial.findings, trial.tally.refused) == ([], 0)
    assert trial.tally.claims == trial.tally.count("proved") >= 2


def test_an_empty_size_is_no_false_alarm_though_jax_takes_dimensions_to_be_positive():
    trial = try_programs(TARGET, [program(("gt", "n", 0), ("bounds", "n"), kind="size", n=n) for n in (0, 3)])
    assert not trial.findings and trial.tally.count("proved") == 4


def test_a_planted_fault_is_blamed_on_its_statement_and_its_script_passes_once_mended():
    place = ("jax._src.export.shape_poly_decision", "_DecisionByElimination.add_implicit_constraints_term")
    with edited(*place, "t_e, 0)  # m >= 0", "t_e, 1)"):
        [finding] = try_programs(TARGET, [REMAINDER], shrink=False).findings
        assert run_fault(finding.script)
    assert finding.site.function == place[1] and finding.site.statement.endswith("t_e, 0)")
    assert finding.claim["vars"] == {"n": [1, None]}
    assert run_fault(finding.script) is None
    assert "shapelab" not in finding.script


def test_generated_programs_give_no_finding_that_its_script_does_not_show():
    trial = try_programs(TARGET, 60, seed=1, shrink=False)
    assert trial.tally.count("proved") > 100
    assert all(finding.kind == "crash" or run_fault(finding.script) for finding in trial.findings)
