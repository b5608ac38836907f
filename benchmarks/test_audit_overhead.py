"""What an audit adds to a compile of twelve small models, beside PyTorch's own validator.

Each compile has a process of its own. SHAPEPROOF_BACKEND names another backend than aot_eager, and
SHAPEPROOF_MODELS a comma-separated choice of models.
"""

import json
import os
import statistics
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

pytest.importorskip("torch")
pytest.importorskip("transformers")

from architectures import ARCHITECTURES

MODELS = os.environ.get("SHAPEPROOF_MODELS", ",".join(ARCHITECTURES)).split(",")
BACKEND = os.environ.get("SHAPEPROOF_BACKEND", "aot_eager")


def compile_once(model, mode):
    command = [sys.executable, Path(__file__).with_name("compile_once.py"), model, mode, BACKEND]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    if done.returncode:
        assert mode.startswith("validator"), done.stderr
        return {"failed": True}
    return json.loads(done.stdout.splitlines()[-1]) | {"gave_up": "could not validate" in done.stderr}


@cache
def plain(model):
    if BACKEND == "inductor":
        compile_once(model, "plain")  # so that neither side pays for the C++ compiler
    return compile_once(model, "plain")


def test_an_audit_adds_little_to_a_compile(benchmark):
    runs = benchmark.pedantic(lambda: {m: (plain(m), compile_once(m, "audit")) for m in MODELS}, rounds=1)
    ratios = {model: audit["wall"] / base["wall"] for model, (base, audit) in runs.items()}
    benchmark.extra_info.update(runs=runs, ratios=ratios)
    for model, (base, audit) in runs.items():
        print(f"\n{model:18} plain {base['wall']:5.1f} s  audit {ratios[model]:.2f}x  {audit}", end="")
    audits = [audit for _, audit in runs.values()]
    assert not any(affects for audit in audits for affects in audit["findings"].values())
    assert 1000 * sum(audit["unknown"] for audit in audits) < sum(audit["proved"] for audit in audits)
    assert statistics.median(ratios.values()) <= 1.15
    assert max(ratios.values()) <= 1.5


@pytest.mark.parametrize("mode", ["validator", "validator-stubbed"])
def test_pytorchs_validator_adds_more(benchmark, mode):
    runs = benchmark.pedantic(lambda: {model: compile_once(model, mode) for model in MODELS}, rounds=1)
    ratios = {model: run.get("wall", float("inf")) / plain(model)["wall"] for model, run in runs.items()}
    benchmark.extra_info.update(runs=runs)
    for model, run in runs.items():
        print(f"\n{model:18} {mode} {ratios[model]:.2f}x  {run}", end="")
    assert statistics.median(ratios.values()) > 1.15
