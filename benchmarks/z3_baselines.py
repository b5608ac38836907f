"""The prover's two peers: z3 as anyone would first use it, and z3 as PyTorch's validator uses it.

Each gets a claim record, parses it, and answers "proved", "refuted" or "unknown". Neither replays a model.
"""

import operator
from functools import reduce

import z3

from shapeproof.claim_files import from_record
from shapeproof.terms import Op, Sort, Term

SECONDS = 2


class PlainZ3:
    """A default solver, with z3's own integer division and remainder."""

    def __init__(self):
        self.divisors = []

    def solver(self):
        return z3.Solver()

    def floor_div(self, a, b):
        if a.is_real() or b.is_real():
            return z3.ToInt(real(a) / real(b))
        return a / b if z3.is_int_value(b) and b.as_long() > 0 else z3.If(b > 0, a / b, -a / -b)

    def mod(self, a, b):
        if a.is_real() or b.is_real():
            return a - b * self.floor_div(a, b)
        return a % b if z3.is_int_value(b) and b.as_long() > 0 else z3.If(b > 0, a % b, -(-a % -b))

    def trunc_div(self, a, b):
        return z3.If((a < 0) == (b < 0), self.floor_div(a, b), -self.floor_div(-a, b))

    def translate(self, term, args):
        op = term.op
        if op is Op.VAR:
            return z3.Int(term.value)
        if op is Op.CONST:
            return {Sort.BOOL: z3.BoolVal, Sort.INT: z3.IntVal}.get(term.sort, z3.RealVal)(term.value)
        if op in LOGIC:
            return LOGIC[op](*args)
        args = [z3.If(arg, 1, 0) if z3.is_bool(arg) else arg for arg in args]
        a, b = args[0], args[-1]
        if op in (Op.FLOOR_DIV, Op.MOD, Op.EXACT_DIV, Op.TRUNC_DIV, Op.TRUNC_MOD):
            self.divisors += [] if term.args[1].op is Op.CONST else [b]
        if op in ARITHMETIC:
            return reduce(ARITHMETIC[op], args)
        return {
            Op.NEG: lambda: -a,
            Op.ABS: lambda: z3.Abs(a),
            Op.FLOOR_DIV: lambda: self.floor_div(a, b),
            Op.MOD: lambda: self.mod(a, b),
            Op.TRUNC_DIV: lambda: self.trunc_div(a, b),
            Op.TRUNC_MOD: lambda: a - b * self.trunc_div(a, b),
            Op.FLOOR: lambda: z3.ToInt(real(a)),
            Op.CEIL: lambda: -z3.ToInt(-real(a)),
            Op.TRUNC: lambda: z3.If(a >= 0, z3.ToInt(real(a)), -z3.ToInt(-real(a))),
            Op.POWER: lambda: reduce(operator.mul, [a] * b.as_long()) if z3.is_int_value(b) else a**b,
        }[op]()

    def decide(self, record):
        claim = from_record(record)
        values = {}
        try:
            for term in claim.subterms:
                values[term] = self.translate(term, [values[arg] for arg in term.args])
        except (KeyError, TypeError, z3.Z3Exception):
            return "unknown"
        solver = self.solver()
        solver.set(timeout=SECONDS * 1000)
        # Like PyTorch's validator, the peers take it that no divisor is zero.
        solver.add(*[values[fact] for fact in claim.assume], *[divisor != 0 for divisor in self.divisors])
        solver.add(*[within(z3.Int(name), bounds) for name, bounds in claim.vars.items()])
        before = values[claim.before]
        if claim.kind == "implies":
            solver.add(values[claim.after], z3.Not(before))
        elif isinstance(claim.after, Term):
            solver.add(number(before) != number(values[claim.after]))
        else:
            solver.add(z3.Not(within(number(before), claim.after)))
        return {"unsat": "proved", "sat": "refuted"}.get(str(solver.check()), "unknown")


class TorchEncoding(PlainZ3):
    """The floor of a real quotient, under the solver for nonlinear reals."""

    def solver(self):
        return z3.SolverFor("QF_NRA")

    def floor_div(self, a, b):
        return z3.ToInt(real(a) / real(b))

    def mod(self, a, b):
        return a - b * self.floor_div(a, b)


def real(value):
    return value if value.is_real() else z3.ToReal(value)


def number(value):
    return z3.If(value, 1, 0) if z3.is_bool(value) else value


def within(value, bounds):
    low, high = bounds
    return z3.And(low is None or value >= low, high is None or value <= high)


LOGIC = {Op.AND: z3.And, Op.OR: z3.Or, Op.NOT: z3.Not, Op.IF: z3.If}
ARITHMETIC = {
    **{
        op: getattr(operator, op.name.lower())
        for op in (Op.ADD, Op.MUL, Op.EQ, Op.NE, Op.LT, Op.LE, Op.GT, Op.GE)
    },
    Op.EXACT_DIV: lambda a, b: real(a) / real(b),
    Op.MIN: lambda a, b: z3.If(a <= b, a, b),
    Op.MAX: lambda a, b: z3.If(a >= b, a, b),
}
