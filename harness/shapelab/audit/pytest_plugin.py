"""`pytest --shapeproof`: audits the shape decisions that each test makes.

pytest imports this in every run, so it imports the rest only when the flag is given.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from shapeproof import Prover

_OPT_OUT = "no_shapeproof"
_PROPERTY = "shapeproof"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("shapeproof").addoption(
        "--shapeproof",
        action="store_true",
        help="validate PyTorch's shape decisions; a test fails if one is wrong and affects it, or is unknown",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{_OPT_OUT}: do not audit this test under --shapeproof")
    if config.getoption("shapeproof"):
        from shapelab.audit.session import require_torch
        from shapeproof import InputError, Prover

        try:
            require_torch()
        except InputError as error:
            raise pytest.UsageError(f"--shapeproof: {error}") from None
        config.pluginmanager.register(_Auditor(Prover()), "shapeproof-auditor")


class _Auditor:
    """Counts travel as a property of each test's last report, so they add up under pytest-xdist too."""

    def __init__(self, prover: Prover) -> None:
        self._prover = prover
        self._totals: Counter[str] = Counter()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        return (yield from self._audited(item))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        return (yield from self._audited(item))

    def _audited(self, item: pytest.Item) -> Generator[None, None, None]:
        from shapelab.audit import MAX_SIZE
        from shapelab.audit.result import STATUSES, AuditResult
        from shapelab.audit.session import auditing

        if item.get_closest_marker(_OPT_OUT):
            return (yield)
        result = AuditResult(MAX_SIZE)
        try:
            with auditing(self._prover, MAX_SIZE) as result:
                yield
        finally:
            if result.counts:
                item.user_properties.append(
                    (_PROPERTY, {status: result.count(status) for status in STATUSES})
                )
            if result.failure and result.affected:
                item.add_report_section("call", "shapeproof", str(result))
        if result.counts and not result:
            pytest.fail(f"shapeproof did not pass this test's shape decisions:\n\n{result}", pytrace=False)
        return None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown":
            for name, counts in report.user_properties:
                if name == _PROPERTY and isinstance(counts, dict):
                    self._totals.update(counts)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worker = hasattr(session.config, "workerinput")
        ran = session.exitstatus == pytest.ExitCode.OK and not session.config.getoption("collectonly")
        if ran and not is_worker and not self._totals.total():
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        counts = ", ".join(f"{number} {status}" for status, number in self._totals.items())
        terminalreporter.write_line(
            f"shapeproof: {counts or 'NOT PASSED: no shape decision was seen, so nothing was validated'}"
        )
