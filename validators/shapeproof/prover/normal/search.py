"""Placeholder until the normal form lands."""


class NormalForm:
    def __init__(self, problem):
        self.rules = ()

    def refutes(self, *, splitting):
        return False

    def residue(self):
        return []
