"""Inequalities between polynomials, and what follows from them.

This is Fourier-Motzkin elimination in which a coefficient may be any polynomial of known sign. That is what
symbolic division needs: `d * q <= n` bounds `q` as soon as `d > 0` is known. Each fact is filed under its
highest atom, and combined there with the opposite bounds, so a question needs only one bound for each atom.
"""

from __future__ import annotations

from shapeproof.prover.normal import definitions, intervals
from shapeproof.prover.normal import polynomials as poly
from shapeproof.prover.normal.atoms import Atoms
from shapeproof.prover.normal.intervals import EVERYTHING, Interval
from shapeproof.prover.normal.polynomials import Frozen, Monomial, Poly
from shapeproof.prover.normal.trail import Contradiction
from shapeproof.statements import state
from shapeproof.terms import Op

INTERVALS = state(
    "interval_arithmetic", "lo * c <= x * y <= hi * e", when="0 <= lo <= x <= hi and 0 <= c <= y <= e"
)
ELIMINATE = state(
    "eliminate_atom", "c * t + r >= 0", when="b >= 0 and c >= 0 and b * t + s >= 0 and b * (r + 1) > c * s"
)
COMBINE = state(
    "combine_bounds", "c * s + b * r >= 0", when="b >= 0 and c >= 0 and b * t + s >= 0 and r >= c * t"
)
CANCEL_POSITIVE = state(
    "cancel_positive", "(f * p >= 0) == (p >= 0) and (f * p > 0) == (p > 0)", when="f > 0"
)
POSITIVE_PRODUCT = state(
    "positive_product", "b > 0 and t > 0", when="b * t + s >= 0 and s < 0 and (b >= 0 or t >= 0)"
)

_STEPS_PER_QUESTION = 40
_CONSEQUENCES_PER_FACT = 48
_BOUNDS_PER_ATOM = 10

# The coefficient of the atom, and the whole polynomial.
_Bound = tuple[Poly, Poly]


