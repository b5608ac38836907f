"""Finds the module that `FILE.py:NAME` names. This runs the file, as importing it would."""

import importlib.machinery
import importlib.util
import operator
import sys
import traceback
from pathlib import Path

from torch import nn

from shapeproof import InputError


def load_module(location: str) -> nn.Module:
    """`NAME` is a module, or a class or function that gives one when it is called without arguments."""
    file, _, name = location.rpartition(":")
    if not file or not name:
        raise InputError(f"{location!r} is not of the form FILE.py:NAME")
    path = Path(file)
    if not path.is_file():
        raise InputError(f"{file}: no such file")
    try:
        namespace = _run(path)
        try:
            found = operator.attrgetter(name)(namespace)
        except AttributeError:
            raise InputError(f"{file}: nothing in it is named {name}") from None
        if callable(found) and not isinstance(found, nn.Module):
            found = found()
    except InputError:
        raise
    except SyntaxError as error:
        raise InputError(f"{error.filename or file}:{error.lineno or 1}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        place = f"{file}:{lines[-1]}" if lines else file
        raise InputError(f"{place}: loading {name} failed with {type(error).__name__}: {error}") from None
    if not isinstance(found, nn.Module):
        raise InputError(f"{file}: {name} gives a {type(found).__name__}, not a torch.nn.Module")
    return found


def _run(path: Path) -> object:
    """Import the file as a member of its package, if it has one, and with its siblings importable."""
    root, parts = path.resolve().parent, [path.stem]
    folders = [root]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    sys.path += [str(folder) for folder in (*folders, Path.cwd())]
    name = ".".join(parts)
    while name in sys.modules:
        name += "_"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.machinery.ModuleSpec(name, loader, origin=str(path))
    spec.has_location = True
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module
