"""A tensor program as Python. Sizes are written out where they are used."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shapelab.programs.model import Program, Step
from shapelab.programs.tensor.interpreter import arguments
from shapelab.tensors.graphs import Name
from shapelab.tensors.nested import show_nested

RESERVED = frozenset({"ops", "prims", "slice", "strided", "torch"})
_INLINE = {
    "add": "({} + {})",
    "sub": "({} - {})",
    "mul": "({} * {})",
    "floor_div": "({} // {})",
    "size": "{}.shape[{}]",
    "piece": "{}[{}]",
}


@dataclass(frozen=True, repr=False)
class _Text(Name):
    """Multiplies, so that an input's strides can be computed as text."""

    def __mul__(self, other: Any) -> "_Text":
        return self if other == 1 else _Text(f"{self!r} * {other!r}")

    __rmul__ = __mul__


def _calls(program: Program) -> list[tuple[Step, tuple[Any, ...]]]:
    texts = {name: _Text(name) for name in program.names}
    calls = []
    for step in program.steps:
        args = arguments(step, texts)
        if step.op in _INLINE:
            texts[step.name] = _Text(_INLINE[step.op].format(*args))
        else:
            calls.append((step, args))
    return calls


def _assignment(step: Step, args: tuple[Any, ...], spell: Callable[[str], str]) -> str:
    function = "strided" if step.op == "tensor" else spell(step.op)
    return f"    {step.name} = {function}({', '.join(map(show_nested, args))})"


def render(program: Program) -> str:
    parameters = ", ".join(f"{name}={example}" for name, example in program.example.items())
    settings = "".join(f"  # {key}={value!r}" for key, value in program.options.items())
    body = [_assignment(step, args, str) for step, args in _calls(program)]
    return "\n".join([f"def program({parameters}):{settings}", *(body or ["    pass"])])


def render_arguments(program: Program, spell: Callable[[str], str] = str) -> str:
    """A function from the sizes to the arguments of the last op. `spell` gives the function for each op."""
    *earlier, (_, last) = _calls(program)
    body = [_assignment(step, args, spell) for step, args in earlier]
    return "\n".join(
        [f"def arguments({', '.join(program.example)}):", *body, f"    return {show_nested(last)}"]
    )
