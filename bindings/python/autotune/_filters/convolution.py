"""Convolution with any weights."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _gpu, _native
from .._arrays import Array, is_fortran, is_sequence, named_axes
from .._choice import Options
from .arguments import Axes, Wholes, array_of, centre, mode_name, per_axis, remembered, weights_of, with_scipys_errors
from .recipe import NATIVE_AXES, Recipe, Strides, prepared, with_weights

Method = Literal["direct", "separable", "fft"] | None


@with_scipys_errors
def convolve(
    input: ArrayLike,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Wholes = 0,
    *,
    axes: Axes = None,
    method: Method = None,
    max_threads: int | None = None,
) -> Any:
    """Convolves ``input`` as ``scipy.ndimage.convolve`` does, by the method that is fastest on this machine.

    ``weights`` has one axis for each of ``axes``. ``output`` and ``max_threads`` are as for `gaussian_filter`. Unsigned
    input gives a float result if a weight is negative. ``method="direct"`` gives the same bits however it was tuned.

    >>> convolve(np.array([1, 2, 4, 8], np.uint8), [-1, 1])
    array([-1., -2., -4.,  0.], dtype=float32)
    """
    return _filtered(input, weights_of(weights), output, True, mode, cval, origin, axes, method, max_threads)


@with_scipys_errors
def correlate(
    input: ArrayLike,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Wholes = 0,
    *,
    axes: Axes = None,
    method: Method = None,
    max_threads: int | None = None,
) -> Any:
    """Like `convolve`, but the weights are not reversed, and complex ones are conjugated.

    >>> correlate([1, 2, 4, 8], [-1, 1])
    array([0, 1, 2, 4])
    """
    return _filtered(input, weights_of(weights).conj(), output, False, mode, cval, origin, axes, method, max_threads)


def _filtered(input: ArrayLike, weights: Array, output: Any, reverses: bool, mode: Any, *arguments: Any) -> Any:
    if is_sequence(mode):
        raise ValueError(f"mode must be one name for all axes, not {mode!r}")
    source: Any = input if (is_on_gpu := _gpu.holds(input)) else array_of(input)

    def recipe(part: Array) -> Recipe:
        return (_stencil_on_gpu if is_on_gpu else stencil)(
            tuple(source.shape), part.shape, part.tobytes(), reverses, mode, *arguments
        )

    if not is_on_gpu:
        return with_weights(recipe, weights, source, output)
    if weights.dtype.kind == "c":
        raise TypeError("a GPU convolves only with real weights")
    return recipe(weights).apply_on_gpu(source, output)


class Side(NamedTuple):
    length: int
    mode: str
    taps: int = 1
    origin: int = 0


class Stencil(Recipe):
    """Weights with as many axes as the array, of which at most three are longer than 1."""

    def __init__(
        self, sides: list[Side], weights: Array, reverses: bool, method: Method, cval: complex, options: Options
    ) -> None:
        self.sides, self.weights, self.reverses, self.method = sides, weights, reverses, method
        shape, widened = tuple(side.length for side in sides), "bu" if (weights < 0).any() else ""
        super().__init__(shape, cval, options, widened, is_identity=False)

    def apply(self, source: Array, output: Any) -> Any:
        if _view(self.sides[::-1] if is_fortran(source) else self.sides):
            return super().apply(source, output)
        # The axes that are left alone become a batch, at the price of a copy.
        order = sorted(range(source.ndim), key=lambda axis: self.sides[axis].taps > 1)
        sides, weights = [self.sides[axis] for axis in order], self.weights.transpose(order)
        output, source, target = prepared(source, output, self.usual(source.dtype))
        moved = Stencil(sides, weights, self.reverses, self.method, self.cval, self.options)
        moved.apply(source.transpose(order).copy(), target.transpose(order))
        return output

    def plan(
        self, cval: float, double: bool, reverse: bool, strides: Strides | None, gpu: int | None = None
    ) -> list[_native.Filter]:
        sides, weights = (self.sides[::-1], self.weights.T) if reverse else (self.sides, self.weights)
        flat = np.ascontiguousarray(weights).ravel()
        return [
            _native.Filter.convolution(_view(sides), flat, self.reverses, cval, self.method, double, self.options, gpu)
        ]


def _stencil(
    shape: tuple[int, ...],
    taps: tuple[int, ...],
    weights: bytes,
    reverses: bool,
    mode: Any,
    cval: complex,
    origin: Any,
    axes: Any,
    method: Method,
    max_threads: int | None,
) -> Stencil:
    named = named_axes(axes, len(shape))
    if len(taps) != len(named):
        raise ValueError(f"weights.ndim ({len(taps)}) must match len(axes) ({len(named)}), the number of filtered axes")
    if sum(count > 1 for count in taps) > NATIVE_AXES:
        raise ValueError(f"the weights may extend along at most {NATIVE_AXES} axes, and their shape is {taps}")
    modes, origins = per_axis("mode", mode, len(named)), per_axis("origin", origin, len(named))
    sides = [Side(length, mode_name(mode) if isinstance(mode, str) else "reflect") for length in shape or (1,)]
    # In SciPy the weights' axes are in the array's order, whatever the order of `axes`. So are the origins of all axes.
    counts = dict(zip(sorted(named), taps))
    for index, own_mode, shift in zip(named if len(named) < len(shape) else sorted(named), modes, origins):
        sides[index] = Side(
            shape[index], mode_name(own_mode), counts[index], centre(shift, counts[index]) - counts[index] // 2
        )
    values = np.frombuffer(weights).reshape([side.taps for side in sides])
    return Stencil(sides, values, reverses, method, cval, Options.checked(max_threads, None, None))


# A plan for large weights holds their spectrum, so only a few are kept. A GPU's plans are never dropped.
stencil, _stencil_on_gpu = remembered(8)(_stencil), remembered(None)(_stencil)


def _view(sides: Sequence[Side]) -> Sequence[Side]:
    """The array as a run of volumes, or nothing if those would have too many axes."""
    if len(sides) <= NATIVE_AXES:
        return sides
    view: list[Side] = []
    for is_filtered, group in groupby(sides, lambda side: side.taps > 1):
        run = list(group)
        view += run if is_filtered else [Side(math.prod(side.length for side in run), run[0].mode)]
    if len(view) > NATIVE_AXES and view[0].taps == 1:
        del view[0]
    return view if len(view) <= NATIVE_AXES else []
