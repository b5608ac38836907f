import subprocess
import sys
from functools import partial

import pytest

from shapelab import symbolic as s

BAD_USES = {
    "mixed operands": (s.MixedEnvironmentsError, lambda env, n, k, u, v: n // s.ShapeEnv().integer("n", 3)),
    "foreign check": (
        s.MixedEnvironmentsError,
        lambda env, n, k, u, v: env.check(s.ShapeEnv().size("n", 3) > 2),
    ),
    "negative size": (s.DeclarationError, lambda env, *_: env.size("m", -1)),
    "hint out of range": (s.DeclarationError, lambda env, *_: env.integer("m", 5, high=4)),
    "float hint": (s.DeclarationError, lambda env, *_: env.size("m", 2.0)),
    "backward range": (s.DeclarationError, lambda env, *_: env.unbacked("m", 3, 2)),
    "name taken": (s.DeclarationError, lambda env, *_: env.size("n", 3)),
    "name is code": (s.DeclarationError, lambda env, *_: env.size("n or True", 3)),
    "name is a function": (s.DeclarationError, lambda env, *_: env.size("max", 3)),
    "negative stride": (s.DeclarationError, lambda env, *_: env.tensor("m", s.Layout((3, 4), (-4, 1), 0))),
    "false check": (s.ContradictionError, lambda env, *_: env.check(False)),
    "check against the hint": (s.ContradictionError, lambda env, n, k, u, v: env.check(n > 20)),
    "check against a range": (s.ContradictionError, lambda env, n, k, u, v: env.check(u < 0)),
    "check against a residue": (s.ContradictionError, lambda env, n, k, u, v: env.check(u % 2 == 1)),
    "check against a relation": (s.ContradictionError, lambda env, n, k, u, v: env.check(2 * v <= u)),
    "half of a check": (s.ContradictionError, lambda env, n, k, u, v: env.check((u > 50) & (v < 9))),
    "inexact division": (s.ContradictionError, lambda env, n, k, u, v: s.exact_div(n, k - 2)),
    "literal zero": (s.DivisionByZeroError, lambda env, n, k, u, v: u // 0),
    "zero at the example": (s.DivisionByZeroError, lambda env, n, k, u, v: u % (k + 3)),
    "zero by the facts": (s.DivisionByZeroError, lambda env, n, k, u, v: n / (u % 2)),
    "negative shift": (s.DomainError, lambda env, n, k, u, v: u << k),
    "negative root": (s.DomainError, lambda env, n, k, u, v: s.sym_sqrt(k)),
    "not finite": (s.DomainError, lambda env, n, k, u, v: n * float("nan")),
    "vast power": (s.LimitError, lambda env, n, k, u, v: n ** (n**n)),
    "vast shift": (s.LimitError, lambda env, n, k, u, v: n << 10**12),
    "branch on data": (s.DataDependentError, lambda env, n, k, u, v: bool(u > n)),
}


@pytest.mark.parametrize("validate", ["strict", "off"])
@pytest.mark.parametrize(("error", "misuse"), BAD_USES.values(), ids=BAD_USES)
def test_bad_use_raises_a_named_error_and_changes_nothing(validate, error, misuse):
    env = s.ShapeEnv(validate)
    values = env.size("n", 12), env.integer("k", -3), env.unbacked("u", low=0), env.unbacked("v")
    env.check(values[2] % 4 == 0)
    env.check(values[2] < values[3])

    def state():
        return env.guards(), env.runtime_asserts(), [(value.expr, env.bounds(value)) for value in values]

    before = state()
    with pytest.raises(error):
        misuse(env, *values)
    assert state() == before
    assert env.size("m", 3).hint == 3


def test_an_unknown_mode_is_refused():
    with pytest.raises(s.DeclarationError, match="off, record, strict"):
        s.ShapeEnv(validate=True)


def test_nesting_past_the_limit_is_a_named_error(request):
    # Other libraries in the test process raise Python's limit.
    request.addfinalizer(partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(1000)
    env = s.ShapeEnv("off")
    k = env.integer("k", 3)
    with pytest.raises(s.LimitError):
        value = k
        for _ in range(500):
            value = abs(value - k * 7)
        env.check(k > 0)
        env.bounds(value)


def test_the_engine_does_not_import_torch():
    code = "import sys, shapelab.symbolic; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 0
