"""A real Dask scheduler and two workers, started as a user would, each in a directory of its own."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager

import distributed


@contextmanager
def two_workers_on_loopback(directory):
    """Gives the scheduler's address."""
    file = str(directory / "scheduler.json")
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    with ExitStack() as stack:
        for number, role in enumerate([["scheduler", "--port", "0"], worker, worker]):
            (home := directory / f"machine-{number}").mkdir()
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", "dask", *role, *common], cwd=home)
            )
            stack.callback(process.kill)
        with distributed.Client(scheduler_file=file, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address
