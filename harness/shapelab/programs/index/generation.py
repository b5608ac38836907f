"""Builds index programs that are valid by construction.

Inductor's rules fire where one size divides another, so a program takes all its numbers from a few, and
uses only a few kinds of view.
"""

import itertools
import math
from collections.abc import Sequence
from random import Random
from typing import Any

from shapelab.programs.index.operations import interpret
from shapelab.programs.model import Input, Program, Step, Value, bind

MAX_RANK = 5
MAX_STEPS = 8
_NUMBERS = ((2, 4, 8), (2, 3, 6), (2, 4, 12), (3, 6, 9), (2, 3, 4, 5), (4, 16), (2, 5, 10))
_NEAR_THE_ROOT_OF_INT32 = (2**15, 46341, 2**16)
_OCCASIONAL = (
    "slice",
    "flip",
    "roll",
    "expand",
    "repeat",
    "interleave",
    "unfold",
    "select",
    "gather",
    "gather",
)
_IMPOSSIBLE_AT_RANK = {1: ("select", "transpose"), MAX_RANK: ("expand", "unfold")}


def generate(dialect: str, random: Random) -> Program:
    symbols = random.choice((0, 0, 1, 2))
    inputs = tuple(Input(f"s{k}", "size", random.randint(2, 12)) for k in range(symbols))
    writer = Writer(Program(dialect, inputs, ()), random)
    writer.begin()
    return writer.carry_on(random.randint(writer.program.steps[0].op == "tensor", 4))


class Writer:
    def __init__(self, program: Program, random: Random) -> None:
        self.program, self._random = program, random
        self._numbers = random.choice(_NUMBERS)
        self._sizes: list[Value] = [*self._numbers, *program.example, *program.example]
        self._kinds = ["reshape", "reshape", "transpose", *random.sample(_OCCASIONAL, 2)]

    def begin(self) -> None:
        shape = self._some(self._sizes, 1, 3)
        if self._random.random() < 0.05:
            shape[0] = self._random.choice((1, *_NEAR_THE_ROOT_OF_INT32))
        if self._random.random() < 0.7:
            self._add("tensor", tuple(shape))
            return
        # A layout's own strides let loops merge. Other terms, on top, are what a merge can lose.
        strides = [
            math.prod(bind(tuple(shape[dim + 1 :]), self.program.example)) for dim in range(len(shape))
        ]
        layout = tuple((stride, (dim, 1, 0)) for dim, stride in enumerate(strides))
        self._add("take", tuple(shape), layout * self._random.randint(0, 1) + self._formula(len(shape)))

    def carry_on(self, count: int) -> Program:
        for _ in range(min(count, MAX_STEPS - len(self.program.steps))):
            shape = interpret(self.program, self.program.example).shape
            kind = self._random.choice(self._kinds)
            if kind in _IMPOSSIBLE_AT_RANK.get(len(shape), ()):
                kind = "reshape"
            dim = self._random.randrange(len(shape))
            self._add(kind, self.program.steps[-1].name, dim, *self._operands(kind, shape, dim))
        return self.program

    def _operands(self, kind: str, shape: list[int], dim: int) -> tuple[Value, ...]:
        random, size = self._random, shape[dim]
        match kind:
            case "reshape":
                count = random.randint(1, len(shape) - dim)
                room = MAX_RANK - len(shape) + count - 1
                return count, self._factors(
                    math.prod(shape[dim : dim + count]), min(room, random.randint(count == 1, 2))
                )
            case "transpose":
                return (random.choice([other for other in range(len(shape)) if other != dim]),)
            case "slice":
                start = self._at_most(size - 1, 0)
                return start, self._at_most(size - 1 - start, 0), random.choice((1, 1, 2, *self._numbers))
            case "roll":
                return (self._at_most(size, 1),)
            case "unfold":
                return self._at_most(size, 1), random.choice((1, *self._numbers))
            case "select":
                return (random.randrange(size),)
            case "gather":
                return self._formula(len(shape)), random.choice([1, 1, *self._sizes])
            case "flip":
                return ()
        return (random.choice(self._sizes),)

    def _factors(self, total: int, count: int) -> tuple[Value, ...]:
        factors: list[Value] = []
        for _ in range(count):
            examples = {size: self.program.example.get(str(size), size) for size in self._sizes}
            factors.append(
                self._random.choice([size for size, n in examples.items() if total % n == 0] or [1])
            )
            total //= examples.get(factors[-1], 1)
        return tuple(factors)

    def _formula(self, rank: int) -> tuple[Value, ...]:
        def factor() -> Value:
            divisor, modulus = (
                self._random.choice([*[plain] * len(self._sizes), *self._sizes]) for plain in (1, 0)
            )
            return self._random.randrange(rank), divisor, modulus

        scales = self._some([1, 1, 1, *self._sizes], 1, 3)
        return tuple(
            (scale, *(factor() for _ in range(self._random.choice((0, 1, 1, 2, 2))))) for scale in scales
        )

    def _at_most(self, most: int, least: int) -> int:
        return self._random.choice([least, *(n for n in (1, *self._numbers) if n <= most)])

    def _some(self, options: Sequence[Value], least: int, most: int) -> list[Any]:
        return [self._random.choice(options) for _ in range(self._random.randint(least, most))]

    def _add(self, op: str, *args: Value) -> None:
        name = next(f"t{k}" for k in itertools.count() if f"t{k}" not in self.program.names)
        self.program = Program(
            self.program.dialect, self.program.inputs, (*self.program.steps, Step(name, op, args))
        )
