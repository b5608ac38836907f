"""What an atom's definition says about its size: an interval, and inequalities against its parts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapeproof.prover.normal import intervals
from shapeproof.prover.normal import polynomials as poly
from shapeproof.prover.normal.atoms import Atom
from shapeproof.prover.normal.intervals import EVERYTHING, Interval
from shapeproof.prover.normal.polynomials import Poly
from shapeproof.semantics import apply
from shapeproof.statements import state
from shapeproof.terms import FLOAT_SCALE, Op

if TYPE_CHECKING:
    from shapeproof.prover.normal.facts import Facts

QUOTIENT_BOUNDS = state("quotient_bounds", "d * (n // d) <= n < d * (n // d) + d", when="d > 0")
QUOTIENT_RANGE = state(
    "quotient_range",
    "lo // (c if lo < 0 else e) <= n // d <= hi // (e if hi < 0 else c)",
    when="lo <= n <= hi and 0 < c <= d <= e",
)
MAX_BOUNDS = state("max_bounds", "max(a, b) >= a and max(a, b) >= b")
POWER_BOUNDS = state("power_bounds", "p > e", when="b >= 2 and e >= 0")
POWER_RANGE = state("power_range", "1 <= p <= q", when="b >= 1 and 0 <= e <= f")
AND_BOUNDS = state("and_bounds", "0 <= r <= a", when="a >= 0")
AND_WITH_NEGATIVE = state("and_with_negative", "a + b < r <= a", when="b < 0")
AND_WIDTH = state(  # c is a power of two
    "and_keeps_width",
    "-c <= r < c and a + b - r < c and -c <= a + b - 2 * r < c",
    when="-c <= a < c and -c <= b < c",
)
ROUNDING_RANGE = state("rounding_range", "r <= s", when="x <= y")
ROUNDING_BOUNDS = state("rounding_bounds", "abs(r - x) <= x / 2**53", when="x == 0 or x >= 1 / 2**1000")
ROOT_RANGE = state("root_range", "0 <= r <= s", when="0 <= x <= y")

# No quotient of integers with a smaller denominator is so near zero that its rounding loses digits.
NORMAL_DENOMINATOR = 1 << 1000


def interval_of(atom: Atom, facts: Facts) -> Interval:
    parts = [facts.interval(arg) for arg in atom.args]
    applies = facts.trail.applies
    match atom.op:
        case Op.FLOOR_DIV if applies(QUOTIENT_RANGE, facts.positive(atom.args[1])):
            n = parts[0]
            if (n[0] is None or n[0] < 0) and facts.is_tangled(atom.args[0]) and facts.natural(atom.args[0]):
                n = (0, n[1])
            return intervals.floor_quotient(n, intervals.meet(parts[1], (1, None)))
        case Op.MAX:
            return intervals.greatest(parts)
        case Op.IF:
            return intervals.hull(parts)
        case Op.POWER if applies(POWER_RANGE, facts.positive(atom.args[0]) and facts.natural(atom.args[1])):
            low, high = (_known(Op.POWER, b, e) for b, e in zip(*parts, strict=True))
            return low if low and (parts[0][0] or 0) > 0 <= (parts[1][0] or 0) else 1, high
        case Op.BIT_AND:
            width = _width(atom.args, facts)
            result = EVERYTHING if width is None else (-width, width - 1)
            for arg, part in zip(atom.args, parts, strict=True):
                if applies(AND_BOUNDS, facts.natural(arg)):
                    result = intervals.meet(result, (0, part[1]))
            return result
        case Op.NEAREST if applies(ROUNDING_RANGE, facts.positive(atom.args[1])):
            denominator = intervals.meet(parts[1], (1, None))
            high = _rounded_high(parts[0][1], denominator)
            low = _rounded_high(intervals.negated(parts[0])[1], denominator)
            return None if low is None else -low, high
        case Op.SCALED_SQRT if applies(ROOT_RANGE):
            return _known(Op.SCALED_SQRT, parts[0][0]) or 0, _known(Op.SCALED_SQRT, parts[0][1])
    return EVERYTHING


def _known(op: Op, *args: int | None) -> int | None:
    value = apply(op, *args)
    return value if isinstance(value, int) else None


def _rounded_high(numerator: int | None, denominator: Interval) -> int | None:
    if numerator is not None and numerator < 0:
        return _known(Op.NEAREST, numerator, denominator[1]) or 0
    return _known(Op.NEAREST, numerator, denominator[0])


def bounds_of(number: int, atom: Atom, facts: Facts) -> list[Poly]:
    """Polynomials that are at least 0, each linear in the atom."""
    this, applies = poly.of_atom(number), facts.trail.applies
    match atom.op, atom.args:
        case Op.FLOOR_DIV, (n, d) if applies(QUOTIENT_BOUNDS, facts.positive(d)):
            remainder = poly.subtract(n, poly.multiply(d, this))
            return [remainder, poly.add(d, poly.complement(remainder))]
        case Op.MAX, args if applies(MAX_BOUNDS):
            return [poly.subtract(this, arg) for arg in args]
        case Op.POWER, (b, e) if applies(
            POWER_BOUNDS, facts.natural(poly.shifted(b, -2)) and facts.natural(e)
        ):
            return [poly.add(this, poly.complement(e))]
        case Op.BIT_AND, (a, b):
            return _bounds_of_and(this, a, b, facts)
        case Op.NEAREST, (n, d) if applies(
            ROUNDING_BOUNDS, facts.natural(n) and facts.positive(d) and facts.at_most(d, NORMAL_DENOMINATOR)
        ):
            exact = poly.scaled(n, FLOAT_SCALE)
            error = poly.subtract(poly.multiply(this, d), exact)
            return [poly.add(exact, error, sign << 53) for sign in (1, -1)]
    return []


def _width(args: tuple[Poly, ...], facts: Facts) -> int | None:
    """A power of two `c` with every argument in `range(-c, c)`."""
    low, high = intervals.hull(map(facts.interval, args))
    if facts.trail.applies(AND_WIDTH, low is not None and high is not None):
        return 1 << max(~(low or 0), high or 0, 0).bit_length()
    return None


def _bounds_of_and(this: Poly, a: Poly, b: Poly, facts: Facts) -> list[Poly]:
    applies = facts.trail.applies
    either = poly.subtract(poly.add(a, b), this)
    differing = poly.subtract(either, this)
    bounds = [poly.subtract(arg, this) for arg in (a, b) if applies(AND_BOUNDS, facts.natural(arg))]
    for one, other in ((a, b), (b, a)):
        if applies(AND_WITH_NEGATIVE, facts.sign(other) < 0):
            bounds += [poly.subtract(one, this), poly.complement(either)]
    if width := _width((a, b), facts):
        below = (poly.complement(either), poly.complement(differing), differing)
        bounds += [poly.shifted(p, width) for p in below]
    return bounds
