"""Target `jax`: the arithmetic, comparisons and bounds of shape polymorphism."""

from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

from jax import errors
from jax._src.export import shape_poly, shape_poly_decision

from shapelab.findings.site import site_at
from shapelab.programs.scalar import ScalarDialect
from shapelab.targets.jax_shapes.environment import JaxEnvironment
from shapelab.targets.scalar.ranged import InnerAnswer, RangedTarget
from shapeproof import terms
from shapeproof.bridge import Untranslatable
from shapeproof.terms import Term

_ARITHMETIC = {"add", "sub", "mul", "neg", "floor_div", "mod", "minimum", "maximum"}
_QUESTIONS = {"lt", "le", "gt", "ge", "static", "bounds"}
_OPERATIONS: dict[str, Callable[..., Term]] = {
    "floordiv": terms.floor_div,
    "mod": terms.mod,
    "max": terms.maximum,
    "min": terms.minimum,
}
_DECISIONS = shape_poly_decision._DecisionByElimination


class JaxTarget(RangedTarget):
    name = distribution = "jax"
    modules = (shape_poly.__name__, shape_poly_decision.__name__)
    refusals = (errors.InconclusiveDimensionOperation,)
    environment = JaxEnvironment
    dialect = ScalarDialect(frozenset(_ARITHMETIC | _QUESTIONS), input_kinds=("size", "unbacked"))

    def term(self, env: Any, value: Any) -> Term:
        return _polynomial(value)

    def inner_answer(self, frame: FrameType, result: Any) -> InnerAnswer | None:
        """JAX decides by elimination: either a constraint is false, or a bound drawn from them."""
        if frame.f_code is _DECISIONS.combine_and_add_constraint.__code__ and (caller := frame.f_back):
            left, right, relation = (frame.f_locals[name] for name in ("e1", "e2", "cmp"))
            if not isinstance(left, float) and not isinstance(right, float):  # an infinite bound says nothing
                compare = terms.eq if relation == shape_poly.Comparator.EQ else terms.ge
                stated = compare(_polynomial(left), _polynomial(right))
                return InnerAnswer(site_at(caller.f_code, caller.f_lineno), stated, terms.TRUE)
        if frame.f_code is _DECISIONS._bounds_for_sorted_terms.__code__ and result:
            bounded = _sum(frame.f_locals["e"][frame.f_locals["i"] :])
            ends = tuple(end if isinstance(end, int) else None for end in result)
            # Its returns differ only in how early they stop, so they are one site.
            return InnerAnswer(site_at(frame.f_code, frame.f_code.co_firstlineno), bounded, ends)
        return None


def _polynomial(value: Any) -> Term:
    return terms.const(value) if isinstance(value, int) else _sum(value._sorted_terms)


def _sum(monomials: Sequence[tuple[Any, int]]) -> Term:
    products = []
    for monomial, coefficient in monomials:
        factors = [_factor(factor) for factor, exponent in monomial._factors for _ in range(exponent)]
        products.append(terms.mul(*factors) if coefficient == 1 else terms.mul(coefficient, *factors))
    return terms.add(*products)


def _factor(factor: Any) -> Term:
    if factor.var is not None:
        return terms.var(factor.var)
    if factor.operation not in _OPERATIONS:
        raise Untranslatable(f"no term for the operation {factor.operation}")
    return _OPERATIONS[factor.operation](*map(_polynomial, factor.operands))


TARGET = JaxTarget()
