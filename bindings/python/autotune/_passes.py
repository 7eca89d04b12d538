"""SciPy's arguments as passes of the native filter, which takes up to three axes at a time."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._choice import Options, whole

GRID_MODES = {"grid-mirror": "reflect", "grid-wrap": "wrap", "grid-constant": "constant"}
# SciPy leaves an axis alone up to this sigma.
NEGLIGIBLE_SIGMA = 1e-15
NATIVE_AXES = 3


class Axis(NamedTuple):
    length: int
    sigma: float = 0.0
    order: int = 0
    radius: int = 0
    mode: str = "reflect"


class Recipe:
    """A filter for arrays of one shape. Its passes are planned when they are first needed."""

    def __init__(
        self,
        shape: tuple[int, ...],
        sigma: Any,
        order: Any,
        mode: Any,
        cval: complex,
        truncate: float,
        radius: Any,
        axes: Any,
        options: Options,
    ) -> None:
        named = _named_axes(axes, len(shape))
        # The mode is part of the cache's key, so the other axes take it too, as with the command's --mode.
        usual = GRID_MODES.get(mode, mode) if isinstance(mode, str) else "reflect"
        self.axes = [Axis(length, mode=usual) for length in shape or (1,)]
        given = {"sigma": sigma, "order": order, "radius": radius, "mode": mode}
        for index, *values in zip(named, *(_per_axis(name, each, len(named)) for name, each in given.items())):
            self.axes[index] = _axis(shape[index], _amount("truncate", truncate), *values)
        self.filtered = [index for index in named if self.axes[index].sigma > NEGLIGIBLE_SIGMA]
        self.is_derivative = any(self.axes[index].order for index in self.filtered)
        self.shape, self.cval, self.options = shape, complex(cval), options
        self._planned: dict[tuple[Any, ...], list[_native.Filter]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Another process may be on another machine, so it plans for itself."""
        return {**vars(self), "_planned": {}}

    def passes(
        self, source: np.dtype[Any], target: np.dtype[Any], reverse: bool, imaginary: bool = False
    ) -> list[_native.Filter]:
        """The passes between arrays of these types, whose axes may be in ``reverse``."""
        key = (source, target, reverse, imaginary)
        passes = self._planned.get(key)
        if passes is None:
            if self.cval.imag and source.kind != "c":
                raise ValueError(f"cval is {self.cval}, and the input is not complex")
            cval = self.cval.imag if imaginary else self.cval.real
            double = arithmetic(source, target) == np.float64
            passes = [_native.Filter(view, cval, double, self.options) for view in self._views(reverse)]
            self._planned[key] = passes
        return passes

    def _views(self, reverse: bool) -> list[list[Axis]]:
        axes = self.axes[::-1] if reverse else self.axes
        sequence = [len(axes) - 1 - index if reverse else index for index in self.filtered]
        # SciPy pads each pass with the constant, so the order matters once a derivative changes constants.
        filters = [axes[index] for index in sequence]
        if not (self.cval and any(axis.mode == "constant" for axis in filters) and any(axis.order for axis in filters)):
            sequence.sort()
        groups: list[list[int]] = [[]]
        for index in sequence:
            joined = [*groups[-1], index]
            if joined == sorted(joined) and _view(axes, joined):
                groups[-1] = joined
            else:
                groups.append([index])
        return [_view(axes, group) for group in groups]


def arithmetic(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """``float32`` if it holds all values of these types, or of their parts, and otherwise ``float64``."""
    for dtype in dtypes:
        if dtype.kind not in "biufc":
            raise TypeError(f"the filter takes and gives numbers, not {dtype}")
    return np.dtype(np.float32 if all(np.can_cast(dtype, np.complex64) for dtype in dtypes) else np.float64)


def _view(axes: list[Axis], group: list[int]) -> list[Axis]:
    """The array as a run of volumes in which the axes of ``group`` are filtered, or nothing if it has too many."""
    if len(axes) <= NATIVE_AXES:
        return [axis if index in group else Axis(axis.length, mode=axis.mode) for index, axis in enumerate(axes)]
    view: list[Axis] = []
    for is_filtered, indices in groupby(range(len(axes)), lambda index: index in group):
        run = [axes[index] for index in indices]
        view += run if is_filtered else [Axis(math.prod(axis.length for axis in run), mode=run[0].mode)]
    if len(view) > NATIVE_AXES and 0 not in group:
        del view[0]
    return view if len(view) <= NATIVE_AXES else []


def _axis(length: int, truncate: float, sigma: Any, order: Any, radius: Any, mode: Any) -> Axis:
    sigma = _amount("sigma", sigma)
    if not isinstance(mode, str):
        raise TypeError(f"mode must be a name such as 'reflect', not {mode!r}")
    # The native filter names its limit on the radius, which is far below this one.
    radius = int(min(truncate * sigma + 0.5, 2**31)) if radius is None else whole("radius", radius)
    return Axis(length, sigma, whole("order", order), radius, GRID_MODES.get(mode, mode))


def _amount(name: str, number: Any) -> float:
    if isinstance(number, str | bytes) or not hasattr(number, "__float__"):
        raise TypeError(f"{name} must be a number, not {number!r}")
    if not 0 <= float(number) < math.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, not {number}")
    return float(number)


def is_sequence(given: object) -> bool:
    return not isinstance(given, str) and np.iterable(given)


def _per_axis(name: str, given: Any, count: int) -> Sequence[Any]:
    values = list(given) if is_sequence(given) else [given] * count
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} values, and {count} axes are filtered")
    return values


def _named_axes(axes: Any, dimensions: int) -> list[int]:
    given: Iterable[Any] = range(dimensions) if axes is None else axes if is_sequence(axes) else [axes]
    named = []
    for axis in given:
        index = whole("an axis", axis, least=-(2**31))
        if not -dimensions <= index < dimensions:
            raise ValueError(f"axis {index} is out of range for an array of {dimensions} dimensions")
        if index % dimensions in named:
            raise ValueError(f"axis {index} is named twice")
        named.append(index % dimensions)
    return named
