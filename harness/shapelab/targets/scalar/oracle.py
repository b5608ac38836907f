"""The second oracle: a target's results against the plain interpreter, at inputs that pass its guards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from random import Random
from typing import Any

from shapelab.findings import Site
from shapelab.programs import Program, Step
from shapelab.programs.scalar.interpreter import TooLargeError, UndefinedError, input_range, interpret
from shapelab.programs.scalar.operators import ANSWERS
from shapelab.targets.scalar.replay import Replay
from shapeproof.claims import within
from shapeproof.errors import Untranslatable
from shapeproof.semantics import TOO_LARGE, values_at
from shapeproof.terms import Term, walk

GUARDS_REJECT_EXAMPLE = "the guards reject the example"
UNGUARDED_ERROR = "the guards admit an error"
_CANDIDATES, _POINTS = 40, 8


def compare_with_interpreter(
    replay: Replay, guards: Sequence[Term], site: Callable[[Step], Site], guards_against_errors: bool
) -> None:
    """Report the first disagreement, if there is one."""
    program, trace = replay.program, replay.trace

    guard_order = walk(*guards)

    def passes(point: Mapping[str, int]) -> list[Any]:
        values = values_at(guard_order, point)
        return [values[guard] for guard in guards]

    def admitted(point: Mapping[str, int]) -> bool:
        return all(outcome and outcome is not TOO_LARGE for outcome in passes(point))

    if not all(passes(program.example)):
        message = f"{GUARDS_REJECT_EXAMPLE} that they were made from"
        trace.mismatch(Site("guards", GUARDS_REJECT_EXAMPLE), message, program.example)
        return
    results = dict(_results(replay, site))
    order = walk(*(result for result in results.values() if isinstance(result, Term)))
    for point in islice(filter(admitted, candidate_points(program)), _POINTS):
        try:
            expected = interpret(program, point)
        except TooLargeError:
            continue
        except UndefinedError as error:
            if guards_against_errors:
                reason, trace.step = error.args
                trace.mismatch(Site("guards", UNGUARDED_ERROR), f"the guards pass, but {reason}", point)
                return
            continue
        values = values_at(order, point)
        for name, result in results.items():
            got, want = values[result] if isinstance(result, Term) else result, expected[name]
            if not (within(want, got) if isinstance(got, tuple) else got == want or got is TOO_LARGE):
                trace.step = name
                trace.mismatch(site(program.step(name)), f"{name} is {want}, but the target has {got}", point)
                return


def _results(replay: Replay, site: Callable[[Step], Site]) -> Iterator[tuple[str, Any]]:
    for step in replay.program.steps:
        value = replay.values[step.name]
        if step.op == "check" or value is None:
            continue
        try:
            yield step.name, value if step.op in ANSWERS else replay.term(step.name)
        except Untranslatable as error:
            replay.trace.unreadable(site(step), str(error))


def candidate_points(program: Program) -> Iterator[dict[str, int]]:
    """The example, then points that share some of its values: guards often pin the rest."""
    example, random = program.example, Random(0)
    constants = [arg for step in program.steps for arg in step.args if type(arg) is int] or [2]
    seen = [example]
    yield example
    for _ in range(_CANDIDATES):
        point = dict(example)
        for argument in program.inputs:
            if random.random() < 0.7:
                ends = [end for end in input_range(argument) if end is not None]
                value, constant = argument.example, random.choice(constants)
                near = (value + 1, value - 1, value + constant, value * 2, -value, constant, *ends)
                other = random.choice(near) if random.random() < 0.5 else random.randint(-4, 9)
                if within(other, input_range(argument)) and abs(other) < 2**63 - 1:
                    point[argument.name] = other
        if point not in seen:
            seen.append(point)
            yield point
