"""`python compile_once.py MODEL MODE [BACKEND]` compiles a model in a fresh process and prints the cost."""

import contextlib
import json
import os
import sys
import threading
import time
from importlib import import_module
from typing import Any

import psutil
import torch

import shapelab
from architectures import ARCHITECTURES

VALIDATOR_LIMIT = 60  # seconds of processor time


def stop_after(deadline: float) -> None:
    """From a thread, because a signal would wait for z3 to return."""
    while time.process_time() < deadline:
        time.sleep(0.5)
    print(json.dumps({"stopped": True}), flush=True)
    os._exit(0)


def checker(mode: str) -> contextlib.AbstractContextManager[Any]:
    if mode == "audit":
        return shapelab.audit()
    if mode != "plain":
        torch.fx.experimental._config.translation_validation = True
        torch.fx.experimental._config.translation_validation_no_bisect = True
        threading.Thread(
            target=stop_after, args=(time.process_time() + VALIDATOR_LIMIT,), daemon=True
        ).start()
    if mode == "validator-stubbed":
        # It formats every expression for a debug log, whether or not that log is on.
        import_module("torch.fx.experimental.validator").z3str = lambda _: ""
    return contextlib.nullcontext()


def processor_seconds() -> float:
    """Of this process and its children, such as the C++ compiler and z3."""
    running = psutil.Process().children(recursive=True)
    return sum(os.times()[:4]) + sum(sum(child.cpu_times()[:2]) for child in running)


def main(name: str, mode: str, backend: str = "aot_eager") -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model, arguments = ARCHITECTURES[name]()
    import_module("torch._dynamo").config.capture_dynamic_output_shape_ops = True
    import_module("torch._inductor.config").fx_graph_cache = False
    import_module("torch._functorch.config").enable_autograd_cache = False
    wall, processor = time.perf_counter(), processor_seconds()
    with checker(mode) as result:
        output = torch.compile(model.eval(), dynamic=True, backend=backend)(**arguments)
        (output if isinstance(output, torch.Tensor) else output[0]).sum().backward()
    record: dict[str, Any] = {
        "wall": time.perf_counter() - wall,
        "processor": processor_seconds() - processor,
    }
    if result is not None:
        print(result, file=sys.stderr)
        record |= {status: result.count(status) for status in ("proved", "refuted", "unknown")}
        record["findings"] = {finding.site: finding.affects for finding in result.findings}
    print(json.dumps(record))


if __name__ == "__main__":
    main(*sys.argv[1:])
