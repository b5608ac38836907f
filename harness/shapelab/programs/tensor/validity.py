"""Which steps a tensor program may have, judged on metadata at its example sizes."""

from collections.abc import Mapping, Sequence
from typing import Any

from shapelab.programs.model import InvalidProgramError, Step
from shapelab.programs.tensor.interpreter import execute
from shapelab.programs.tensor.signatures import MAX_NUMBER, OPS, PLUMBING
from shapelab.tensors import DType, TensorError, TensorMeta, strided
from shapelab.tensors.nested import leaves
from shapelab.tensors.operations import OPERATIONS

MAX_RANK = 6
MAX_PIECES = 12
MAX_ELEMENTS = 2**14


def call_or_refuse(step: Step, args: tuple[Any, ...]) -> Any:
    """The op's result, or None if it refuses the arguments."""
    try:
        return OPERATIONS[step.op](*args)
    except TensorError:
        return None


def is_small(shape: Sequence[int], strides: Sequence[int], offset: int) -> bool:
    """Whether such a tensor can be allocated, and is cheap to compute with."""
    elements, span = 1, offset
    for size, stride in zip(shape, strides, strict=True):
        elements, span = elements * max(size, 1), span + size * stride
    fits = len(shape) <= MAX_RANK and elements <= MAX_ELEMENTS and span <= 16 * MAX_ELEMENTS
    return fits and min((*shape, *strides, offset)) >= 0


def checked_value(step: Step, values: Mapping[str, Any]) -> Any:
    """The step's value, which is None if its op refuses. Raises if no target should be given the step."""

    def insist(condition: object, problem: str) -> None:
        if not condition:
            raise InvalidProgramError(f"step {step.name}: {problem}")

    signature = OPS.get(step.op) or PLUMBING.get(step.op)
    if signature is None:
        raise InvalidProgramError(f"step {step.name}: there is no op {step.op!r}")
    typed = len(step.args) == len(signature.args) and all(
        accepts(arg, values) for accepts, arg in zip(signature.args, step.args, strict=True)
    )
    insist(typed, f"{step.op} does not take these arguments")
    allowed = [{signature.option: choice} for choice in signature.choices] or [{}]
    insist(step.options in allowed, f"{step.op} does not take these options")
    insist(step.op != "ops.getitem" or step.args[1].count(()) <= 1, "an index has several ellipses")
    operands = [values[name] for name in step.uses if isinstance(values[name], TensorMeta)]
    # On the meta device PyTorch runs the very functions that are under test.
    insist(all(operand.device == "cpu" for operand in operands), "an operand is not on the CPU")
    dtypes = {operand.dtype for operand in operands}
    promotes_to_complex32 = DType.FLOAT16 in dtypes and dtypes & {DType.COMPLEX64, DType.COMPLEX128}
    insist(not promotes_to_complex32, "float16 meets a complex type")
    value = execute(step, values, strided, call_or_refuse)
    results = [] if value is None else list(leaves(value))
    small = all(
        is_small(x.shape, x.strides, x.offset) if isinstance(x, TensorMeta) else abs(x) <= MAX_NUMBER
        for x in results
    )
    insist(small and len(results) <= MAX_PIECES, "its result is too large")
    return value
