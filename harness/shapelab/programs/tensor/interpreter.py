"""Runs a tensor program on any kind of size and tensor."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shapelab.programs.model import Program, Step, bind
from shapelab.tensors.arithmetic import Size
from shapelab.tensors.layouts import Sizes

MakeTensor = Callable[[Sizes, Sizes, Size, str], Any]
"""From a shape, strides, an offset and the name of a dtype."""

CallOp = Callable[[Step, tuple[Any, ...]], Any]

_PLUMBING: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floor_div": operator.floordiv,
    "size": lambda tensor, dim: tensor.shape[dim],
    "piece": operator.getitem,
}


def input_strides(shape: Sizes, depths: Sequence[int], spacings: Sequence[int]) -> tuple[Size, ...]:
    """Deeper dimensions lie further inside, and ties go to the later. A spacing of 0 broadcasts.

    Missing depths are 0 and missing spacings 1, so that with none the tensor is contiguous.
    """
    depth, spacing = dict(enumerate(depths)), dict(enumerate(spacings))
    strides: list[Size] = [0] * len(shape)
    extent: Size = 1
    for dim in sorted(range(len(shape)), key=lambda dim: (depth.get(dim, 0), dim), reverse=True):
        if spacing.get(dim, 1):
            strides[dim] = extent * spacing.get(dim, 1)
            extent = strides[dim] * shape[dim]
    return tuple(strides)


def arguments(step: Step, values: Mapping[str, Any]) -> tuple[Any, ...]:
    """What the step's function is called with."""
    args = bind(step.args, values)
    if step.op == "tensor":
        shape, depths, spacings, offset = args
        args = (shape, input_strides(shape, depths, spacings), offset)
    elif step.op == "ops.getitem":
        args = (args[0], tuple(map(_index_entry, args[1])))
    return (*args, *step.options.values())


def _index_entry(entry: Any) -> Any:
    if not isinstance(entry, tuple):
        return entry
    return slice(*entry) if entry else ...


def execute(step: Step, values: Mapping[str, Any], make_tensor: MakeTensor, call: CallOp) -> Any:
    args = arguments(step, values)
    if step.op in _PLUMBING:
        return _PLUMBING[step.op](*args)
    return make_tensor(*args) if step.op == "tensor" else call(step, args)


def interpret(program: Program, sizes: Mapping[str, Size], make_tensor: MakeTensor, call: CallOp) -> None:
    """Run the steps in order, until one for which `call` gives None: its op refused."""
    values = dict(sizes)
    for step in program.steps:
        values[step.name] = execute(step, values, make_tensor, call)
        if values[step.name] is None:
            return
