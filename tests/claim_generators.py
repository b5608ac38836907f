"""Seeded families of claims, true and nearly true, and a judge that shares no code with the validator."""

import ast
import itertools
import json
import math
import random
import re
from collections import Counter
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path

from shapeproof.claim_files import from_record

CORPORA = Path(__file__).parents[1] / "corpora"
NAME = re.compile(r"\b(?!(?:if|else|and|or|not|True|False)\b)[a-z]\w*\b(?!\()")


@cache
def identities():
    return [json.loads(line) for line in (CORPORA / "identities.jsonl").read_text().splitlines()]


def record(before, after, ranges, assume=(), kind="equal"):
    used = set(NAME.findall(" ".join([before, after if isinstance(after, str) else "", *assume])))
    declared = {name: list(bounds) for name, bounds in ranges.items() if name in used}
    return {
        "id": "g",
        "kind": kind,
        "vars": declared,
        "assume": list(assume),
        "before": before,
        "after": after,
    }


def with_compound_terms(rng, seeds=None):
    """A true claim with terms in place of some variables, each term within its variable's range."""
    seed = rng.choice(seeds or identities())
    ranges = {**seed["vars"], "dd": (1, None), "ee": (1, None), "uu": (0, None), "ww": (None, None)}
    positive = [
        "{0} + 1",
        "{0} * dd",
        "{0} + dd",
        "2 * {0}",
        "{0} * {0}",
        "dd * ee",
        "uu // dd + 1",
        "max({0}, dd)",
    ]
    natural = ["{0} + 1", "{0} * dd", "{0} // dd", "{0} % dd", "{0} + uu", "3 * {0}", "min({0}, uu)"]
    signed = ["{0} + 1", "{0} * dd", "{0} // dd", "{0} % dd", "{0} - ww", "-{0}", "{0} * ww", "2 * {0} + 3"]
    forms = {(1, None): positive, (0, None): natural, (None, None): signed}
    names = [name for name, bounds in seed["vars"].items() if tuple(bounds) in forms]
    chosen = rng.sample(names, min(len(names), rng.choice([1, 1, 2, 3])))
    new = {name: f"({rng.choice(forms[tuple(ranges[name])]).format(name)})" for name in chosen}

    def rewrite(text):
        return NAME.sub(lambda match: new.get(match[0], match[0]), text) if isinstance(text, str) else text

    assume = map(rewrite, seed.get("assume", []))
    return record(rewrite(seed["before"]), rewrite(seed["after"]), ranges, list(assume), seed["kind"])


def _product(sizes):
    return "(" + " * ".join(sizes) + ")" if sizes else "1"


def _digits(index, sizes, rng):
    digits = []
    for at, size in enumerate(sizes):
        below = sizes[at + 1 :]
        style = rng.randrange(3)
        if style == 0:
            digit = f"{index} // {_product(below)} % {size}"
        elif style == 1:
            digit = f"{index} % {_product(sizes[at:])} // {_product(below)}"
        else:
            digit = " // ".join([index, *reversed(below)]) + f" % {size}"
        digits.append(f"({index} // {_product(below)})" if at == 0 and rng.random() < 0.5 else f"({digit})")
    return digits


def _flat(digits, sizes):
    return "(" + " + ".join(f"{d} * {_product(sizes[at + 1 :])}" for at, d in enumerate(digits)) + ")"


def round_trip(rng):
    """An index through a reshape and a permute, and back."""
    rank = rng.choice([2, 2, 3, 3, 4])
    sizes = [
        name if rng.random() < 0.8 else rng.choice(["2", "3", "4", f"({name} + 1)"]) for name in "abcd"[:rank]
    ]
    order = rng.sample(range(rank), rank)
    permuted = [sizes[at] for at in order]
    ranges = dict.fromkeys("abcd", (1, None)) | dict.fromkeys("ijkl", (0, None))
    flat_start = rng.random() < 0.5
    digits = _digits("i", sizes, rng) if flat_start else list("ijkl"[:rank])
    back = _digits(_flat([digits[at] for at in order], permuted), permuted, rng)
    restored = _flat([back[order.index(at)] for at in range(rank)], sizes)
    if flat_start:
        return record(restored, "i", ranges, [f"i < {_product(sizes)}"])
    return record(
        restored, _flat(digits, sizes), ranges, [f"{d} < {s}" for d, s in zip(digits, sizes, strict=True)]
    )


_SWAPS = [
    ("//", "%"),
    ("%", "//"),
    ("+", "-"),
    ("-", "+"),
    ("*", "+"),
    ("<", "<="),
    (">=", ">"),
    ("==", "!="),
]


