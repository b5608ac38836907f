"""Blames a fault on the statement inside a target that first went wrong, with no hook in the target."""

import sys
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any

from shapelab.findings import Site
from shapelab.targets.interface import Fault, Trace, explain
from shapelab.targets.scalar.target import ScalarTarget
from shapeproof import Prover, terms
from shapeproof.bridge import Untranslatable
from shapeproof.claims import Claim, Range
from shapeproof.errors import TooLarge
from shapeproof.terms import Term


@dataclass(frozen=True)
class InnerAnswer:
    """The target said that `before` equals the term `after`, or lies in the range `after`."""

    site: Site
    before: Term
    after: Any


class CloselyWatchedTarget(ScalarTarget):
    """Runs a faulty program again under a profile hook, to find the first answer wrong at its witness."""

    @abstractmethod
    def inner_answer(self, frame: FrameType, result: Any) -> InnerAnswer | None:
        """What a function has just decided, if it is a rule. Every function is offered as it returns."""

    def blame(self, fault: Fault, prover: Prover) -> Fault:
        program, witness = fault.program, fault.witness
        if program is None or witness is None:
            return fault
        point, answers = {**program.example, **witness}, []
        ranges = fault.claim.vars if fault.claim else dict.fromkeys(point, (None, None))
        assume = fault.claim.assume if fault.claim else ()

        def observe(frame: FrameType, event: str, result: Any) -> None:
            with suppress(Untranslatable, TooLarge):
                if event == "return" and (answer := self.inner_answer(frame, result)):
                    answers.append(answer)

        outer = sys.getprofile()
        sys.setprofile(observe)
        try:
            self.run(program.until(fault.step) if fault.step else program, Trace())
        finally:
            sys.setprofile(outer)
        for answer in answers:
            before, after = answer.before, answer.after
            claim = Claim("equal" if isinstance(after, Term) else "bounds", before, after, ranges, assume)
            if claim.broken_at(point):
                return replace(
                    fault, site=answer.site, claim=claim, witness=point, message=explain(claim, point)
                )
        return fault


def range_guards(ranges: Mapping[str, Range]) -> list[Term]:
    """The guards of a target that knows each input only within a range."""
    lower = [terms.le(low, terms.var(name)) for name, (low, _) in ranges.items() if low is not None]
    return lower + [terms.le(terms.var(name), high) for name, (_, high) in ranges.items() if high is not None]
