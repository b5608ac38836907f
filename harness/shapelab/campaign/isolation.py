"""Forked children, for what may end the process: a fatal program, or a finding's script.

A fork has the target imported already, which for PyTorch saves seconds each time.
"""

import faulthandler
import multiprocessing
import os
import re
import runpy
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from shapelab.campaign.failures import source_paths
from shapelab.campaign.settings import Settings
from shapelab.findings import Kind, Site
from shapelab.findings.script import shows_fault
from shapelab.findings.site import site_in
from shapelab.programs import Program
from shapelab.targets import Fault, Target, Trace

_GRACE = 5.0
_TIMED_OUT = re.compile(r"^Timeout \(.*\)!$", re.MULTILINE)
_STEP = re.compile(r"^at step (\w*)$", re.MULTILINE)
_DUMPED_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)


def _in_child(work: Callable[[], object], seconds: float) -> tuple[int | None, str]:
    """The child's exit status (None if it ran out of time), and what it wrote, with its stack if it died."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:

        def child() -> None:
            with open(output.fileno(), "w", buffering=1, closefd=False) as stream:
                sys.stdout = sys.stderr = stream
                faulthandler.enable(stream)
                faulthandler.dump_traceback_later(seconds, file=stream, exit=True)
                work()

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join(seconds + _GRACE)
        status = process.exitcode
        process.kill()
        process.join()
        process.close()
        os.lseek(output.fileno(), 0, os.SEEK_SET)
        text = output.read()
    return None if _TIMED_OUT.search(text) else status, text


def run_isolated(target: Target, program: Program, settings: Settings) -> Fault | None:
    """The fault, if the program kills its process or hangs where no Python signal handler can run."""
    survived = "the program ended"

    def work() -> None:
        trace = Trace()
        trace.step_listeners.append(lambda name: print(f"\nat step {name or ''}"))
        try:
            target.run(program, trace)
        finally:
            print(survived)

    status, output = _in_child(work, settings.time_limit)
    if survived in output:
        return None
    paths = source_paths(target.modules)
    frames = [frame for frame in _DUMPED_FRAME.findall(output) if frame[0].startswith(paths)]
    site = site_in(frames[0][0], frames[0][2], int(frames[0][1])) if frames else Site(target.name)
    step = [None, *_STEP.findall(output)][-1] or None
    if status is None:
        return Fault(
            Kind.HANG, replace(site, statement=""), f"no result after {settings.time_limit:g} s", step
        )
    # The kernel answers a want of memory with SIGKILL.
    kind = Kind.MEMORY if status == -signal.SIGKILL else Kind.CRASH
    cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
    return Fault(kind, site if frames else replace(site, statement=cause), f"the process died: {cause}", step)


def script_shows_fault(script: str, settings: Settings) -> bool | None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "repro.py")
        path.write_text(script, encoding="utf-8")
        status, output = _in_child(
            lambda: runpy.run_path(str(path), run_name="__main__"), 8 * settings.time_limit
        )
    return shows_fault(status, output)
