"""Keeps values for the unbacked symbols at which every check holds.

They are never shown as hints. They prove that the checks do not contradict each other, which matters because
contradictory facts would prove anything, and they refute most static questions without the prover.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from shapelab.symbolic.errors import ContradictionError
from shapelab.symbolic.expressions.functions import term_of
from shapelab.symbolic.expressions.nodes import Expr, symbols_of
from shapelab.symbolic.ledger import claim_range
from shapelab.symbolic.symbols import Symbols, value_at
from shapelab.symbolic.trail import Trail
from shapeproof import Prover, terms
from shapeproof.claims import Claim, Range, Verdict

_MAX_LINKED_CHECKS = 64


class StandIns:
    def __init__(self, symbols: Symbols, trail: Trail, prover: Prover) -> None:
        self._symbols = symbols
        self._trail = trail
        self._prover = prover
        self._checks: dict[Expr, tuple[Expr, ...]] = {}  # By unbacked symbol.
        self._misfits: list[Expr] = []

    @property
    def fit(self) -> bool:
        """False once a check was accepted without a point being found for it."""
        return not self._misfits

    def require(self, condition: Expr) -> None:
        """Moves the stand-ins to fit a new check. Raises ContradictionError if no values can."""
        unbacked = self._symbols.unbacked_in(condition)
        for symbol in unbacked:
            self._trail.put(self._checks, symbol, (*self._checks.get(symbol, ()), condition))
        if value_at(condition, self._symbols.example):
            return
        checks = list(islice(self._linked_checks(unbacked), _MAX_LINKED_CHECKS + 1))
        verdict = self._search(checks)
        if verdict:
            raise ContradictionError
        for name, value in (verdict.witness or {}).items():
            self._trail.put(self._symbols.example, name, value if isinstance(value, int) else float(value))
        if verdict.witness is None or len(checks) > _MAX_LINKED_CHECKS:
            self._trail.append(self._misfits, condition)

    def _linked_checks(self, symbols: list[Expr]) -> Iterator[Expr]:
        queue, seen = deque(symbols), set(symbols)
        while queue:
            for check in reversed(self._checks[queue.popleft()]):
                if check not in seen:
                    yield check
                    queue.extend(symbol for symbol in self._symbols.unbacked_in(check) if symbol not in seen)
                    seen.update((check, *symbols_of(check)))

    def _search(self, checks: list[Expr]) -> Verdict:
        """The verdict on "these never all hold", with the inputs at their hints."""
        hints = {}
        integers: dict[str, Range] = {}
        floats: dict[str, Range] = {}
        for symbol in (symbol for check in checks for symbol in symbols_of(check)):
            declared = self._symbols[symbol]
            if declared.source:
                hints[symbol.name] = self._symbols.example[symbol.name]
            else:
                (integers if symbol.is_integer else floats)[symbol.name] = claim_range(
                    declared.declared_range
                )
        facts = [terms.substitute(term_of(check), hints) for check in checks]
        return self._prover.check(Claim("equal", facts[0], terms.FALSE, integers, facts[1:], floats))
