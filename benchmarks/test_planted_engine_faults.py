"""How long one process of the fuzzer takes to find each fault that is planted in the shape engine."""

import pytest

from shapelab.campaign.trial import try_programs
from shapelab.symbolic.faults import FAULTS
from shapelab.targets.engine import EngineTarget


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found_within_a_minute(benchmark, name):
    def is_own(finding):
        return finding.site.function == FAULTS[name].site

    trial = benchmark.pedantic(
        lambda: try_programs(EngineTarget(name), 3000, seed=1, shrink=False, until=is_own), rounds=1
    )
    benchmark.extra_info.update(programs=trial.tally.programs, seconds=round(trial.tally.total_seconds, 1))
    print(name, benchmark.extra_info)
    assert any(map(is_own, trial.findings))
    assert trial.tally.total_seconds < 60
