import pytest

from shapelab.symbolic import DeclarationError, ShapeEnv, ValidationError
from shapelab.symbolic.faults import planted
from shapeproof import Prover
from shapeproof.claims import Verdict


class GivesUp(Prover):
    def check(self, claim, quick=False):
        return Verdict("unknown", "test")


def test_strict_mode_raises_on_a_refuted_step_with_its_witness():
    env = ShapeEnv("strict")
    half = env.size("n", 12) // env.size("m", 2)
    with planted("nested_quotients_merge_for_any_sign"), pytest.raises(ValidationError) as caught:
        half // env.integer("k", -2)
    assert caught.value.site == "merge_nested_quotients"
    assert caught.value.claim.broken_at(caught.value.witness)
    assert env.guards() == ["n >= 2", "m >= 2"]


def test_strict_mode_takes_no_step_that_is_not_proved():
    env = ShapeEnv("strict", prover=GivesUp())
    n = env.size("n", 12)
    value = (n + n) // 2
    assert str(value) == "(n + n) // 2"
    assert not env.statically_known(value == n)
    assert value > 5 and not value % 5 == 0  # noqa: SIM201
    assert "collect_terms" in {step.site for step in env.refused_steps}
    assert [size for size in range(12) if env.evaluate_guards({"n": size})] == [6, 7, 8, 9, 11]


def test_record_mode_takes_a_wrong_step_and_keeps_its_claim():
    env = ShapeEnv("record")
    with planted("every_quotient_is_exact"):
        assert str(env.size("n", 12) // 4 * 4) == "n"
    assert [step.site for step in env.steps if not Prover().check(step.claim)] == ["cancel_exact_quotient"]


def test_a_guard_is_not_among_the_assumptions_of_the_steps_before_it():
    env = ShapeEnv("record")
    assert env.size("n", 12) * 2 > 9
    assert (env.steps[0].claim.vars, env.steps[0].claim.assume) == ({"n": (2, None)}, ())


def test_a_claim_leaves_out_unrelated_facts():
    env = ShapeEnv("record", duck_shape=False)
    sizes = [env.size(f"s{index}", index + 2) for index in range(50)]
    assert all(sizes[index] + sizes[index + 1] != 7000 for index in range(49))
    env.guards()
    assert max(len(step.claim.vars) for step in env.steps) == 2


def test_off_mode_makes_no_claims():
    env = ShapeEnv("off")
    assert env.size("n", 12) * 2 > 9
    assert env.guards() == ["n >= 5"] and env.steps == []


def test_an_unknown_fault_is_refused():
    with pytest.raises(DeclarationError, match="every_quotient_is_exact"):
        planted("nothing")
