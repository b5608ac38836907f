"""The lazy size IR lowered to a TorchScript graph of `aten::size` and integer arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from shapelab.tensors.errors import TensorError, require
from shapelab.tensors.lazy import LazyTensor, SizeNode, SizeOp
from shapeproof import Prover, terms
from shapeproof.claims import Claim, Verdict
from shapeproof.terms import Term

_MEANINGS: dict[str, Callable[..., Term]] = {
    "aten::add": terms.add,
    "aten::sub": terms.sub,
    "aten::mul": terms.mul,
    "aten::floordiv": terms.floor_div,
    "aten::lt": terms.lt,
    "aten::Int": lambda truth: terms.if_else(truth, 1, 0),
    "prim::abs": terms.absolute,
}


@dataclass(frozen=True)
class SizeGraph:
    """A graph from tensors to one int, with the verdict that it computes the node that it came from."""

    graph: Any
    inputs: tuple[LazyTensor, ...]
    verdict: Verdict

    def __call__(self, **tensors: Any) -> int:
        """Have PyTorch run the graph, on a tensor for each input's name."""
        names = [lazy.name for lazy in self.inputs]
        require(sorted(tensors) == names, "the graph takes {}, not {}", names, sorted(tensors))
        for lazy in self.inputs:
            shape = tuple(tensors[lazy.name].shape)
            fits = len(shape) == len(lazy.shape) and all(
                lazy.size(dim).is_symbolic or size == lazy.shape[dim] for dim, size in enumerate(shape)
            )
            require(fits, "the shape {} changes the rank or a fixed size of {}", shape, lazy)
        function = torch._C._create_function_from_graph("size", self.graph)
        return int(function(*(tensors[name] for name in names)))


def lower(node: SizeNode, prover: Prover | None = None) -> SizeGraph:
    """Build the graph, read it back, and prove it equal to the node at all sizes; or else raise."""
    inputs = tuple(node.tensors())
    graph = _build(node, inputs)
    verdict = (prover or Prover()).check(_computes(graph, node, inputs))
    if verdict.status != "proved":
        raise TensorError(f"the lowering of {node} is {verdict.status}: {verdict.witness or verdict.reason}")
    return SizeGraph(graph, inputs, verdict)


def _build(root: SizeNode, inputs: tuple[LazyTensor, ...]) -> Any:
    graph = torch._C.Graph()
    values: dict[object, Any] = {lazy: graph.addInput(lazy.name) for lazy in inputs}
    for node in root.walk():
        operands = [values.get(operand, operand) for operand in node.operands]
        if node.op is SizeOp.CONSTANT:
            require(-(2**63) <= node.static_value < 2**63, "{} does not fit in 64 bits", node.static_value)
            values[node] = graph.insertConstant(node.static_value)
        elif node.op is SizeOp.DIV:
            values[node] = _truncating_division(graph, *operands)
        else:
            values[node] = _emit(graph, f"aten::{node.op.value}", *operands)
    graph.registerOutput(values[root])
    return graph


def _emit(graph: Any, kind: str, *operands: Any) -> Any:
    return graph.insert(kind, [graph.insertConstant(x) if isinstance(x, int) else x for x in operands])


def _truncating_division(graph: Any, a: Any, b: Any) -> Any:
    # `aten::div` goes through a float, and `aten::floordiv` rounds down; but it does refuse zero.
    quotient = _emit(graph, "aten::floordiv", _emit(graph, "prim::abs", a), _emit(graph, "prim::abs", b))
    for operand in (a, b):
        is_negative = _emit(graph, "aten::Int", _emit(graph, "aten::lt", operand, 0))
        sign = _emit(graph, "aten::sub", 1, _emit(graph, "aten::mul", is_negative, 2))
        quotient = _emit(graph, "aten::mul", quotient, sign)
    return quotient


def _computes(graph: Any, node: SizeNode, inputs: tuple[LazyTensor, ...]) -> Claim:
    read: dict[int, Any] = {value.unique(): lazy for value, lazy in zip(graph.inputs(), inputs, strict=True)}
    for step in graph.nodes():
        operands = [read[value.unique()] for value in step.inputs()]
        if step.kind() == "prim::Constant":
            meaning = terms.const(step.output().toIValue())
        elif step.kind() == "aten::size":
            meaning = operands[0].size(operands[1].value).term
        else:
            meaning = _MEANINGS[step.kind()](*operands)
        read[step.output().unique()] = meaning
    (output,) = graph.outputs()
    example = {lazy.variable(dim).value: size for lazy in inputs for dim, size in enumerate(lazy.shape)}
    ranges = dict.fromkeys(example, (0, None))
    return Claim("equal", node.term, read[output.unique()], vars=ranges, example=example, id="size-graph")
