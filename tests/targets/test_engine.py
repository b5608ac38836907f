import json
from pathlib import Path

import pytest

from shapelab.campaign.settings import Settings
from shapelab.campaign.trial import try_programs
from shapelab.findings.script import run_script
from shapelab.programs.records import from_record
from shapelab.symbolic import ShapeEnv
from shapelab.symbolic.faults import FAULTS
from shapelab.targets.engine import TARGET, EngineTarget

# For each planted fault, the shrunk program with which the fuzzer first found it.
LINES = Path(__file__).with_name("planted_engine_faults.jsonl").read_text(encoding="utf-8").splitlines()
PROGRAMS = {record["fault"]: from_record(record["program"]) for record in map(json.loads, LINES)}
SETTINGS = Settings(timeout=0.2)


def findings(target, programs):
    return try_programs(target, programs, seed=1, shrink=False, settings=SETTINGS).findings


def test_generated_programs_show_no_fault():
    trial = try_programs(TARGET, 200, seed=1, shrink=False, settings=SETTINGS)
    assert [finding.message for finding in trial.findings] == []
    assert trial.tally.count("proved") > 2000


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_blamed_on_its_own_site(name):
    (finding,) = findings(EngineTarget(name), [PROGRAMS[name]])
    assert finding.site.function == FAULTS[name].site
    assert findings(TARGET, [PROGRAMS[name]]) == []


def test_faults_have_distinct_sites():
    assert len({fault.site for fault in FAULTS.values()}) == len(FAULTS) >= 20


@pytest.mark.parametrize("name", ["sign_moves_out_of_a_quotient", "division_does_not_guard"])
def test_a_script_fails_only_while_the_fault_is_planted(name):
    (finding,) = findings(EngineTarget(name), [PROGRAMS[name]])
    assert run_script(finding.script)[0] is True
    assert run_script(finding.script.replace(f"planted({name!r}).__enter__()", ""))[0] is False


def test_a_wrong_answer_from_the_prover_is_caught_by_the_interpreter(monkeypatch):
    monkeypatch.setattr(ShapeEnv, "statically_known", lambda env, condition: bool(condition.hint))
    assert "static" in {finding.site.function for finding in findings(TARGET, 60)}


def test_needless_guards_are_counted_and_are_no_finding(monkeypatch):
    monkeypatch.setattr(
        ShapeEnv,
        "bounds",
        lambda env, value, bounds=ShapeEnv.bounds: bounds(env, int(value) if value.hint else value),
    )
    trial = try_programs(TARGET, 60, seed=1, shrink=False, settings=SETTINGS)
    assert trial.findings == []
    assert trial.tally.statistics["needless recompiles"] > 0
