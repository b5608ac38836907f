"""How a rule states what its op needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from shapelab.gradual.graph import Node
from shapelab.gradual.solving import Fact
from shapelab.gradual.values import Shape, describe, is_size
from shapelab.tensors import TensorError, sizes
from shapelab.tensors.arithmetic import Size, Truth, equal
from shapeproof import terms
from shapeproof.terms import Term

if TYPE_CHECKING:
    from shapelab.gradual.walk import Walk


NOT_COVERED = (TypeError, ValueError, AttributeError, LookupError, ArithmeticError)


class Needs:
    """Collects the constraints of one node.

    A rule raises `TensorError` when no sizes could suit it. The errors in `NOT_COVERED` mean that it does
    not cover these arguments, which makes the answer partial and never makes the model ill typed.
    """

    def __init__(self, walk: "Walk", node: Node, *, may_fork: bool = True) -> None:
        self.walk = walk
        self._node = node
        self._may_fork = may_fork
        self._tidy = walk.solver.tidy
        self.facts: list[Fact] = []

    def __call__(self, condition: Truth, message: str, *values: object) -> None:
        """Require `condition`. `values` fill the message's braces if it comes to a conflict."""
        settled = self._tidy(condition)
        if isinstance(settled, Term):
            self.facts.append(Fact(settled, self._node, message, values))
        elif not settled:
            if isinstance(condition, Term):
                # The user's ranges may be what rules it out; the conflict should then name them.
                self.facts.append(Fact(condition, self._node, message, values))
            raise TensorError(message.format(*map(describe, values)))

    def size(self, value: Any) -> Size:
        if not is_size(value):
            raise TypeError(f"{describe(value)} is used as a size")
        return self._tidy(value)

    def sizes(self, values: Sequence[Any]) -> Shape:
        """A shape given as one sequence or as several arguments."""
        if len(values) == 1 and isinstance(values[0], tuple):
            values = values[0]
        return tuple(map(self.size, values))

    def surely(self, condition: Truth) -> bool:
        return self._tidy(condition) is True

    def same(self, a: Size, b: Size, message: str, *values: object) -> Size:
        """Require two sizes to be equal, and give the one that says more: their upper bound."""
        if a != b:
            self(equal(a, b), message, *values)
        return b if isinstance(a, Term) and (isinstance(b, int) or self.walk.is_dyn(a)) else a

    def same_shape(self, a: Shape, b: Shape, message: str, *values: object) -> Shape:
        self(len(a) == len(b), message, *values)
        return tuple(self.same(x, y, message, *values) for x, y in zip(a, b, strict=True))

    def broadcast(self, a: Shape, b: Shape) -> Shape:
        if a == b:
            return a
        rank = max(len(a), len(b))
        shape = []
        for x, y in zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True):
            self(sizes.can_broadcast(x, y), "cannot broadcast {} with {}", a, b)
            size = y if self.surely(terms.ne(y, 1)) and isinstance(x, Term) else sizes.broadcast_size(x, y)
            shape.append(x if y == 1 else self._tidy(size))
        return tuple(shape)

    def fits_in(self, shape: Shape, target: Shape) -> None:
        """Require `shape` to broadcast to `target` without changing it."""
        message = "cannot expand {} to {}"
        self(len(shape) <= len(target), message, shape, target)
        for size, wanted in zip(reversed(shape), reversed(target), strict=False):
            self(sizes.can_expand(size, wanted), message, shape, target)

    def choose(self, condition: Truth) -> bool:
        """Fork the walk, for an op whose rank or number of results depends on a size."""
        settled = self._tidy(condition)
        if not isinstance(settled, Term):
            return bool(settled)
        self._hand_over()
        return bool(self.walk.path.choose(settled, self._node).taken)

    def fix(self, size: Size) -> int:
        """Fork the walk on the value of a size."""
        settled = self.size(size)
        if not isinstance(settled, Term):
            return int(settled)
        self._hand_over()
        return self.walk.path.fix(settled, self._node)

    def _hand_over(self) -> None:
        if not self._may_fork:
            raise TypeError("the result depends on sizes that are Dyn")
        self.walk.path.add(self.facts)

    def doubt(self, reason: str, *, may_exclude: bool = False) -> None:
        """The constraints may admit too much here, so a migration must be checked at its own sizes.

        If they may also exclude too much, having no solution shows nothing.
        """
        self.walk.doubts.append(f"{self._node.place}: {reason}")
        if may_exclude:
            self.walk.gaps.append(self.walk.doubts[-1])
