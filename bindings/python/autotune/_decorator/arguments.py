"""Finding the arrays and objects in a call's arguments. `torch.compile` traces all of this."""

import sys
import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._answers import is_cupy, is_tensor

SCALARS = (int, float, str, bytes, type(None))
# The arrays, each with its name, its `array_facts` and the earlier array that starts at its address. Then the names
# and values of the rest of the key.
Facts = tuple[tuple[tuple[str, Any, str], ...], tuple[tuple[str, Any], ...]]


def at_path(arguments: Mapping[str, Any], path: str) -> Any:
    """The argument, or the attribute of one, that a name such as ``self.radius`` stands for."""
    root, *attributes = path.split(".")
    value = arguments.get(root)
    for attribute in attributes:
        value = getattr(value, attribute)
    return value


def parts(name: str, value: Any) -> list[tuple[str, Any]]:
    """The arrays in ``value``, and words for the objects in it, with their names."""
    if isinstance(value, SCALARS):
        return []
    if has_shape(value):
        return [(name, value)]
    if isinstance(value, dict):
        return [part for key, each in value.items() for part in parts(f"{name}[{key!r}]", each)]
    # A list of numbers may be far too long to go through on every call.
    if isinstance(value, tuple) or isinstance(value, list) and value and not isinstance(value[0], int | float | str):
        return [part for index, each in enumerate(value) for part in parts(f"{name}[{index}]", each)]
    if not (hasattr(value, "__dict__") or hasattr(value, "__dataclass_fields__")) or is_code(value):
        return []
    # Only an object's own arrays count. Its collections are often logs, which grow with every call.
    names = [*getattr(value, "__dataclass_fields__", getattr(value, "__dict__", ()))]
    kind = type(value).__name__
    if "_parameters" in names:
        names = [*names, *value._parameters, *value._buffers]
        kind += (" in training" if value.training else "") + (" with gradients" if _records_gradients() else "")
    members = [(f"{name}.{each}", getattr(value, each, None)) for each in names]
    return [(name, kind), *(member for member in members if has_shape(member[1]))]


def facts(arguments: Mapping[str, Any], keyed: Sequence[str], is_traced: bool = False) -> Facts:
    values = {name: at_path(arguments, name) for name in keyed}
    found = dict([part for name, value in {**arguments, **values}.items() for part in parts(name, value)])
    arrays = sorted([name for name, part in found.items() if not isinstance(part, str)])
    described = []
    for place, name in enumerate(arrays):
        earlier = [other for other in arrays[:place] if _start_together(found[other], found[name], is_traced)]
        described.append((name, array_facts(found[name]), earlier[0] if earlier else ""))
    others = {name: part for name, part in found.items() if isinstance(part, str)}
    others.update({name: value for name, value in values.items() if not has_shape(value) or not len(value.shape)})
    return tuple(described), tuple(others.items())


def specialised(found: Any) -> Any:
    """The same facts with plain numbers for `torch.compile`'s symbols, so that it compiles again for other sizes."""
    if type(found) is tuple:
        return tuple([specialised(each) for each in found])
    shapes = sys.modules["torch"].fx.experimental.symbolic_shapes
    return shapes.guard_scalar(found) if isinstance(found, int | float) else found


def has_shape(value: object) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, np.generic | type)


def is_code(value: object) -> bool:
    if isinstance(value, type | types.FunctionType | types.ModuleType) or is_triton(value):
        return True
    # Such as numba's dispatchers. A bound method shows its function's attributes, but also has an object.
    is_wrapper = callable(value) and "__wrapped__" in getattr(value, "__dict__", ())
    return is_wrapper and not isinstance(value, types.MethodType)


def is_triton(function: object) -> bool:
    return type(function).__module__.startswith("triton.") and hasattr(function, "arg_names")


def array_facts(array: Any) -> tuple[Any, ...]:
    """Its dtype, shape and strides, the stride of neighbouring elements, its device, and whether it gets a gradient."""
    if is_tensor(array):
        strides = array.stride() if array.layout is sys.modules["torch"].strided else None
        return array.dtype, tuple(array.shape), strides, 1, array.device, array.requires_grad and _records_gradients()
    if isinstance(array, np.ndarray) or is_cupy(array):
        device = array.device.id if is_cupy(array) else None
        return array.dtype, array.shape, array.strides, array.itemsize, device, False
    return array.dtype, tuple(array.shape), None, 1, None, False


def address(array: Any) -> int:
    """It is 0 if the array has none."""
    if is_tensor(array):
        try:
            return int(array.data_ptr())
        except RuntimeError:
            return 0
    return int(array.data.ptr if is_cupy(array) else array.ctypes.data if isinstance(array, np.ndarray) else 0)


def _start_together(one: Any, other: Any, is_traced: bool) -> bool:
    return one is other if is_traced else address(one) == address(other) != 0


def _records_gradients() -> bool:
    return bool(sys.modules["torch"].is_grad_enabled())
