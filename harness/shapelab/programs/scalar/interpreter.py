"""The meaning of a scalar program: its values on plain Python numbers."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from shapelab.programs.model import Input, Program, Step, bind
from shapelab.programs.scalar.operators import BOOL, FLOAT, INT, OPERATORS, RATIO

MAX_BITS = 256
_SORT_OF_TYPE = {int: INT, bool: BOOL, float: FLOAT, Fraction: RATIO}


class UndefinedError(ArithmeticError):
    """Plain Python raises here, a check fails, or an operator's contract is not met."""


class TooLargeError(OverflowError):
    """A value is past `MAX_BITS`. This is the interpreter's limit, and says nothing of the program."""


def sort_of(value: object) -> str:
    return _SORT_OF_TYPE[type(value)]


def input_range(argument: Input) -> tuple[int | None, int | None]:
    """What is declared of an input: a size is not negative, and any input may have `low` and `high`."""
    return argument.options.get("low", 0 if argument.kind == "size" else None), argument.options.get("high")


def apply(op: str, operands: Sequence[Any]) -> Any:
    row = OPERATORS[op]
    for position, relation in row.requires:
        if not OPERATORS[relation].value(operands[position], 0):
            raise UndefinedError(f"{op} is not defined on {', '.join(map(str, operands))}")
    if row.family == "power" and operands[1] > MAX_BITS:
        raise TooLargeError(f"{op} by {operands[1]}")
    value = row.value(*operands)
    if row.family == "lattice" and Fraction in map(type, operands):
        value = Fraction(value)  # or its sort would depend on which operand wins
    if not -math.ldexp(1, MAX_BITS) < value < math.ldexp(1, MAX_BITS):
        raise TooLargeError(f"{op} gives more than {MAX_BITS} bits")
    return value


def interpret(program: Program, point: Mapping[str, int]) -> dict[str, Any]:
    """The value of every input and step. An `UndefinedError` has the name of its step in `args[1]`."""
    values: dict[str, Any] = dict(point)
    for step in program.steps:
        values[step.name] = _run(step, values)
    return values


def _run(step: Step, values: Mapping[str, Any]) -> Any:
    try:
        return apply(step.op, bind(step.args, values))
    except UndefinedError as error:
        error.args = (*error.args, step.name)
        raise
