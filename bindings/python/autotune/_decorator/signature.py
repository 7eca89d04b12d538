"""A call's signature, which is far quicker to make than its key, and differs whenever the key does.

The native side reads plain arrays, tensors and numbers. It leaves any other argument to these functions.
"""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from .. import _native
from .arguments import address, array_facts, has_shape, parts


def signer(
    keyed: Sequence[str], positional: list[str], defaults: Mapping[str, object]
) -> Callable[[tuple[Any, ...], dict[str, Any]], Hashable]:
    places = []
    for name in keyed:
        root, *attributes = name.split(".")
        index = positional.index(root) if root in positional else sys.maxsize
        places.append((index, root, defaults.get(root), attributes))
    return _native.Signer(places, _arrays, _values).sign


def _arrays(value: object) -> tuple[Hashable, list[int]]:
    """What tells apart the arrays and objects in an argument, and their addresses."""
    found = parts("", value)
    described = [(name, part if isinstance(part, str) else array_facts(part)) for name, part in found]
    return tuple(described), [address(part) for _, part in found]


def _values(value: Any) -> Any:
    """What tells apart the values of a keyed argument."""
    if isinstance(value, dict):
        return _values(list(value.items()))
    if isinstance(value, tuple | list):
        return tuple([_values(each) for each in value])
    if has_shape(value):
        return array_facts(value)
    return type(value), value if isinstance(value, Hashable) and value == value else repr(value)
