"""The key of a call: the facts about its arguments for which a configuration is tuned."""

import enum
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._answers import is_cupy, is_tensor
from .._choice import Value
from .._digest import digest

Arguments = Mapping[str, Any]
# The names of arrays with what `array_facts` gives, and the names and values of the other keyed arguments.
Facts = tuple[tuple[tuple[str, Any], ...], tuple[tuple[str, Any], ...]]

# A smaller whole number is more likely a mode or a radius than a size, so no other value is near it.
SMALLEST_SIZE = 16
# Keys are near if no array or size differs by this factor.
FAR = 2
SHAPE = re.compile(r"\[([\d,]*)\]")


class Key(NamedTuple):
    problem: dict[str, Value]
    """The key as the cache has it."""
    terms: dict[str, Value]
    """What a constraint may mention, such as ``x.shape[0]``, with its value."""

    @classmethod
    def of(cls, facts: Facts) -> "Key":
        problem: dict[str, Value] = {}
        terms: dict[str, Value] = {}
        for name, (dtype, shape, strides, unit, device) in facts[0]:
            words = [f"{dtype}[{','.join(map(str, shape))}]", _layout(shape, strides, unit), _model(device)]
            problem[_identifier(name)] = " ".join(filter(None, words))
            terms |= {f"{name}.shape[{axis}]": shape[axis] for axis in range(-len(shape), len(shape))}
            terms |= {f"{name}.size": math.prod(shape), f"{name}.ndim": len(shape)}
            terms |= {f"{name}.dtype": str(dtype).removeprefix("torch."), f"len({name})": shape[0] if shape else 0}
        for name, value in facts[1]:
            problem[_identifier(name)] = terms[name] = label(f"the argument {name}", value)
        return cls(problem, terms)

    def distance(self, other: Mapping[str, Value]) -> float:
        """How far the problem ``other`` is. It is infinite unless that is near."""
        if self.problem.keys() != other.keys():
            return math.inf
        ratios = [_ratio(value, other[name]) for name, value in self.problem.items()]
        return math.prod(ratios) if all(ratio < FAR for ratio in ratios) else math.inf


def facts(arguments: Arguments, keyed: Sequence[str]) -> Facts:
    """`torch.compile` traces this, so it only gathers, and leaves all else to `Key.of`."""
    named = dict(arguments)
    for name in keyed:
        root, *attributes = name.split(".")
        value = arguments.get(root)
        for attribute in attributes:
            value = getattr(value, attribute)
        named[name] = value
    arrays: list[tuple[str, Any]] = []
    others = [(name, _gather(name, value, arrays)) for name, value in named.items()]
    return tuple(arrays), tuple((name, value) for name, value in others if name in keyed and value is not ...)


def specialised(found: Any) -> Any:
    """The same facts with plain numbers for `torch.compile`'s symbols, so that it compiles again for other sizes."""
    if isinstance(found, tuple):
        return tuple([specialised(each) for each in found])
    shapes = sys.modules["torch"].fx.experimental.symbolic_shapes
    return shapes.guard_scalar(found) if isinstance(found, int | float) else found


def _gather(name: str, value: Any, arrays: list[tuple[str, Any]]) -> object:
    """Adds the arrays in ``value`` to the list, and gives the rest of it."""
    if has_shape(value):
        arrays.append((name, array_facts(value)))
        return ...
    if isinstance(value, dict):
        return {key: _gather(f"{name}[{key!r}]", each, arrays) for key, each in value.items()}
    if isinstance(value, tuple) or isinstance(value, list) and is_of_arrays(value):
        return tuple(_gather(f"{name}[{index}]", each, arrays) for index, each in enumerate(value))
    return value


def has_shape(value: object) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, np.generic | type)


def is_of_arrays(items: list[object]) -> bool:
    # A list of numbers may be far too long to go through on every call.
    return bool(items) and not isinstance(items[0], int | float | str)


def array_facts(array: Any) -> tuple[Any, ...]:
    """Its dtype, shape, strides, the stride of neighbouring elements, and its device."""
    if is_tensor(array):
        is_dense = array.layout is sys.modules["torch"].strided
        return array.dtype, tuple(array.shape), array.stride() if is_dense else None, 1, array.device
    if isinstance(array, np.ndarray) or is_cupy(array):
        return array.dtype, array.shape, array.strides, array.itemsize, array.device.id if is_cupy(array) else None
    return array.dtype, tuple(array.shape), None, 1, None


def label(what: str, value: Any) -> Value:
    """``value`` in a form that the cache can hold, and that is the same in every process."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, bool | str) or isinstance(value, int) and abs(value) <= sys.maxsize:
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, tuple | list):
        return f"({', '.join(repr(label(what, each)) for each in value)})"
    if isinstance(value, dict):
        return label(what, sorted(value.items(), key=lambda item: repr(item[0])))
    # The dtypes and devices of PyTorch and Triton print as their names.
    is_named = type(value).__name__ in ("dtype", "device", "constexpr") or isinstance(value, np.dtype)
    if is_named or value is ... or isinstance(value, int | float | complex | bytes | range | slice | None):
        return str(value)
    if callable(value) and hasattr(value, "__name__"):
        return f"{value.__name__}-{digest(value)[:8]}"
    kinds = "a number, text, None, a dtype, an enum, a function or a tuple of those"
    raise TypeError(f"{what} cannot be keyed: it is a {type(value).__name__}, and must be {kinds}")


def _identifier(name: str) -> str:
    """A name that the engine takes, and does not use itself."""
    return name + "_" if name in ("cpus", "thread_counts") else re.sub(r"\W+", "__", name, flags=re.ASCII)


def _layout(shape: Sequence[int], strides: Sequence[int] | None, unit: int) -> str:
    """It is empty for C order, and does not depend on the sizes."""
    steps = [(length, stride) for length, stride in zip(shape, strides or ()) if length > 1]
    for name, order in (("", steps[::-1]), ("Fortran", steps)):
        lengths = [length for length, _ in order]
        if all(stride == unit * math.prod(lengths[:at]) for at, (_, stride) in enumerate(order)):
            return name
    ranks = sorted({0, unit, *(abs(stride) for _, stride in steps)})
    return f"strided({','.join('-' * (stride < 0) + str(ranks.index(abs(stride))) for _, stride in steps)})"


def _model(device: Any) -> str:
    """GPUs of one model share their entries, whatever their numbers."""
    if isinstance(device, int):
        return f"on {sys.modules['cupy'].cuda.runtime.getDeviceProperties(device)['name'].decode()}"
    if device is None or device.type == "cpu":
        return ""
    name = getattr(getattr(sys.modules["torch"], device.type, None), "get_device_name", None)
    return f"on {name(device) if name else device.type}"


def _ratio(own: Value, other: Value) -> float:
    if own == other and type(own) is type(other):
        return 1
    if isinstance(own, str) and isinstance(other, str) and SHAPE.sub("", own) == SHAPE.sub("", other):
        a, b = ([int(size) for size in re.findall(r"\d+", ",".join(SHAPE.findall(text)))] for text in (own, other))
    elif type(own) is int and type(other) is int and min(own, other) >= SMALLEST_SIZE:
        a, b = [own], [other]
    else:
        return math.inf
    return math.prod(max(pair) / min(pair) for pair in zip(a, b)) if len(a) == len(b) and 0 not in a + b else math.inf
