"""The view claims of one call on SymInts, under the guards of its environment."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shapelab.symbolic import SymInt
from shapelab.tensors.nested import leaves, map_leaves
from shapelab.tensors.proofs.definitions import DEFINITIONS
from shapelab.tensors.proofs.statements import ViewCall, view_claims
from shapeproof.claims import Claim
from shapeproof.terms import Term


def _term_of(value: Any) -> Any:
    return value.term if isinstance(value, SymInt) else value


def claims_of_call(
    op: str, args: tuple[Any, ...], returned: Any, guards: Sequence[Term], sizes: Mapping[str, int]
) -> Iterator[tuple[str, Claim]]:
    """Each aspect with its claim; none if the op gave no view. `sizes` are the inputs' example values."""
    if op not in DEFINITIONS:
        return
    operand, results = args[0], list(leaves(returned))
    known = (op, operand.map(_term_of), map_leaves(_term_of, args[1:]))
    for piece, result in enumerate(results):
        if result.storage is operand.storage:
            call = ViewCall(*known, result.map(_term_of), piece, len(results))
            yield from view_claims(call, dict.fromkeys(sizes, (0, None)), guards, sizes)
