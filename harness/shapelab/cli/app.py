"""The `shapeproof` program: its commands, and how failures become exit statuses."""

from __future__ import annotations

import pkgutil
import sys
import traceback
from importlib import import_module

import typer

from shapelab.cli import commands, options
from shapeproof import InputError

app = typer.Typer(
    help="Prove a tensor compiler's size arithmetic right, or get a counterexample.",
    epilog="Exit status: 0 nothing wrong, 1 refuted or found, 2 bad input, 3 unknown, 70 internal error.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _found in pkgutil.iter_modules(commands.__path__):
    _module = import_module(f"{commands.__name__}.{_found.name}")
    app.command(_found.name, context_settings=getattr(_module, "CONTEXT_SETTINGS", None))(_module.command)


def main() -> None:
    try:
        app(prog_name="shapeproof")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(options.BAD_INPUT)
    except Exception:
        traceback.print_exc()
        print("internal error: this is a fault in shapeproof, not in your input", file=sys.stderr)
        sys.exit(options.INTERNAL_ERROR)
