import pytest
import sympy
from sympy import Eq, Mod, Symbol, ceiling, floor

from shapeproof import InputError, prove, validate
from shapeproof.bridge import Bridge
from shapeproof.semantics import evaluate

n, m = sympy.symbols("n m", integer=True, positive=True)
k, j = sympy.symbols("k j", integer=True)


def test_a_statement_must_be_defined_as_well_as_true():
    assert prove("x // a // b == x // (a*b)", assume=["a > 0", "b > 0"]).status == "proved"
    assert prove("x // y - x // y == 0").witness == {"x": 0, "y": 0}
    assert prove("x // y - x // y == 0", assume="y != 0")


def test_only_a_proof_is_true():
    assert not prove("x > 0")
    unknown = prove("f ** 2 >= 0", assume=["-9 < f < 9"], floats=["f"], timeout=0.2)
    assert unknown.status == "unknown"
    assert not unknown


def test_a_number_is_not_a_statement():
    with pytest.raises(InputError, match="truth value"):
        prove("x + 1")


def test_flags_of_symbols_are_assumed():
    assert validate(floor(floor(k / n) / m), floor(k / (n * m)))
    assert validate(floor(floor(k / n) / j), floor(k / (n * j))).status == "refuted"
    even = Symbol("e", even=True)
    assert validate(Mod(even, 2, evaluate=False), 0)
    assert validate(k / Symbol("z", integer=True, nonzero=True) ** 2 >= 0, k >= 0)


def test_assumptions_may_be_one_or_many():
    assert validate(ceiling(k / n), floor(k / n), assume=Eq(Mod(k, n), 0))
    assert validate(abs(k - j), k - j, assume=[k > 0, j < 0])


def test_a_symbol_that_need_not_be_an_integer_gets_no_proof_from_integers():
    x = Symbol("x", real=True)
    assert validate(floor(x), x).status != "proved"
    assert validate(abs(x), x).witness == {"x": -1}


def test_a_witness_must_have_flags_that_claims_cannot_state():
    prime = Symbol("p", prime=True)
    assert validate(sympy.Ne(prime, 4, evaluate=False), True).status == "unknown"


def test_what_has_no_term_is_unknown():
    assert "sin" in validate(sympy.sin(k), 0).reason


def test_symbols_of_one_name_stay_apart():
    assert validate(Symbol("k", integer=True, positive=True), k).status == "refuted"
    claim = Bridge().claim("equal", Symbol("L['x'].size()[0]", integer=True), 0)
    assert all(name.isidentifier() for name in claim.vars)


@pytest.mark.parametrize(("join", "guard", "value"), [(sympy.And, sympy.Ne, False), (sympy.Or, Eq, True)])
def test_any_operand_settles_and_or_past_an_undefined_one(join, guard, value):
    term = Bridge().term(join(floor(j / k) > 0, guard(floor(k / j), 0)))
    assert evaluate(term, {"k": 0, "j": 1}) is value
    assert evaluate(term, {"k": 0, "j": 0}) is None
