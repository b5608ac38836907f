"""The work that the normal form has done on one claim, and the rules that it has used."""

from __future__ import annotations

from shapeproof.statements import Statement


class GiveUp(Exception):
    """The claim is too big for this rung."""


class Contradiction(Exception):
    """The facts cannot hold together."""


class Trail:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.used: dict[str, None] = {}

    def spend(self, work: int) -> None:
        self.budget -= work
        if self.budget < 0:
            raise GiveUp

    def applies(self, rule: Statement, side_condition: bool = True) -> bool:
        """Every rule passes through here with its side condition, which is where the tests break it."""
        if side_condition:
            self.used[rule.name] = None
        return side_condition

    def forget_since(self, count: int) -> None:
        while len(self.used) > count:
            self.used.popitem()
