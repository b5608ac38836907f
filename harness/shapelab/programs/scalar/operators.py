"""The operators of scalar programs. A row gives an operator's Python text, its value and its term."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from shapeproof import terms
from shapeproof.terms import Term

INT, BOOL, FLOAT, RATIO = "int", "bool", "float", "ratio"


@dataclass(frozen=True)
class Operator:
    """`requires` is the operator's domain or contract, as Python's comparisons of one operand with 0."""

    name: str
    template: str
    value: Callable[..., Any]
    term: Callable[..., Term]
    signatures: Mapping[tuple[str, ...], str]
    family: str
    requires: tuple[tuple[int, str], ...] = ()


def _sorts(text: str) -> dict[tuple[str, ...], str]:
    pairs = (signature.split("->") for signature in text.split(","))
    return {tuple(operands.split()): result.strip() for operands, result in pairs}


def _true_divide(a: Term, b: Term) -> Term:
    return terms.to_float(terms.exact_div(a, b))


def _same(value: Any) -> Any:
    return value


_INTS = _sorts("int int -> int")
_NUMBERS = _sorts(
    "int int -> int, float float -> float, float int -> float, int float -> float,"
    "ratio ratio -> ratio, ratio int -> ratio, int ratio -> ratio"
)
_ALIKE = _sorts("int int -> int, float float -> float, ratio ratio -> ratio, ratio int -> ratio")
_QUOTIENT = _sorts("int int -> float, float int -> float, float float -> float")
_REMAINDER = _sorts("int int -> int, ratio int -> ratio")
_SIGNED = _sorts("int -> int, float -> float, ratio -> ratio")
_ROUNDING = _sorts("float -> int, ratio -> int")
_ORDER = dict.fromkeys(_NUMBERS, BOOL)
_EQUALITY = _ORDER | _sorts("bool bool -> bool")
_LOGIC = _sorts("bool bool -> bool")
_TRUTH = _sorts("bool -> bool")
_INT = _sorts("int -> int")
_THREE_INTS = _sorts("int int int -> int")
_NONZERO, _NATURAL, _POSITIVE = ((1, "ne"),), ((1, "ge"),), ((1, "gt"),)

_PYTHON = (
    Operator("add", "{} + {}", operator.add, terms.add, _NUMBERS, "ring"),
    Operator("sub", "{} - {}", operator.sub, terms.sub, _NUMBERS, "ring"),
    Operator("mul", "{} * {}", operator.mul, terms.mul, _NUMBERS, "ring"),
    Operator("neg", "-{}", operator.neg, terms.neg, _SIGNED, "sign"),
    Operator("abs", "abs({})", abs, terms.absolute, _SIGNED, "sign"),
    Operator("floor_div", "{} // {}", operator.floordiv, terms.floor_div, _INTS, "division", _NONZERO),
    Operator("mod", "{} % {}", operator.mod, terms.mod, _REMAINDER, "division", _NONZERO),
    Operator("pow", "({}) ** {}", operator.pow, terms.power, _INTS, "power", _NATURAL),
    Operator("shift_left", "{} << {}", operator.lshift, terms.shift_left, _INTS, "power", _NATURAL),
    Operator("shift_right", "{} >> {}", operator.rshift, terms.shift_right, _INTS, "power", _NATURAL),
    Operator("bit_and", "{} & {}", operator.and_, terms.bit_and, _INTS, "bits"),
    Operator("bit_or", "{} | {}", operator.or_, terms.bit_or, _INTS, "bits"),
    Operator("bit_xor", "{} ^ {}", operator.xor, terms.bit_xor, _INTS, "bits"),
    Operator("minimum", "min({}, {})", min, terms.minimum, _ALIKE, "lattice"),
    Operator("maximum", "max({}, {})", max, terms.maximum, _ALIKE, "lattice"),
    Operator("sum3", "sum([{}, {}, {}])", lambda a, b, c: a + b + c, terms.add, _THREE_INTS, "sum"),
    Operator(
        "ite",
        "{1} if {0} else {2}",
        lambda condition, a, b: a if condition else b,
        terms.if_else,
        _sorts("bool int int -> int"),
        "choice",
    ),
    Operator("true_div", "{} / {}", operator.truediv, _true_divide, _QUOTIENT, "quotient", _NONZERO),
    Operator("to_float", "float({})", float, terms.to_float, _sorts("int -> float"), "cast"),
    Operator("sqrt", "math.sqrt({})", math.sqrt, terms.sqrt, _sorts("int -> float"), "cast", ((0, "ge"),)),
    Operator("floor", "math.floor({})", math.floor, terms.floor, _ROUNDING, "rounding"),
    Operator("ceil", "math.ceil({})", math.ceil, terms.ceil, _ROUNDING, "rounding"),
    Operator("trunc", "math.trunc({})", math.trunc, terms.trunc, _ROUNDING, "rounding"),
    Operator("round", "round({})", round, terms.round_even, _sorts("float -> int"), "rounding"),
    Operator("eq", "{} == {}", operator.eq, terms.eq, _EQUALITY, "comparison"),
    Operator("ne", "{} != {}", operator.ne, terms.ne, _EQUALITY, "comparison"),
    Operator("lt", "{} < {}", operator.lt, terms.lt, _ORDER, "comparison"),
    Operator("le", "{} <= {}", operator.le, terms.le, _ORDER, "comparison"),
    Operator("gt", "{} > {}", operator.gt, terms.gt, _ORDER, "comparison"),
    Operator("ge", "{} >= {}", operator.ge, terms.ge, _ORDER, "comparison"),
    Operator("both", "{} & {}", operator.and_, terms.all_of, _LOGIC, "logic"),
    Operator("either", "{} | {}", operator.or_, terms.any_of, _LOGIC, "logic"),
    Operator("negate", "not {}", operator.not_, terms.negate, _TRUTH, "negation"),
    # What a program asks of the system. On plain values each is its operand.
    Operator("branch", "bool({})", bool, _same, _TRUTH, "question"),
    Operator("check", "{0}; assert {0}", _same, _same, _TRUTH, "question", ((0, "ne"),)),
    Operator("static", "{}  # ask whether it is known statically", _same, _same, _TRUTH, "question"),
    Operator("bounds", "{}  # ask for its range", _same, _same, _INT, "request"),
    Operator("specialize", "int({})", int, _same, _INT, "request"),
    Operator("simplify", "{}  # ask to simplify it", _same, _same, _SIGNED, "request"),
)

_INDEXING = (
    Operator(
        "ceil_div",
        "-(-{} // {})",
        lambda a, b: -(-a // b),
        lambda a, b: terms.neg(terms.floor_div(terms.neg(a), b)),
        _INTS,
        "division",
        _POSITIVE,
    ),
    Operator(
        "trunc_div",
        "math.trunc(Fraction({}, {}))",
        lambda a, b: math.trunc(Fraction(a, b)),
        terms.trunc_div,
        _INTS,
        "division",
        _NONZERO,
    ),
    Operator("natural_mod", "{} % {}", operator.mod, terms.mod, _INTS, "division", ((0, "ge"), (1, "gt"))),
    Operator(
        "modular_indexing",
        "{} // {} % {}",
        lambda a, b, c: a // b % c,
        lambda a, b, c: terms.mod(terms.floor_div(a, b), c),
        _THREE_INTS,
        "indexing",
        ((0, "ge"), (1, "gt"), (2, "gt")),
    ),
)

_RATIONAL = (
    Operator(
        "ratio",
        "Fraction({}, {})",
        Fraction,
        terms.exact_div,
        _sorts("int int -> ratio, ratio int -> ratio"),
        "quotient",
        _NONZERO,
    ),
)

OPERATORS = {row.name: row for row in (*_PYTHON, *_INDEXING, *_RATIONAL)}
PYTHON = frozenset(row.name for row in _PYTHON)
INDEXING = frozenset(row.name for row in _INDEXING)
RATIONAL = frozenset(row.name for row in _RATIONAL)
# A target answers these with something other than a symbolic value, so no later step may use them.
ANSWERS = frozenset({"branch", "check", "static", "bounds", "specialize"})
