"""The one thing that an audit assumes of its own: no size or element count reaches a limit."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import sympy

from shapelab.pytorch.decisions import Obligation, as_written
from shapelab.pytorch.statements import Statement
from shapeproof.claims import Range, within


def with_bounded_sizes(statement: Statement, max_size: int) -> Statement:
    claim = statement.claim
    example = claim.example or {}
    ranges = {name: _bounded(bounds, example.get(name), max_size) for name, bounds in claim.vars.items()}
    return replace(statement, claim=replace(claim, vars=ranges))


def _bounded(bounds: Range, example: Any, max_size: int) -> Range:
    """An integer that is known to be larger, such as a seed, is not a size, and keeps its range."""
    low = 1 - max_size if bounds[0] is None else max(bounds[0], 1 - max_size)
    high = max_size - 1 if bounds[1] is None else min(bounds[1], max_size - 1)
    return (low, high) if low <= high and (example is None or within(example, (low, high))) else bounds


def with_bounded_element_counts(obligation: Obligation, shapes: Iterable[Any], max_size: int) -> Obligation:
    counts = (
        as_written(sympy.Mul, *shape) for shape in shapes if isinstance(shape, tuple) and len(shape) > 1
    )
    facts = tuple(as_written(sympy.Lt, count, max_size) for count in counts)
    return replace(obligation, known=obligation.known.with_facts(facts, keep=True))
