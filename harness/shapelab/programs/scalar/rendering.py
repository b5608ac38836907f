"""Scalar programs as Python text: on plain numbers, and on a target's environment."""

from collections.abc import Collection

from shapelab.programs.model import Input, Program, Step
from shapelab.programs.scalar.operators import OPERATORS

# Names that rendered programs use themselves.
RESERVED = frozenset(
    {"env", "math", "Fraction", "abs", "bool", "float", "int", "locals", "max", "min", "round", "sum"}
)


def render_plain(program: Program) -> str:
    """A function of the inputs, with the example values as defaults. It needs `math` and `Fraction`."""
    lines = ["def program("]
    for argument in program.inputs:
        declared = "".join(f", {key} = {value!r}" for key, value in argument.options.items())
        lines.append(f"    {argument.name}={argument.example!r},  # {argument.kind}{declared}")
    lines += ["):", *(f"    {statement(step)}" for step in program.steps), "    return locals()"]
    return "\n".join(lines)


def render_symbolic(program: Program, methods: Collection[str]) -> str:
    """A function of an environment `env`, which has the given methods in place of Python's operators."""
    lines = [*map(_declaration, program.inputs), *(statement(step, methods) for step in program.steps)]
    return "\n    ".join(["def traced(env):", *lines, "return locals()"])


def statement(step: Step, methods: Collection[str] = ()) -> str:
    operands = [str(arg) for arg in step.args]
    if step.op in methods:
        return f"{step.name} = env.{step.op}({', '.join(operands)})"
    template = OPERATORS[step.op].template
    if not operands[0].startswith("-"):
        template = template.replace("({}) **", "{} **")
    return f"{step.name} = {template.format(*operands)}"


def _declaration(argument: Input) -> str:
    options = "".join(f", {key}={value!r}" for key, value in argument.options.items())
    return f"{argument.name} = env.{argument.kind}({argument.name!r}, {argument.example!r}{options})"