def near_miss(rng, claim):
    """One small change, which usually makes a true claim false."""
    claim = json.loads(json.dumps(claim))
    side = rng.choice(["before", "after"] if isinstance(claim["after"], str) else ["before"])
    text, names = claim[side], list(claim["vars"])
    spots = list(NAME.finditer(text))
    change = rng.randrange(5)
    if change == 0 and claim["assume"]:
        claim["assume"].pop(rng.randrange(len(claim["assume"])))
    elif change <= 1 and names:
        bounds = claim["vars"][rng.choice(names)]
        bounds[0] = rng.choice([None, bounds[0] - 1]) if bounds[0] is not None else None
    elif change == 2 and (swaps := [pair for pair in _SWAPS if f" {pair[0]} " in text]):
        old, new = rng.choice(swaps)
        at = rng.choice([match.start() for match in re.finditer(re.escape(f" {old} "), text)])
        claim[side] = f"{text[:at]} {new} {text[at + len(old) + 2 :]}"
    elif spots:
        spot = rng.choice(spots)
        other = rng.choice([f"({spot[0]} + 1)", f"({spot[0]} - 1)", f"(-{spot[0]})", rng.choice(names)])
        claim[side] = text[: spot.start()] + other + text[spot.end() :]
    return claim


_FORMS = [
    *["({} + {})", "({} - {})", "({} * {})", "({} // {})", "({} % {})"] * 3,
    *[
        "min({}, {})",
        "max({}, {})",
        "abs({})",
        "(-{})",
        "cdiv({}, {})",
        "cmod({}, {})",
        "({} if {c} else {})",
    ],
    *["floor(F({}) / {})", "ceil(F({}) / {})", "trunc(F({}) / {})", "round(F({}) / {})", "({c} + {})"],
    *["({} & {})", "({} | {})", "({} ^ {})", "(~{})", "({} >> {s})", "({} << {s})", "floor(F({}) ** {s})"],
    *["floor(float({}) * 0.75)", "ceil(float(F({}) / {}))", "trunc({} * 0.1)", "floor(max({}, 0.5) + {})"],
]
_RANGES = [(None, None), (0, None), (1, None), (2, None), (None, -1), (0, 3), (-2, 2), (1, 9), (-40, 40)]


def expression(rng, forms, depth):
    if depth == 0 or rng.random() < 0.15:
        return (
            rng.choice("xyz")
            if rng.random() < 0.65
            else f"({rng.choice([-3, -2, -1, 0, 1, 1, 2, 2, 3, 4, 6, 8])})"
        )
    form = rng.choice(forms)
    operands = [expression(rng, forms, depth - 1) for _ in range(form.count("{}"))]
    extra = {"c": condition(rng, forms, depth - 1)} if "{c}" in form else {"s": expression(rng, forms, 0)}
    return form.replace("F(", "(").format(*operands, **extra)


def condition(rng, forms, depth):
    if rng.random() < 0.15:
        first, connective = condition(rng, forms, depth), rng.choice(["and", "or", "and not"])
        return f"({first} {connective} {condition(rng, forms, 0)})"
    if rng.random() < 0.2:
        return f"({expression(rng, forms, depth)} % {expression(rng, forms, 0)} == {rng.choice('0001')})"
    relation = rng.choice(["<", "<=", "==", "!=", ">", ">="])
    return f"({expression(rng, forms, depth)} {relation} {expression(rng, forms, rng.randint(0, depth))})"


def at_random(rng):
    """A claim fitted to a few sample points, so that it is often true or nearly so."""
    forms = rng.sample(_FORMS, rng.randint(2, 5))
    ranges = {name: rng.choice(_RANGES) for name in "xyz"}
    assume = [condition(rng, forms, rng.randint(0, 2)) for _ in range(rng.choice([0, 0, 1, 1, 2]))]
    if rng.random() < 0.25:
        return record(condition(rng, forms, 2), condition(rng, forms, 1), ranges, assume, "implies")
    before = expression(rng, forms, rng.randint(1, 3))
    points = [{name: rng.choice(_axis(bounds, 9)) for name, bounds in ranges.items()} for _ in range(10)]
    points = [
        p for p in points if all(python_value(f, p) for f in assume) and python_value(before, p) is not None
    ]
    values = [python_value(before, point) for point in points] or [0]
    for after in (expression(rng, forms, rng.randint(0, 2)) for _ in range(12)):
        if points and all(python_value(after, p) == value for p, value in zip(points, values, strict=True)):
            return record(before, after, ranges, assume)
    return record(before, rng.choice([[min(values), None], [None, max(values)]]), ranges, assume, "bounds")


