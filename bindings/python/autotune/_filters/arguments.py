"""Checking SciPy's arguments, and remembering what was made of them."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .. import _gpu
from .._arrays import Array, AxisError, is_sequence, unmasked
from .._choice import whole

Mode = str | Sequence[str]
Axes = int | Sequence[int] | None
Wholes = int | Sequence[int]
P = ParamSpec("P")
R = TypeVar("R")

GRID_MODES = {"grid-mirror": "reflect", "grid-wrap": "wrap", "grid-constant": "constant"}
PLAIN = frozenset([int, float, str, bytes, type(None)])
UNMASK = "pass input.filled(value), where NaN marks every result that a masked value reaches"
# As many as a cube of 256 has.
MAX_WEIGHTS = 2**24


class BadValue(ValueError, RuntimeError):
    """SciPy raises either of these for a bad argument, so this is both."""


class BadType(TypeError, BadValue):
    """SciPy also raises those two for some arguments of the wrong type."""


class BadAxis(AxisError, BadValue):  # type: ignore[misc, valid-type]
    """Its functions of one axis raise NumPy's error."""


def with_scipys_errors(function: Callable[P, R]) -> Callable[P, R]:
    """Makes the errors of ``function`` reach an ``except`` that was written for SciPy."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except (TypeError, ValueError) as error:
            kind = BadType if isinstance(error, TypeError) else BadAxis if isinstance(error, AxisError) else BadValue
            raise kind(str(error)).with_traceback(error.__traceback__) from None

    return wrapped


def remembered(count: int | None) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Keeps the results for the last ``count`` sets of arguments, or for all. They may be lists, arrays and tensors."""

    def decorate(make: Callable[..., R]) -> Callable[..., R]:
        # Typed, so that a radius of 2.0 is refused whether or not one of 2 came before it.
        @functools.lru_cache(maxsize=count, typed=True)
        def recent(*arguments: Any) -> R:
            if _may_change(arguments):
                raise TypeError("a tensor is hashed by its identity, and not by its value")
            return make(*arguments)

        def recall(*arguments: Any) -> R:
            try:
                return recent(*arguments)
            except TypeError:
                pass
            return recent(*map(_hashable, arguments))

        return recall

    return decorate


def _may_change(argument: Any) -> bool:
    if isinstance(argument, tuple):
        return any(map(_may_change, argument))
    return hasattr(argument, "tolist") and not isinstance(argument, np.generic)


def _hashable(argument: Any) -> Any:
    if type(argument) in PLAIN:
        return argument
    argument = argument.tolist() if hasattr(argument, "tolist") else argument
    return tuple(map(_hashable, argument)) if is_sequence(argument) else argument


def array_of(input: Any) -> Array:
    return input if type(input) is np.ndarray else unmasked(input, UNMASK)


def weights_of(weights: Any) -> Array:
    """The weights as ``float64`` or ``complex128``."""
    array = weights if type(weights) is np.ndarray else unmasked(_gpu.to_host(weights), "pass weights.filled(0)")
    if array.dtype.kind not in "biufc":
        raise TypeError(f"the weights must be numbers, not {array.dtype}")
    if not 0 < array.size <= MAX_WEIGHTS:
        raise ValueError(f"there must be from 1 to {MAX_WEIGHTS} weights, and their shape is {array.shape}")
    return array.astype(complex if array.dtype.kind == "c" else float, copy=False)


def amount(name: str, number: Any) -> float:
    if isinstance(number, str | bytes) or not hasattr(number, "__float__"):
        raise TypeError(f"{name} must be a number, not {number!r}")
    if not 0 <= float(number) < math.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, not {number}")
    return float(number)


def mode_name(mode: Any) -> str:
    if not isinstance(mode, str):
        raise TypeError(f"mode must be a name such as 'reflect', not {mode!r}")
    return GRID_MODES.get(mode, mode)


def centre(origin: Any, count: int) -> int:
    """Which of ``count`` weights lies on the output."""
    shift = whole("origin", origin, least=-(2**31))
    if not 0 <= count // 2 + shift < count:
        raise ValueError(
            f"origin {shift} is outside {count} weights; it must be from {-(count // 2)} to {(count - 1) // 2}"
        )
    return count // 2 + shift


def per_axis(name: str, given: Any, count: int) -> Sequence[Any]:
    values = list(given) if is_sequence(given) else [given] * count
    if len(values) != count:
        # Callers may match the words of SciPy's error, which stand at the end.
        raise ValueError(
            f"{name} has {len(values)} values, and {count} axes are filtered: "
            "a sequence argument must have length equal to input rank"
        )
    return values
