import os

import toy_library


class ToyEnvironment:
    def integer(self, name, example, low=None, high=None):
        return toy_library.Expression("symbol", (name,))

    def add(self, a, b):
        return toy_library.Expression("add", (a, b))

    def sub(self, a, b):
        return toy_library.Expression("sub", (a, b))

    def mul(self, a, b):
        return toy_library.Expression("mul", (a, b))

    def lt(self, a, b):
        if toy_library.planted("adapter"):
            raise RuntimeError("the adapter is broken")
        return toy_library.Expression("lt", (a, b))

    floor_div = staticmethod(toy_library.floor_div)
    mod = staticmethod(toy_library.mod)

    def admits(self, point):
        return "TOY_SCRIPTS_SEE_NOTHING" not in os.environ

    def value_at(self, value, point):
        return value if isinstance(value, int) else value.fold(point.get)