def mixture(seed):
    rng = random.Random(seed)
    family = rng.choices([at_random, with_compound_terms, round_trip], [14, 5, 1])[0]
    claim = family(rng)
    return near_miss(rng, claim) if family is not at_random and rng.random() < 0.7 else claim


def tiny(rng):
    """Two variables and a few operators: a millisecond to make, decide and judge."""
    forms = rng.sample(_FORMS[:22], 3)
    ranges = {name: rng.choice(_RANGES) for name in "xy"}
    assume = [condition(rng, forms, 0).replace("z", "y")] if rng.random() < 0.25 else []
    before = expression(rng, forms, 2).replace("z", "x")
    points = [{name: rng.choice(_axis(bounds, 9)) for name, bounds in ranges.items()} for _ in range(4)]
    values = [value for point in points if (value := python_value(before, point)) is not None] or [0]
    for after in ("x", "y", str(values[0])):
        if values == [point.get(after, values[0]) for point in points]:
            return record(before, after, ranges, assume)
    return record(
        before, rng.choice([[min(*values, 0), None], [None, max(*values, 0)]]), ranges, assume, "bounds"
    )


def _exact_div(a, b):
    return a / b if isinstance(a, float) or isinstance(b, float) else Fraction(a) / b


def _power(a, b):
    return Fraction(a) ** b if b < 0 and not isinstance(a, float) else a**b


class _ExactOperators(ast.NodeTransformer):
    def visit_BinOp(self, node):
        name = {ast.Div: "exact_div", ast.Pow: "power"}.get(type(self.generic_visit(node).op))
        return ast.Call(ast.Name(name, ast.Load()), [node.left, node.right], []) if name else node


@lru_cache(maxsize=2000)
def _compiled(text):
    if " / " in text or "**" in text:
        text = ast.fix_missing_locations(_ExactOperators().visit(ast.parse(text, mode="eval")))
    return compile(text, "claim", "eval")


_SCOPE = {
    "exact_div": _exact_div,
    "power": _power,
    "cdiv": lambda a, b: math.trunc(Fraction(a) / b),
    "cmod": lambda a, b: a - b * math.trunc(Fraction(a) / b),
    **{name: getattr(math, name) for name in ("floor", "ceil", "trunc", "sqrt")},
}


def python_value(text, point):
    """What Python itself makes of generated text; None where it raises."""
    try:
        value = eval(_compiled(text), _SCOPE, point)
    except (ArithmeticError, ValueError):
        return None
    return None if isinstance(value, float) and not math.isfinite(value) else value


def python_breaks(claim, point):
    for name, (low, high) in {**claim["vars"], **claim.get("float_vars", {})}.items():
        if (low is not None and point[name] < low) or (high is not None and point[name] > high):
            return False
    if not all(python_value(fact, point) for fact in claim.get("assume", [])):
        return False
    before = python_value(claim["before"], point)
    if claim["kind"] == "implies":
        return bool(python_value(claim["after"], point)) and not before
    if before is None:
        return False
    if claim["kind"] == "equal":
        return python_value(claim["after"], point) != before
    low, high = claim["after"]
    return (low is not None and before < low) or (high is not None and before > high)


@cache
def _axis(bounds, count):
    low, high = bounds
    inside = (
        v
        for v in sorted(range(-60, 61), key=abs)
        if (low is None or v >= low) and (high is None or v <= high)
    )
    return list(itertools.islice(inside, count))


def small_witness(claim, points=600):
    """A witness from trying every point of the largest box near zero that has about this many."""
    side = min(25, max(3, round(points ** (1 / max(1, len(claim["vars"]))))))
    for values in itertools.product(*[_axis(tuple(bounds), side) for bounds in claim["vars"].values()]):
        if python_breaks(claim, point := dict(zip(claim["vars"], values, strict=True))):
            return point
    return None


def is_false(claim, verdict, points=600):
    """Whether Python contradicts the verdict."""
    if verdict.status == "refuted":
        return not python_breaks(claim, dict(verdict.witness))
    return verdict.status == "proved" and small_witness(claim, points) is not None


def survey(prover, seeds):
    """Counts of verdicts, and the claims with a false one. One seed in 25 draws from the large families."""
    counts, false = Counter(), []
    for seed in seeds:
        is_large = seed % 25 == 0
        claim = mixture(seed) if is_large else tiny(random.Random(seed))
        verdict = prover.check(from_record(claim), quick=True)
        counts[verdict.status] += 1
        false += [claim] * is_false(claim, verdict, 600 if is_large else 120)
    return counts, false
