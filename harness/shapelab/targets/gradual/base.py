"""What the targets `gradual` and `torch-gradual` share."""

import re
from abc import abstractmethod
from pathlib import Path

from shapelab.findings import Site
from shapelab.programs import Program
from shapelab.programs.gradual import GradualDialect
from shapelab.targets.gradual.guarantee import Violation
from shapelab.targets.interface import Target, Trace

MODEL_IMPORTS = "import torch\nfrom torch import nn\nfrom torch.nn import functional as F\n"
_EMBEDDED_IMPORT = re.compile(r"^from shapelab\.(targets|pytorch\.fx\.peer)\b.*\n", re.MULTILINE)


def embedded(*files: str | Path) -> str:
    """Source files as part of a script, without their imports of each other. Names are from this folder."""
    texts = ((Path(__file__).parent / file).read_text(encoding="utf-8") for file in files)
    return "\n\n".join(_EMBEDDED_IMPORT.sub("", text) for text in texts)


def module_of(program: Program) -> object:
    """The program as a module. Its text has only templates of ours, checked names, and integers."""
    namespace: dict[str, type] = {}
    exec(MODEL_IMPORTS + GradualDialect().render(program), namespace)
    return namespace["Model"]()


class GradualTarget(Target):
    @abstractmethod
    def violation(self, program: Program, trace: Trace) -> Violation | None:
        """The first property that the checker breaks on this program."""

    def run(self, program: Program, trace: Trace) -> None:
        if not (violation := self.violation(program, trace)):
            return
        # The op at fault is the one with which the program first goes wrong.
        culprit = "inputs"
        for step in program.steps:
            trace.step, culprit = step.name, step.op
            try:
                if step is not program.steps[-1] and (
                    shorter := self.violation(program.until(step.name), Trace())
                ):
                    violation = shorter
                    break
            except self.refusals:
                continue
        trace.mismatch(Site(f"rule of {culprit}", violation[0]), violation[1])
