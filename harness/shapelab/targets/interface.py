"""What a system under test must offer, and what it reports while it runs a program."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from typing import Any, TypeVar

from shapelab.findings import Kind, Site
from shapelab.programs import Dialect, Program
from shapeproof import Prover
from shapeproof.claims import Claim, show_point
from shapeproof.errors import Untranslatable
from shapeproof.printing import show_number
from shapeproof.semantics import Point, evaluate

T = TypeVar("T")


@dataclass(frozen=True)
class Decision:
    """Something that the target decided, as a claim or as a function that will build it.

    The function is called after the run. It may return None for "nothing to claim"; if it raises
    `Untranslatable` the decision counts as unknown.
    """

    site: Site
    claim: Claim | Callable[[], Claim | None]
    kind: str = Kind.WRONG_RESULT
    step: str | None = None
    detail: Any = None


@dataclass(frozen=True)
class Fault:
    """One program's evidence of a fault. `detail` is whatever the target attached for its script."""

    kind: str
    site: Site
    message: str
    step: str | None = None
    claim: Claim | None = None
    witness: Mapping[str, Any] | None = None
    detail: Any = None
    program: Program | None = None  # filled in for `Target.blame`
    doubtful: bool = False  # `Target.blame` could not show it again; another fault of the program goes first


class Trace:
    """Collects what happens in one run of a program.

    Report a decision when it *returns*. Inner decisions then come before the outer ones that used them,
    and blaming the first wrong one blames the innermost, even where a cache hides the nesting.
    """

    def __init__(self) -> None:
        self.events: list[Decision | Fault] = []
        self.statistics: Counter[str] = Counter()
        self.seconds_aside = 0.0
        self.step_listeners: list[Callable[[str | None], object]] = []
        self._step: str | None = None

    @property
    def step(self) -> str | None:
        """The step now running. The target keeps it up to date, and a campaign steers by it."""
        return self._step

    @step.setter
    def step(self, name: str | None) -> None:
        self._step = name
        for listener in self.step_listeners:
            listener(name)

    def follow(self, log: Sequence[T]) -> Iterator[T]:
        """For a target that logs as it runs and reports at the end. Call this first, and iterate last:
        while each entry is out, `step` is the step during which it was logged."""
        starts = {0: self.step}
        self.step_listeners.append(lambda name: starts.update({len(log): name}))

        def entries() -> Iterator[T]:
            running = self._step
            try:
                for position, entry in enumerate(log):
                    self._step = starts.get(position, self._step)
                    yield entry
            finally:
                self._step = running

        return entries()

    def decided(
        self,
        site: Site,
        claim: Claim | Callable[[], Claim | None],
        *,
        kind: str = Kind.WRONG_RESULT,
        detail: Any = None,
    ) -> None:
        self.events.append(Decision(site, claim, kind, self.step, detail))

    def unreadable(self, site: Site, reason: str) -> None:
        """A decision that cannot be made a claim. It counts as unknown."""

        def fail() -> Claim:
            raise Untranslatable(reason)

        self.decided(site, fail)

    def mismatch(
        self,
        site: Site,
        message: str,
        witness: Mapping[str, Any] | None = None,
        *,
        kind: str = Kind.WRONG_RESULT,
        detail: Any = None,
    ) -> None:
        """An oracle of the target's own disagrees with it. The witness must be fit for JSON."""
        self.events.append(Fault(kind, site, message, self.step, None, witness, detail))

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Work inside `run` that is the harness's, such as an oracle: it is not counted as the target's."""
        before, start = self.seconds_aside, time.process_time()
        try:
            yield
        finally:
            self.seconds_aside = before + time.process_time() - start


class Target(ABC):
    """A system under test. Register an instance under the entry-point group `shapeproof.targets`."""

    name: str
    dialect: Dialect
    distribution: str  # whose version is the target's
    # Modules or packages that are the target's code: their branches are its coverage, and an exception
    # is its crash only if it passed through one of them.
    modules: tuple[str, ...]
    refusals: tuple[type[BaseException], ...] = ()

    @abstractmethod
    def run(self, program: Program, trace: Trace) -> None:
        """Replay the program from a clean state, caches included, and report to `trace`.

        What was reported is judged even if this raises. An exception is a refusal or a crash.
        """

    @abstractmethod
    def script(self, program: Program, fault: Fault) -> str:
        """Python that imports only the target and defines `fault()`: text while it is there, else None.

        For a crash or a hang, `fault()` need only run the program.
        """

    def blame(self, fault: Fault, prover: Prover) -> Fault:
        """The last word on a fault, for a target that finds the exact site only once a claim is refuted."""
        return fault

    def refuses(self, error: BaseException) -> bool:
        """Whether an exception is one of the target's documented ways to decline a program."""
        return isinstance(error, self.refusals)

    def version(self) -> str:
        return metadata.version(self.distribution)


def explain(claim: Claim, witness: Point) -> str:
    """The values of the claim's sides at its witness, in words."""
    values = [evaluate(side, witness) for side in claim.sides]
    shown = ["undefined" if value is None else show_number(value) for value in values]
    where = f"at {show_point(witness)}: " if witness else ""
    if claim.kind == "bounds":
        return f"{where}the value is {shown[0]}, outside the range"
    return f"{where}before is {shown[0]}, after is {shown[1]}"
