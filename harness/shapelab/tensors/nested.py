"""An op's arguments and results are tensors and sizes nested in tuples, lists and slices."""

from collections.abc import Callable, Iterator
from typing import Any


def map_leaves(convert: Callable[[Any], Any], value: Any) -> Any:
    """Rebuild `value` from converted leaves. Sequences come back as tuples."""
    if isinstance(value, tuple | list | range):
        return tuple(map_leaves(convert, item) for item in value)
    if isinstance(value, slice):
        return slice(*map_leaves(convert, (value.start, value.stop, value.step)))
    return convert(value)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, slice):
        value = (value.start, value.stop, value.step)
    if isinstance(value, tuple | list | range):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def show_nested(value: Any, show_leaf: Callable[[Any], str] = repr) -> str:
    """`value` as Python text."""
    if isinstance(value, tuple | list):
        items = [show_nested(item, show_leaf) for item in value]
        return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
    if isinstance(value, slice):
        return "slice" + show_nested((value.start, value.stop, value.step), show_leaf)
    return "..." if value is ... else show_leaf(value)