class Facts:
    def __init__(self, atoms: Atoms) -> None:
        self.atoms = atoms
        self.trail = atoms.trail
        self.version = 0
        self.ranges: dict[int, Interval] = {}
        self.nonzero: set[Frozen] = set()
        self.replacements: dict[int, Poly] = {}
        self.product_rules: dict[tuple[Monomial, int], Poly] = {}
        self.pinned: list[Poly] = []  # found to be zero; the search takes them from here
        self._filed: dict[int, tuple[_Bound, ...]] = {}
        self._offsets: dict[Frozen, int] = {}  # the least c for which p + c >= 0 is known
        self._intervals: dict[Monomial, Interval] = {}
        self._definitions: dict[int, list[_Bound]] = {}
        self._answers: dict[Frozen, bool] = {}
        self._steps: int | None = None

    def copy(self) -> Facts:
        twin = Facts(self.atoms)
        self.trail.spend(4 + len(self._offsets) // 16)
        twin.version = self.version
        twin.ranges, twin.nonzero = dict(self.ranges), set(self.nonzero)
        twin.replacements, twin.product_rules = dict(self.replacements), dict(self.product_rules)
        twin._filed, twin._offsets = dict(self._filed), dict(self._offsets)
        return twin

    def changed(self) -> None:
        self.version += 1
        self._intervals, self._definitions, self._answers = {}, {}, {}

    def interval(self, p: Poly) -> Interval:
        low: int | None = 0
        high: int | None = 0
        known = self._intervals
        for monomial, c in p.items():
            least, most = (known.get(monomial) or self._monomial_interval(monomial)) if monomial else (1, 1)
            if c < 0:
                least, most = most, least
            low = None if low is None or least is None else low + c * least
            high = None if high is None or most is None else high + c * most
            if low is None and high is None:
                break
        return low, high

    def _monomial_interval(self, monomial: Monomial) -> Interval:
        self.trail.spend(1)
        first = monomial[0]
        if len(monomial) > 1:
            square = monomial[1] == first
            head, rest = monomial[: 1 + square], monomial[1 + square :]
            result = self.interval({(first,): 1})
            result = intervals.meet(intervals.times(result, result), (0, None)) if square else result
            result = intervals.times(result, self.interval({rest: 1})) if head != monomial else result
        else:
            result, atom = self.ranges.get(first, EVERYTHING), self.atoms.table[first]
            if atom.args:
                self._intervals[monomial] = result  # for questions that come back to this atom
                result = intervals.meet(result, definitions.interval_of(atom, self))
        if result[0] is not None and result[1] is not None and result[0] > result[1]:
            raise Contradiction
        self._intervals[monomial] = result
        return result

    def is_tangled(self, p: Poly) -> bool:
        """Whether elimination may know more about `p` than its interval does."""
        if len(p) - (() in p) < 2 and not self._filed:
            return False
        seen: set[int] = set()
        for atom in poly.atoms_of(p):
            parts = self.atoms.table[atom].inside | {atom}
            if not (seen.isdisjoint(parts) and self._filed.keys().isdisjoint(parts)):
                return True
            seen |= parts
        return False

    def positive(self, p: Poly) -> bool:
        value = poly.as_constant(p)
        return self.natural(poly.shifted(p, -1)) if value is None else value > 0

    def at_most(self, p: Poly, limit: int) -> bool:
        return self.natural(poly.shifted(poly.negative(p), limit))

    def sign(self, p: Poly) -> int:
        """1 or -1 if `p` is known to be strictly on that side of zero, and otherwise 0."""
        if (value := poly.as_constant(p)) is not None:
            return (value > 0) - (value < 0)
        return 1 if self.positive(p) else -1 if self.natural(poly.complement(p)) else 0

    def natural(self, p: Poly) -> bool:
        """Whether `p >= 0` is known."""
        table = self.atoms.table
        low, high = self.interval(p)
        if low is not None and low >= 0:
            return self.trail.applies(INTERVALS)
        if high is not None and high < 0:
            return False
        if all(len(m) < 2 and not (m and (m[0] in self._filed or table[m[0]].args)) for m in p):
            return False  # the interval is exact
        p = poly.tightened(p)
        key = poly.freeze(p)
        if key not in self._answers:
            outermost, rules_before = self._steps is None, len(self.trail.used)
            self._steps = (_STEPS_PER_QUESTION if self._steps is None else self._steps) - 1
            try:
                answer = self._is_filed(p) or (self._steps >= 0 and self._eliminates(p))
                if answer or outermost or self._steps >= 0:
                    self._answers[key] = answer
            finally:
                self._steps = None if outermost else self._steps
            if not answer:
                self.trail.forget_since(rules_before)
            return answer
        return self._answers[key]

    def _is_filed(self, p: Poly) -> bool:
        offset = self._offsets.get(_variable_part(p)) if self._offsets else None
        return offset is not None and offset <= p.get((), 0)

    def _eliminates(self, p: Poly) -> bool:
        self.trail.spend(2 + len(p))
        if (reduced := self._without_positive_factor(p)) is not p:
            return self.natural(reduced)
        strict = poly.shifted(p, 1)
        for atom in self.atoms.from_the_top(p)[:3]:
            c = poly.split(p, atom)[0]
            side = self._side(c)
            if self.trail.applies(ELIMINATE, side != 0):
                return any(
                    self.positive(self._cancel(strict, c, fact, b, side, -1))
                    for b, fact in self._bounds(atom, side or 1)
                )
        return False

    def _side(self, c: Poly) -> int:
        if (value := poly.as_constant(c)) is not None:
            return 1 if value >= 0 else -1
        return 1 if self.natural(c) else -1 if self.natural(poly.negative(c)) else 0

    def _cancel(self, p: Poly, c: Poly, fact: Poly, b: Poly, side: int, sign: int) -> Poly:
        """`|b| * p + sign * |c| * fact`, where `c` is on the given side of zero and the atom drops out."""
        b, c = poly.scaled(b, -sign * (side or 1)), poly.scaled(c, side or 1)
        if (
            poly.as_constant(b) is None
            and (ratio := poly.exact_quotient(c, b)) is not None
            and self.positive(b)
        ):
            b, c = poly.ONE, ratio
        self.trail.spend(1 + (len(b) * len(p) + len(c) * len(fact)) // 2)
        return poly.add(poly.multiply(b, p), poly.multiply(c, fact), sign)

    def _bounds(self, atom: int, side: int) -> list[_Bound]:
        """Facts that bound the atom from below (side 1) or from above (side -1)."""
        if atom not in self._definitions:
            self._definitions[atom] = []
            found = definitions.bounds_of(atom, self.atoms.table[atom], self)
            self._definitions[atom] = [(poly.split(fact, atom)[0], fact) for fact in found]
        candidates = (
            *self._filed.get(atom, ())[: -_BOUNDS_PER_ATOM - 1 : -1],
            *self._definitions.get(atom, ()),
        )
        bounds = [(b, fact) for b, fact in candidates if self._side(b) == side]
        end = self.interval({(atom,): 1})[side < 0]
        if end is not None:
            bounds.insert(0, (poly.constant(side), poly.shifted({(atom,): side}, -side * end)))
        return bounds

    def _without_positive_factor(self, p: Poly) -> Poly:
        offset = p.get((), 0)
        if offset in (0, -1) and len(p) > 1 - offset:
            for atom in sorted(poly.shared_atoms(monomial for monomial in p if monomial)):
                if self.trail.applies(CANCEL_POSITIVE, (self.interval({(atom,): 1})[0] or 0) > 0):
                    return poly.shifted(poly.split(p, atom)[0], offset)
        return p

    def assume(self, p: Poly) -> None:
        """Adds `p >= 0`, and a bounded number of its consequences. Raises Contradiction."""
        pending = [p]
        for done, fact in enumerate(pending):
            self.trail.spend(2 + len(fact))
            while (reduced := self._without_positive_factor(fact := poly.tightened(fact))) is not fact:
                fact = reduced
            low, high = self.interval(fact)
            if high is not None and high < 0:
                raise Contradiction
            if (low is None or low < 0) and not self._is_filed(fact) and done < _CONSEQUENCES_PER_FACT:
                pending += self._file(fact)

    def _file(self, p: Poly) -> list[Poly]:
        atom = self.atoms.from_the_top(p)[0]
        c, rest = poly.split(p, atom)
        side = self._side(c)
        opposite = self._bounds(atom, -(side or 1)) if self.trail.applies(COMBINE, side != 0) else []
        consequences = [self._cancel(p, c, fact, b, side, 1) for b, fact in opposite]
        offset = p.get((), 0)
        if len(p) - bool(offset) == 1 and (atom,) in p:
            given = (-offset, None) if side > 0 else (None, offset)
            self.ranges[atom] = low, high = intervals.meet(self.interval({(atom,): 1}), given)
            is_pinned = low == high
        else:
            consequences += self._signs_of_product(atom, c, rest, side) + self._range_from(atom, c, rest)
            self._offsets[_variable_part(p)] = offset
            if atom not in poly.atoms_of(c):
                self._filed[atom] = (*self._filed.get(atom, ()), (c, p))
            if self._is_filed(poly.complement(p)):
                raise Contradiction
            is_pinned = self._is_filed(poly.negative(p))
        if is_pinned:
            self.pinned.append(p)
        self.changed()
        return consequences

    def _signs_of_product(self, atom: int, c: Poly, rest: Poly, side: int) -> list[Poly]:
        if poly.as_constant(c) is not None:
            return []
        this = poly.of_atom(atom)
        side = side or self._side(this)
        if self.trail.applies(POSITIVE_PRODUCT, side != 0 and self.natural(poly.complement(rest))):
            return [poly.shifted(poly.scaled(factor, side or 1), -1) for factor in (c, this)]
        return []

    def _range_from(self, atom: int, c: Poly, rest: Poly) -> list[Poly]:
        """The constant bound that `c * atom + rest >= 0` puts on the atom."""
        most = self.interval(rest)[1]
        for side in (1, -1) if most is not None else ():
            divisor = self.interval(poly.scaled(c, side))
            if (divisor[0] or 0) > 0:
                limit = intervals.floor_quotient((None, most), divisor)[1]
                return [] if limit is None else [poly.shifted({(atom,): side}, limit)]
        return []

    def replace(self, atom: int, value: Poly) -> list[Poly]:
        """Records `atom == value`, and hands back the facts about the atom, to be assumed anew."""
        displaced = [fact for side in (1, -1) for _, fact in self._bounds(atom, side)]
        self.trail.spend(len(self._filed))
        for top, bounds in self._filed.items():
            stale = [bound for bound in bounds if any(atom in monomial for monomial in bound[1])]
            displaced += [fact for _, fact in stale]
            self._filed[top] = tuple(bound for bound in bounds if bound not in stale)
        self.replacements[atom] = value
        self.changed()
        return displaced

    def filed(self) -> list[Poly]:
        """The inequalities that relate atoms which have not been replaced."""
        known = [fact for bounds in self._filed.values() for _, fact in bounds]
        return [fact for fact in known if self.replacements.keys().isdisjoint(poly.atoms_of(fact))]

    def is_variable(self, atom: int) -> bool:
        return self.atoms.table[atom].op is Op.VAR


def _variable_part(p: Poly) -> Frozen:
    return frozenset([item for item in p.items() if item[0]])
