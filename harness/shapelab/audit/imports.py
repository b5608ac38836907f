"""Acting when a module has been imported, without importing it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


@contextmanager
def once_imported(name: str, action: Callable[[], None]) -> Iterator[None]:
    """Call `action` now if the module is loaded, or else as soon as the block has loaded it."""
    if name in sys.modules:
        action()
        yield
        return
    finder = _Finder(name, action)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        finder.waiting = False
        sys.meta_path.remove(finder)


class _Finder:
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name, self._action, self.waiting = name, action, True

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name or not self.waiting:
            return None
        others = (getattr(finder, "find_spec", PathFinder.find_spec) for finder in sys.meta_path)
        found = (
            find(name, path, target)
            for find in others
            if not isinstance(getattr(find, "__self__", None), _Finder)
        )
        spec = next(filter(None, found), None)
        if spec is not None and spec.loader is not None:
            self._follow(spec)
        return spec

    def _follow(self, spec: ModuleSpec) -> None:
        loader = spec.loader
        assert loader is not None
        execute = loader.exec_module

        def execute_then_act(module: ModuleType) -> None:
            del loader.exec_module
            execute(module)
            if self.waiting:
                self.waiting = False
                self._action()

        loader.exec_module = execute_then_act  # type: ignore[method-assign]
