import pytest

from shapelab.campaign.trial import try_programs
from shapelab.findings.script import run_script
from shapelab.symbolic.faults import FAULTS
from shapelab.targets.engine import TARGET, EngineTarget


def test_generated_programs_show_no_fault():
    trial = try_programs(TARGET, 400, seed=1, shrink=False)
    assert [finding.message for finding in trial.findings] == []
    assert trial.tally.claims > 4000


def find(name, shrink=False):
    site = FAULTS[name].site
    trial = try_programs(
        EngineTarget(name), 3000, seed=1, shrink=shrink, until=lambda finding: finding.site.function == site
    )
    return trial.findings[-1]


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found_at_its_own_site(name):
    assert find(name).site.function == FAULTS[name].site


def test_faults_have_distinct_sites():
    assert len({fault.site for fault in FAULTS.values()}) == len(FAULTS) >= 20


@pytest.mark.parametrize("name", ["sign_moves_out_of_a_quotient", "division_does_not_guard"])
def test_a_script_fails_only_while_the_fault_is_planted(name):
    script = find(name, shrink=True).script
    assert run_script(script)[0] is True
    assert run_script(script.replace(f"planted({name!r}).__enter__()", ""))[0] is False
