"""What the `inductor` target finds, and what judging a program costs beside running it."""

import os

import pytest

pytest.importorskip("torch")

from shapelab.campaign.trial import try_programs
from shapelab.findings.script import run_script
from shapelab.targets.inductor import TARGET

PROGRAMS = int(os.environ.get("SHAPEPROOF_INDEX_PROGRAMS", 400))


def test_findings_and_cost_on_stock_torch(benchmark):
    trial = benchmark.pedantic(lambda: try_programs(TARGET, PROGRAMS, seed=3, shrink=False), rounds=1)
    tally = trial.tally
    benchmark.extra_info.update(
        programs=tally.programs,
        claims=tally.claims,
        unknown=tally.count("unknown"),
        programs_per_second=round(tally.programs / tally.total_seconds, 1),
        share_in_target=round(tally.target_seconds / tally.total_seconds, 2),
        first_met_and_hits={
            f"{found.site.function} {found.id}": (trial.found_after[found.id], trial.hits[found.id])
            for found in trial.findings
        },
    )
    print(f"\n{benchmark.extra_info}")
    assert trial.findings
    assert all(run_script(found.script)[0] for found in trial.findings)
