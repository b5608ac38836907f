"""The lazy size IR: sizes of tensors, and arithmetic on them, kept as a graph of shared nodes."""

import enum
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from shapelab.tensors.errors import existing_dim, require
from shapelab.tensors.metadata import require_shape
from shapeproof import terms
from shapeproof.terms import Term


@dataclass(frozen=True)
class LazyTensor:
    """A named tensor with its present shape, and which of its sizes may change, if that is known."""

    name: str
    shape: tuple[int, ...]
    symbolic_dims: tuple[bool, ...] | None = None

    def __post_init__(self) -> None:
        require(self.name.isidentifier(), "the name {!r} is not an identifier", self.name)
        require_shape(self.shape)
        object.__setattr__(self, "shape", tuple(self.shape))
        if self.symbolic_dims is not None:
            flags = tuple(self.symbolic_dims)
            require(len(flags) == len(self.shape), "{} flags for rank {}", len(flags), len(self.shape))
            object.__setattr__(self, "symbolic_dims", flags)

    def size(self, dim: int) -> "SizeNode":
        dim = existing_dim(dim, len(self.shape))
        is_symbolic = self.symbolic_dims is None or self.symbolic_dims[dim]
        term = self.variable(dim) if is_symbolic else terms.const(self.shape[dim])
        return _shared(SizeNode(SizeOp.SIZE, (self, dim), self.shape[dim], is_symbolic, term))

    def variable(self, dim: int) -> Term:
        return terms.var(f"{self.name}_size{dim}")


class SizeOp(enum.Enum):
    SIZE = "size"
    CONSTANT = "constant"
    ADD = "add"
    MUL = "mul"
    DIV = "div"


@dataclass(frozen=True, eq=False, repr=False)
class SizeNode:
    """Start from `LazyTensor.size`, and build with `+`, `*` and `/`. Equal nodes are the same object."""

    op: SizeOp
    operands: tuple[Any, ...]
    """A tensor and a dimension, an int, or two nodes."""
    static_value: int
    """The value at the tensors' present shapes."""
    is_symbolic: bool
    term: Term
    """The node lowered to a term, in which sizes that cannot change are constants."""

    def __repr__(self) -> str:
        return f"SizeNode({self.op.value}, static_value={self.static_value}, is_symbolic={self.is_symbolic})"

    def __add__(self, other: "SizeNode | int") -> "SizeNode":
        return _combine(SizeOp.ADD, self, other)

    def __radd__(self, other: int) -> "SizeNode":
        return _combine(SizeOp.ADD, other, self)

    def __mul__(self, other: "SizeNode | int") -> "SizeNode":
        return _combine(SizeOp.MUL, self, other)

    def __rmul__(self, other: int) -> "SizeNode":
        return _combine(SizeOp.MUL, other, self)

    def __truediv__(self, other: "SizeNode | int") -> "SizeNode":
        """C's integer division, which rounds toward zero."""
        return _combine(SizeOp.DIV, self, other)

    def __rtruediv__(self, other: int) -> "SizeNode":
        return _combine(SizeOp.DIV, other, self)

    def walk(self) -> Iterator["SizeNode"]:
        """Every distinct node under this one, operands first."""
        seen: set[SizeNode] = set()
        stack = [self]
        while stack:
            waiting = [x for x in stack[-1].operands if isinstance(x, SizeNode) and x not in seen]
            if waiting:
                stack.append(waiting[0])
            else:
                seen.add(stack[-1])
                yield stack.pop()

    def tensors(self) -> list[LazyTensor]:
        """The tensors that it reads, by name."""
        found = {node.operands[0] for node in self.walk() if node.op is SizeOp.SIZE}
        require(len({tensor.name for tensor in found}) == len(found), "two different tensors share a name")
        return sorted(found, key=lambda tensor: tensor.name)


_NODES: weakref.WeakValueDictionary[tuple[Any, ...], SizeNode] = weakref.WeakValueDictionary()


def _shared(node: SizeNode) -> SizeNode:
    return _NODES.setdefault((node.op, node.operands), node)


def _as_node(value: SizeNode | int) -> SizeNode:
    if isinstance(value, SizeNode):
        return value
    require(type(value) is int, "{!r} is neither a size node nor an int", value)
    return _shared(SizeNode(SizeOp.CONSTANT, (value,), value, False, terms.const(value)))


def _divide(a: int, b: int) -> int:
    require(b != 0, "a size of {} cannot be divided by zero", a)
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ON_VALUES = {SizeOp.ADD: int.__add__, SizeOp.MUL: int.__mul__, SizeOp.DIV: _divide}
_ON_TERMS: dict[SizeOp, Any] = {SizeOp.ADD: terms.add, SizeOp.MUL: terms.mul, SizeOp.DIV: terms.trunc_div}


def _combine(op: SizeOp, left: SizeNode | int, right: SizeNode | int) -> SizeNode:
    a, b = _as_node(left), _as_node(right)
    value = _ON_VALUES[op](a.static_value, b.static_value)
    return _shared(SizeNode(op, (a, b), value, a.is_symbolic or b.is_symbolic, _ON_TERMS[op](a.term, b.term)))
