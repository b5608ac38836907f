from types import SimpleNamespace

from toy_environment import ToyEnvironment
from toy_library import planted

from shapelab.findings import Site
from shapelab.programs.scalar import ScalarDialect
from shapelab.targets.scalar import ScalarTarget
from shapeproof import terms

_BUILDERS = SimpleNamespace(**vars(terms), floordiv=terms.floor_div)


class ToyTarget(ScalarTarget):
    name = distribution = "toy"
    modules = ("toy_library",)
    refusals = (NotImplementedError,)
    dialect = ScalarDialect(frozenset({"add", "sub", "mul", "lt", "floor_div", "mod"}), ("integer",))
    environment = ToyEnvironment

    def run(self, program, trace):
        if planted("refuse-all"):
            raise NotImplementedError
        super().run(program, trace)

    def site(self, replay, step):
        return Site(step.op, str(step.args[1]) if planted("one-site-a-constant") else "")

    def term(self, env, value):
        return value.fold(terms.var, _BUILDERS)


TARGET = ToyTarget()
