"""Makes a witness small. Simpler means nearer to zero in all, then fewer negative values."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import combinations, islice

from shapeproof.claims import Claim
from shapeproof.prover.points import simplest, size_of, witnesses_among
from shapeproof.semantics import Point
from shapeproof.terms import Number

_MAX_WORK = 400_000
_MAX_PASSES = 80


def complexity(point: Point) -> tuple[Number, int]:
    return sum(map(_size, point.values())), sum(value < 0 for value in point.values())


def _size(value: Number) -> Number:
    """A float is simple first of all for being short to write."""
    if isinstance(value, float):
        return 1000 * len(repr(abs(value))) + Fraction(math.log1p(min(abs(value), sys.float_info.max)))
    return max(value, -value)


def shrink(claim: Claim, witness: Point) -> Point:
    ranges = claim.ranges
    origin = {name: simplest(ranges[name], is_float=name in claim.float_vars) for name in witness}
    allowance = _MAX_WORK // (size_of(claim) + len(witness))
    for _ in range(_MAX_PASSES):
        for moves in (_single_moves, _joint_moves):
            nearby = ({**witness, **move} for move in islice(moves(witness, origin), max(0, allowance)))
            current = complexity(witness)
            candidates = [point for point in nearby if complexity(point) < current]
            allowance -= len(candidates) + 1
            if simpler := witnesses_among(claim, candidates):
                witness = min(simpler, key=complexity)
                break
        else:
            break
    return witness


def _steps(distance: int) -> Iterator[int]:
    """Amounts by which to close `distance`: nearly all of it, halves, powers of two, and a little."""
    size, sign = abs(distance), 1 if distance > 0 else -1
    bits = range(min(size.bit_length(), 70))
    amounts = [*range(size, size - 12, -1), *(size >> b for b in bits), *(size - (size >> b) for b in bits)]
    amounts += [*(1 << b for b in bits), *range(1, 8)]
    return (sign * amount for amount in dict.fromkeys(amounts) if 0 < amount <= size)


def _single_moves(point: Point, origin: Point) -> Iterator[Mapping[str, Number]]:
    names = [name for name in point if point[name] != origin[name]]
    for part in (names, names[: len(names) // 2], names[len(names) // 2 :]):
        yield {name: origin[name] for name in part}
    for name in names:
        value = point[name]
        yield from ({name: other} for other in (-value, origin[name] + 1, origin[name] - 1))
        if isinstance(value, float):
            yield from ({name: float(f"{value:.{digits}e}")} for digits in (0, 1, 2, 4, 8))
            yield from (
                {name: other} for other in (float(math.trunc(value)), value / 2, value / 1024, 0.5, 0.1)
            )
        else:
            yield from ({name: value - step} for step in _steps(int(value - origin[name])))


def _joint_moves(point: Point, origin: Point) -> Iterator[Mapping[str, Number]]:
    """For variables that an equation or a divisibility ties together."""
    integers = {name: v for name, v in point.items() if isinstance(v, int) and v != origin[name]}
    groups = [list(integers), *map(list, islice(combinations(integers, 2), 28))] if len(integers) > 1 else []
    for group in groups:
        for divisor in (math.gcd(*[integers[name] for name in group]) or 1, 2, 3, -1):
            yield {name: integers[name] // divisor for name in group}
        for step in _steps(min((int(integers[name] - origin[name]) for name in group), key=abs)):
            yield {name: integers[name] - step for name in group}
            yield {name: integers[name] - (abs(step) if integers[name] > 0 else -abs(step)) for name in group}
        if len(group) == 2:
            for small, large in (group, group[::-1]):
                if integers[small]:
                    times, rest = divmod(integers[large], integers[small])
                    yield from ({large: k * integers[small] + rest} for k in (*range(8), times // 2))
                    yield from ({small: v, large: times * v + min(rest, v - 1)} for v in (1, 2, 3, 4))
