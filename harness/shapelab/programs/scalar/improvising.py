"""Writes scalar programs to no plan: any operator on any earlier value.

`generation` aims at the rules that we know of. This reaches the pairs of operators that nobody thought of.
"""

from fractions import Fraction
from random import Random

from shapelab.programs.scalar.builder import Builder, Operand
from shapelab.programs.scalar.interpreter import sort_of
from shapelab.programs.scalar.operators import FLOAT, INT, OPERATORS, Operator
from shapelab.programs.scalar.palette import FLOATS, choose_inputs, choose_palette, choose_style

_STEPS = (4, 16)
_TRIES_PER_STEP = 3
_MAX_LEAVES = 8
_MAX_EXPONENT = 12
_NEED_A_HINT = ("branch", "specialize")  # without one a target refuses, and the rest of the program is lost


class Improviser:
    def __init__(self, builder: Builder, random: Random) -> None:
        self._builder, self._random = builder, random
        self._palette = choose_palette(random, choose_style(random, builder.operators), builder.operators, {})

    def write(self, input_kinds: tuple[str, ...]) -> None:
        builder, random = self._builder, self._random
        for argument in choose_inputs(random, input_kinds, self._palette):
            builder.declare(argument)
        length, rows = random.randint(*_STEPS), [OPERATORS[op] for op in sorted(builder.operators)]
        for _ in range(length * _TRIES_PER_STEP):
            if len(builder.steps) < length:
                self._try(random.choice(rows))

    def _try(self, row: Operator) -> None:
        names = {sort_of(kind()): self._builder.names_of(kind) for kind in (int, bool, float, Fraction)}
        if signatures := [sorts for sorts in row.signatures if all(names[sort] for sort in sorts)]:
            sorts = self._random.choice(signatures)
            symbolic = self._random.randrange(len(sorts)) if self._random.random() < 0.25 else 0
            operands = [self._operand(sort, names[sort], i == symbolic) for i, sort in enumerate(sorts)]
            if self._suits(row, operands):
                self._builder.emit(row.name, *operands)

    def _operand(self, sort: str, names: list[str], symbolic: bool) -> Operand:
        random = self._random
        # Float constants go with true division: a target without it has none.
        has_constants = sort == INT or (sort == FLOAT and "true_div" in self._builder.operators)
        if symbolic or not has_constants or random.random() < 0.45:
            return names[-1] if symbolic and random.random() < 0.5 else random.choice(names)
        if sort == FLOAT:
            return random.choice(FLOATS)
        return random.randint(-8, 8) if random.random() < 0.6 else self._palette.constant(random)

    def _suits(self, row: Operator, operands: list[Operand]) -> bool:
        builder = self._builder
        if row.family == "power" and abs(builder.value(operands[1])) > _MAX_EXPONENT:
            return False
        if row.name == "check":
            return bool(builder.value(operands[0]))
        if row.name in _NEED_A_HINT:
            return builder.has_hint(operands[0])
        return len(operands) == 1 or sum(map(builder.size, operands)) <= _MAX_LEAVES
