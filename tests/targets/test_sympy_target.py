"""The target `sympy`, on faults that sympy 1.14 is known to have."""

import pytest
import sympy

from scalar_programs import program
from shapelab.campaign.trial import try_programs
from shapelab.findings.script import run_script
from shapelab.targets.sympy_core import TARGET

on_sympy_1_14 = pytest.mark.skipif(not sympy.__version__.startswith("1.14"), reason="these faults are 1.14's")

SQUARES_A_REMAINDER = program(("mod", "k", 3), ("mul", "v0", 2), ("mod", "v1", 5), k=2)
WRONG_SIGN = program(("mul", "k", -1), ("mul", "k", 2), ("mod", "v0", "v1"), k=2)
HALF_AN_INTEGER = program(("mul", "m", 2), ("add", "v0", 2), ("mul", "n", "v1"), ("ratio", "v2", 6), n=6, m=3)


@on_sympy_1_14
def test_each_fault_is_blamed_on_its_own_statement_inside_sympy_and_shown_by_its_script():
    trial = try_programs(TARGET, [SQUARES_A_REMAINDER, WRONG_SIGN, HALF_AN_INTEGER], shrink=False)
    sites = [finding.site.function for finding in trial.findings]
    assert sites == ["Mod.eval", "Mod.eval.number_eval", "Mul._eval_is_integer"]
    for finding in trial.findings:
        assert finding.site.file.startswith("sympy/core/")
        assert run_script(finding.script)[0] is True


@on_sympy_1_14
def test_one_fault_met_through_two_operators_is_one_finding():
    through_mod = HALF_AN_INTEGER.with_step(program(*[("mod", "v2", 6)] * 4).step("v3"))
    trial = try_programs(TARGET, [HALF_AN_INTEGER, through_mod], shrink=False)
    assert list(trial.hits.values()) == [2]


def test_right_folds_are_proved():
    steps = [("mul", "n", 4), ("mod", "v0", 2), ("floor_div", "v0", 2), ("maximum", "n", -1), ("ge", "v3", 0)]
    trial = try_programs(TARGET, [program(*steps, ("static", "v4"), kind="size", n=3)])
    assert not trial.findings
    assert trial.tally.claims == trial.tally.count("proved") >= 4


def test_generated_programs_run_without_an_error_of_the_adapter():
    assert try_programs(TARGET, 4, shrink=False).tally.count("proved") > 10
