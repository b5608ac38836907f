"""One reducer for every dialect. It works on program data, so stored programs shrink too."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from shapelab.programs.dialect import Dialect
from shapelab.programs.edits import single_edits
from shapelab.programs.model import Program, Value, leaves
from shapelab.programs.records import to_text

_SMALL_CONSTANTS = (0, 1, 2, -1, -2, 3)


def complexity(program: Program) -> tuple[int, ...]:
    """The order of "simpler": fewer steps, inputs, values and names used; then smaller numbers."""
    options = [program.options, *(i.options for i in program.inputs), *(s.options for s in program.steps)]
    values = [
        *(leaf for argument in program.inputs for leaf in leaves(argument.example)),
        *(leaf for step in program.steps for leaf in leaves(step.args)),
        *(leaf for group in options for leaf in leaves(tuple(group.values()))),
    ]
    position = {name: index for index, name in enumerate(program.names)}
    uses = [position.get(name, 0) for step in program.steps for name in step.uses]
    numbers = sum(2 * abs(int(value)) + (value < 0) for value in values if isinstance(value, int | float))
    return len(program.steps), len(program.inputs), len(values), len(uses), numbers, sum(uses)


def reduce(
    program: Program,
    dialect: Dialect,
    still_fails: Callable[[Program], bool],
    exhausted: Callable[[], bool] = lambda: False,
) -> Program:
    """Shrink `program` while it stays valid and `still_fails`, until no edit helps or it is `exhausted`."""
    tried = {to_text(program)}

    def improves(candidate: Program) -> bool:
        if complexity(candidate) >= complexity(program) or (text := to_text(candidate)) in tried:
            return False
        tried.add(text)
        return dialect.problem(candidate) is None and still_fails(candidate)

    passes = (_slices, _removals, _forwards, dialect.simpler, _smaller_values)
    settled = None
    while program is not settled:
        settled = program
        for edits in passes:
            # After a success the pass resumes where it was: what has just failed would mostly fail again.
            failures = 0
            candidates = iter(edits(program))
            while (candidate := next(candidates, None)) is not None:
                if exhausted():
                    return program
                if improves(candidate):
                    program = candidate
                    candidates = islice(edits(program), failures, None)
                else:
                    failures += 1
    return program


def _slices(program: Program) -> Iterator[Program]:
    """One step with only what it depends on; then the program's first half."""
    for last in reversed(program.steps[-3:]):
        needed = {last.name}
        for step in reversed(program.steps):
            if step.name in needed:
                needed.update(step.uses)
        yield program.without([name for name in program.names if name not in needed])
    if len(program.steps) > 3:
        yield program.until(program.steps[len(program.steps) // 2].name)


def _removals(program: Program) -> Iterator[Program]:
    return (program.without([name]) for name in reversed(program.names))


def _forwards(program: Program) -> Iterator[Program]:
    """A step gives way to one of its own arguments or to an input; an input, to another or its example."""
    inputs = [argument.name for argument in program.inputs]
    for step in reversed(program.steps):
        for stand_in in dict.fromkeys([*leaves(step.args), *inputs]):
            yield program.forwarding(step.name, stand_in)
    for argument in program.inputs:
        for stand_in in (*inputs, argument.example):
            if stand_in != argument.name and isinstance(stand_in, int | str):
                yield program.forwarding(argument.name, stand_in)


def _smaller_values(program: Program) -> Iterator[Program]:
    return single_edits(program, _smaller)


def _smaller(value: Value, scope: Sequence[str] | None) -> Iterable[Value]:
    match value:
        case bool():
            return (False,)
        case int():
            toward_zero = 1 if value < 0 else -1
            return (*_SMALL_CONSTANTS, -value, 4, 6, value >> 16, value // 3, value // 2, value + toward_zero)
        case float():
            return (0.0, 1.0, 0.5)
        case str() if scope:
            return (2, 1, -2, *scope)
        case tuple():
            return [value[:index] + value[index + 1 :] for index in range(len(value))]
    return ()
