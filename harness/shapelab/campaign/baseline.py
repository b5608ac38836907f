"""The checked-in file of findings that a team already knows of: JSON Lines, with `finding` and `link`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from shapelab.campaign.json_lines import read_objects
from shapelab.campaign.store import write_whole
from shapelab.findings import Finding
from shapeproof import InputError

FORMAT = 1
Baseline: TypeAlias = dict[str, dict[str, Any]]


def read_baseline(path: Path) -> Baseline:
    """The output of `fuzz --json` or `triage --json` is a baseline too."""
    baseline: Baseline = {}
    for place, entry in read_objects(path):
        if "summary" in entry:
            continue
        if entry.get("format", FORMAT) != FORMAT:
            raise InputError(
                f"{place}: the entry has format {entry['format']}; this version reads format {FORMAT}"
            )
        if not isinstance(entry.get("finding"), str) or not isinstance(entry.get("link") or "", str):
            raise InputError(f'{place}: expected {{"finding": ID, "link": TEXT}}')
        baseline[entry["finding"]] = entry
    return baseline


def add_to_baseline(path: Path, findings: Iterable[Finding], link: str = "") -> None:
    """What the file says already is kept; a `link` that is given replaces the old one."""
    baseline = read_baseline(path) if path.exists() else {}
    for finding in findings:
        about = {"target": finding.target, "kind": finding.kind, "site": finding.site.function}
        entry = baseline.setdefault(finding.id, {"format": FORMAT, "finding": finding.id, **about})
        entry["link"] = link or entry.get("link", "")
        entry.pop("status", None)
    write_whole(path, "".join(json.dumps(entry) + "\n" for entry in baseline.values()))
