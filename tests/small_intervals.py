"""Every small interval, with each integer operator's exact hull over them."""

import operator
from itertools import product

from shapelab.symbolic import ValueRange
from shapelab.symbolic.ranges import integers
from shapeproof.semantics import apply
from shapeproof.terms import Op


def _meaning(op):
    return lambda *values: apply(op, *values)


# Each operator's range rule, and its value, which is None where it is undefined.
INTEGER_OPERATORS = {
    "add": (integers.add, operator.add),
    "sub": (integers.sub, operator.sub),
    "mul": (integers.mul, operator.mul),
    "floor_div": (integers.floor_div, _meaning(Op.FLOOR_DIV)),
    "ceil_div": (integers.ceil_div, lambda a, b: -(-a // b) if b else None),
    "trunc_div": (integers.trunc_div, _meaning(Op.TRUNC_DIV)),
    "mod": (integers.mod, _meaning(Op.MOD)),
    "modular_indexing": (integers.modular_indexing, lambda a, b, c: a // b % c if b and c else None),
    "power": (integers.power, lambda a, b: a**b if b >= 0 else None),
    "shift_left": (integers.shift_left, _meaning(Op.SHIFT_LEFT)),
    "shift_right": (integers.shift_right, _meaning(Op.SHIFT_RIGHT)),
    "bit_and": (integers.bit_and, operator.and_),
    "bit_or": (integers.bit_or, operator.or_),
    "bit_xor": (integers.bit_xor, operator.xor),
    "minimum": (integers.minimum, min),
    "maximum": (integers.maximum, max),
    "absolute": (integers.absolute, abs),
    "square": (integers.square, lambda a: a * a),
}
_ARITY = {"absolute": 1, "square": 1, "modular_indexing": 3}


def intervals(reach):
    return [ValueRange(low, high) for low in range(-reach, reach + 1) for high in range(low, reach + 1)]


def members(interval):
    return range(interval.low, interval.high + 1)


def cases(name):
    """Operand ranges within [-5, 5], or [-3, 3] for three, and the hull where there is a defined value."""
    arity, meaning = _ARITY.get(name, 2), INTEGER_OPERATORS[name][1]
    for ranges in product(intervals(3 if arity == 3 else 5), repeat=arity):
        values = {meaning(*point) for point in product(*map(members, ranges))} - {None}
        if values:
            yield ranges, ValueRange(min(values), max(values))
