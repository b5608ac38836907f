"""Counts of what was run and how it was judged. Tallies add up across programs, shards and runs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

UNCHECKED = "every program was refused or could not be judged"
_MAX_UNKNOWN_GROUPS = 200


@dataclass
class Unknowns:
    """The unknown decisions with one target, site and reason, and the first of them as a sample."""

    target: str
    site: str
    reason: str
    count: int = 1
    claim: Mapping[str, Any] | None = None
    program: Mapping[str, Any] | None = None


@dataclass
class Tally:
    programs: int = 0
    refused: int = 0
    target_seconds: float = 0.0  # processor time in the target
    total_seconds: float = 0.0  # processor time in the target and the harness, and time spent waiting for z3
    verdicts: Counter[str] = field(default_factory=Counter)  # keyed "STATUS METHOD"
    statistics: Counter[str] = field(default_factory=Counter)
    unknowns: list[Unknowns] = field(default_factory=list)
    judged: Counter[str] = field(default_factory=Counter)  # by target: programs of which anything was checked

    @property
    def unchecked_targets(self) -> list[str]:
        return [target for target, programs in self.judged.items() if not programs]

    @property
    def claims(self) -> int:
        return self.verdicts.total()

    def count(self, status: str) -> int:
        return sum(count for key, count in self.verdicts.items() if key.partition(" ")[0] == status)

    def add_unknown(self, method: str, unknown: Unknowns) -> None:
        self.verdicts[f"unknown {method}"] += 1
        self._list(unknown)

    def add(self, other: "Tally") -> None:
        self.programs += other.programs
        self.refused += other.refused
        self.target_seconds += other.target_seconds
        self.total_seconds += other.total_seconds
        self.verdicts.update(other.verdicts)
        self.statistics.update(other.statistics)
        self.judged.update(other.judged)
        for unknown in other.unknowns:
            self._list(Unknowns(**vars(unknown)))

    def _list(self, unknown: Unknowns) -> None:
        for group in self.unknowns:
            if (group.target, group.site, group.reason) == (unknown.target, unknown.site, unknown.reason):
                group.count += unknown.count
                return
        if len(self.unknowns) < _MAX_UNKNOWN_GROUPS or unknown.site == "other sites":
            self.unknowns.append(unknown)
        else:
            self._list(Unknowns(unknown.target, "other sites", "other reasons", unknown.count))

    def summary(self, findings: int, seconds: float) -> dict[str, Any]:
        """The last line of `--json`."""
        verdicts = {status: self.count(status) for status in ("proved", "refuted", "unknown")}
        totals = {"programs": self.programs, "claims": self.claims}
        return totals | verdicts | {"findings": findings, "seconds": round(seconds, 3)}

    def to_record(self) -> dict[str, Any]:
        return {**vars(self), "unknowns": [vars(group) for group in self.unknowns]}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Tally":
        tally = cls(**record)
        tally.verdicts, tally.statistics = Counter(tally.verdicts), Counter(tally.statistics)
        tally.judged = Counter(tally.judged)
        tally.unknowns = [Unknowns(**group) for group in record.get("unknowns", ())]
        return tally
