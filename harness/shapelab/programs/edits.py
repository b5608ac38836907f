"""Every way to change one value inside a program, shared by the reducer and the mutator."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from shapelab.programs.model import Program, Value

# Given a value and the names that may stand in its place (None where strings are only text): other values.
Alternatives = Callable[[Value, Sequence[str] | None], Iterable[Value]]


def single_edits(program: Program, alternatives: Alternatives) -> Iterator[Program]:
    """The programs that differ from this one in one argument, example or option, at any depth."""
    names = program.names
    for position, step in enumerate(program.steps, len(program.inputs)):
        for args in _in_tuple(step.args, names[:position], alternatives):
            yield program.with_step(replace(step, args=args))
        for options in _in_options(step.options, alternatives):
            yield program.with_step(replace(step, options=options))
    for argument in program.inputs:
        for example in _in_value(argument.example, None, alternatives):
            yield program.with_input(replace(argument, example=example))
        for options in _in_options(argument.options, alternatives):
            yield program.with_input(replace(argument, options=options))
    for options in _in_options(program.options, alternatives):
        yield replace(program, options=options)


def _in_value(value: Value, scope: Sequence[str] | None, alternatives: Alternatives) -> Iterator[Value]:
    yield from alternatives(value, scope)
    if isinstance(value, tuple):
        yield from _in_tuple(value, scope, alternatives)


def _in_tuple(
    items: tuple[Value, ...], scope: Sequence[str] | None, alternatives: Alternatives
) -> Iterator[tuple[Value, ...]]:
    for index, item in enumerate(items):
        for other in _in_value(item, scope, alternatives):
            yield (*items[:index], other, *items[index + 1 :])


def _in_options(options: Mapping[str, Any], alternatives: Alternatives) -> Iterator[dict[str, Any]]:
    for key, value in options.items():
        yield {other: options[other] for other in options if other != key}
        for changed in _in_value(value, None, alternatives):
            yield {**options, key: changed}
