"""States corpus claims with a shape engine's own values, to see whether the engine can settle them."""

import math
from functools import reduce
from pathlib import Path

from shapeproof.claim_files import read_claims
from shapeproof.semantics import MEANINGS
from shapeproof.terms import Op, walk

CORPORA = Path(__file__).parents[1] / "corpora"


def missed_claims():
    return [claim for claim in read_claims(CORPORA / "reports.jsonl") if claim.extra.get("role") == "missed"]


def identities():
    return list(read_claims(CORPORA / "identities.jsonl"))


def _apply(env, op, args):
    """A claim's `/` is exact and SymInt's rounds, so a rounded ratio is stated as an integer division."""
    match op:
        case Op.MUL:
            return math.prod(args)
        case Op.EXACT_DIV:
            return tuple(args)
        case Op.FLOOR:
            return args[0][0] // args[0][1]
        case Op.CEIL:
            return -(-args[0][0] // args[0][1])
        case Op.TRUNC_DIV:
            top, divisor = args
            return env.ite(top >= 0, top // divisor, -(-top // divisor))  # The corpus has divisor > 0.
        case Op.MIN | Op.MAX:
            return reduce(env.minimum if op is Op.MIN else env.maximum, args)
        case Op.IF:
            return env.ite(*args)
    return reduce(MEANINGS[op], args) if len(args) > 1 else MEANINGS[op](*args)


def settles(env, claim, hints=None):
    """Symbols are unbacked, unless there are hints."""
    inputs = {
        name: env.integer(name, hints[name], low=low, high=high)
        if hints
        else env.unbacked(name, 0, low=low, high=high)
        for name, (low, high) in claim.vars.items()
    }

    def value(root):
        values = {}
        for term in walk(root):
            leaf = inputs[term.value] if term.op is Op.VAR else term.value
            values[term] = _apply(env, term.op, [values[arg] for arg in term.args]) if term.args else leaf
        return values[root]

    for fact in claim.assume:
        env.check(value(fact))
    return env.static(value(claim.before) == value(claim.after)) is True
