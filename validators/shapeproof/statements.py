"""The table of everything that the prover takes on trust: each rule and lemma, with its statement."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from shapeproof import terms
from shapeproof.parsing import parse
from shapeproof.terms import Term


@dataclass(frozen=True, eq=False)
class Statement:
    """`holds` is true for all integers at which `when` is. The tests prove every row."""

    name: str
    holds: str
    when: str

    @cached_property
    def implication(self) -> Term:
        return terms.any_of(terms.negate(parse(self.when)), parse(self.holds))

    def __str__(self) -> str:
        return self.holds if self.when == "True" else f"{self.holds}  when {self.when}"


STATEMENTS: dict[str, Statement] = {}


def state(name: str, holds: str, when: str = "True") -> Statement:
    assert name not in STATEMENTS, name
    STATEMENTS[name] = Statement(name, holds, when)
    return STATEMENTS[name]
