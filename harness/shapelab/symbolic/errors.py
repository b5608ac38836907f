"""The named errors of the shape engine. Each leaves its environment as it was."""

from shapeproof.claims import Claim, show_point
from shapeproof.printing import abbreviate
from shapeproof.semantics import Point


class ShapeError(Exception):
    """The base of every error that the engine raises on purpose."""


class DeclarationError(ShapeError, ValueError):
    """A bad name, hint, range, option or argument."""


class MixedEnvironmentsError(ShapeError, ValueError):
    """Values of two environments met in one operation."""


class ContradictionError(ShapeError):
    """A check that cannot hold, given the example and what is already known."""


class DivisionByZeroError(ShapeError, ZeroDivisionError):
    """A divisor is zero at the example, or is known to be zero."""


class DomainError(ShapeError, ValueError):
    """An operand for which Python has no finite result, such as a negative shift count."""


class DataDependentError(ShapeError):
    """A branch or a concrete value was asked of an unbacked value that the facts do not settle."""


class FrozenError(ShapeError):
    """A frozen environment would have needed a new guard, check or symbol."""


class LimitError(ShapeError):
    """A number or an expression is beyond the engine's stated limits."""


class ValidationError(ShapeError):
    """The prover refuted one of the engine's own steps."""

    def __init__(self, site: str, claim: Claim, witness: Point) -> None:
        after = claim.after if isinstance(claim.after, tuple) else abbreviate(claim.after)
        lines = [f"before  {abbreviate(claim.before)}", f"after   {after}", f"at {show_point(witness)}"]
        super().__init__("\n  ".join([f"{site} is wrong", *lines]))
        self.site = site
        self.claim = claim
        self.witness = witness
