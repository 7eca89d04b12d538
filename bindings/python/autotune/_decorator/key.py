"""The key of a call: the facts about its arguments for which a configuration is tuned."""

import enum
import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._choice import Value
from .._digest import digest
from .arguments import Facts, has_shape

# A smaller whole number is more likely a mode or a radius than a size, so no other value is near it.
SMALLEST_SIZE = 16
# Keys are near if no array or size differs by this factor.
FAR = 2
# The engine has its own uses for these names.
RESERVED = ("cpus", "thread_counts")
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
        for name, (dtype, shape, strides, unit, device, has_gradient), alias in facts[0]:
            words = [f"{dtype}[{','.join(map(str, shape))}]", _layout(shape, strides, unit), _model(device)]
            words += ["with gradient" if has_gradient else "", alias and f"at {_identifier(alias)}"]
            problem[name] = " ".join(filter(None, words))
            terms |= {f"{name}.shape[{axis}]": shape[axis] for axis in range(-len(shape), len(shape))}
            terms |= {f"{name}.size": math.prod(shape), f"{name}.ndim": len(shape)}
            terms |= {f"{name}.dtype": str(dtype).removeprefix("torch."), f"len({name})": shape[0] if shape else 0}
        for name, value in facts[1]:
            problem[name] = terms[name] = label(f"the argument {name}", value)
        stored: dict[str, Value] = {}
        for name in sorted(problem):
            unique = _identifier(name)
            while unique in stored or unique in RESERVED:
                unique += "_"
            stored[unique] = problem[name]
        return cls(stored, terms)

    def distance(self, other: Mapping[str, Value]) -> float:
        """How far the problem ``other`` is. It is infinite unless that is near."""
        if self.problem.keys() != other.keys():
            return math.inf
        ratios = [_ratio(value, other[name]) for name, value in self.problem.items()]
        return math.prod(ratios) if all(ratio < FAR for ratio in ratios) else math.inf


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
    if has_shape(value) and len(value.shape):
        return "array"
    if callable(value) and hasattr(value, "__name__"):
        return f"{value.__name__}-{digest(value)[:8]}"
    kinds = "a plain number, text, None, a dtype, an enum, a function or a tuple of those"
    raise TypeError(f"{what} cannot be keyed: it is a {type(value).__name__}, and must be {kinds}")


def _identifier(name: str) -> str:
    """The engine's names have only ASCII letters, digits and underscores."""
    return re.sub(r"\W+", "_", name.encode("ascii", "backslashreplace").decode().rstrip("']"))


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
