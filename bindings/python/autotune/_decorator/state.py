"""An argument or a result as nested dicts and lists, which answers are made of."""

import array
import collections
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._answers import is_array
from .arguments import is_code


def state(value: Any, names: Mapping[int, object], outer: tuple[int, ...] = ()) -> object:
    """An array whose id is among the ``names`` is compared on its own, so what is given there stands for it."""
    if id(value) in names:
        return names[id(value)]
    if is_code(value) or id(value) in outer:
        return None
    if inspect.isroutine(value):
        return state(getattr(value, "__self__", None), names, outer)
    if isinstance(value, array.array) or isinstance(value, list) and value and _are_numbers(value):
        return np.array(value)
    if is_array(value) or isinstance(value, str | bytes | bytearray | set | frozenset | Iterator | None):
        return value
    outer = (*outer, id(value))
    if isinstance(value, list | tuple | collections.deque):
        return [state(each, names, outer) for each in value]
    members = value if isinstance(value, Mapping) else _attributes(value)
    if members or getattr(type(value), "__eq__") is object.__eq__:
        return {name: state(each, names, outer) for name, each in members.items()}
    return value


def _are_numbers(items: list[object]) -> bool:
    return {*map(type, items)} <= {int, float}


def _attributes(value: object) -> dict[str, Any]:
    slots = [name for name, _ in inspect.getmembers(type(value), inspect.ismemberdescriptor) if name[:2] != "__"]
    return {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
