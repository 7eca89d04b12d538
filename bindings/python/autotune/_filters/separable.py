"""Filters that are one list of weights along each of some axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, named_axes
from .._choice import Options, whole
from .arguments import (
    MAX_WEIGHTS,
    Axes,
    Mode,
    Wholes,
    amount,
    array_of,
    centre,
    mode_name,
    per_axis,
    remembered,
    weights_of,
    with_scipys_errors,
)
from .convolution import stencil
from .passes import Axis, Separable
from .recipe import Recipe, with_weights

FEW_TAPS, MANY_TAPS = 9, 512


@with_scipys_errors
def correlate1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    max_threads: int | None = None,
) -> Any:
    """Correlates along one axis, as ``scipy.ndimage.correlate1d`` does. The result's type is as for `convolve`.

    >>> correlate1d([1, 2, 4, 8], [-1, 1])
    array([0, 1, 2, 4])
    """
    return _along(input, weights_of(weights).conj(), output, False, axis, mode, cval, origin, max_threads)


@with_scipys_errors
def convolve1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    max_threads: int | None = None,
) -> Any:
    """Convolves along one axis, as ``scipy.ndimage.convolve1d`` does. The result's type is as for `convolve`.

    >>> convolve1d([1, 2, 4, 8], [-1, 1])
    array([-1, -2, -4,  0])
    """
    return _along(input, weights_of(weights), output, True, axis, mode, cval, origin, max_threads)


@with_scipys_errors
def uniform_filter(
    input: ArrayLike,
    size: Wholes = 3,
    output: Any = None,
    mode: Mode = "reflect",
    cval: complex = 0.0,
    origin: Wholes = 0,
    *,
    axes: Axes = None,
    max_threads: int | None = None,
) -> Any:
    """The mean over a box, as ``scipy.ndimage.uniform_filter`` gives it. An integer result is rounded to nearest.

    >>> uniform_filter([0, 0, 90, 0], 3)
    array([ 0, 30, 30, 30])
    """
    source = array_of(input)
    return _box(source.shape, size, mode, cval, origin, axes, max_threads).apply(source, output)


@with_scipys_errors
def uniform_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    max_threads: int | None = None,
) -> Any:
    """`uniform_filter` along one axis."""
    size = whole("size", size, least=1)
    return uniform_filter(input, size, output, mode, cval, origin, axes=[axis], max_threads=max_threads)


@with_scipys_errors
def sobel(
    input: ArrayLike,
    axis: int = -1,
    output: Any = None,
    mode: Mode = "reflect",
    cval: complex = 0.0,
    *,
    max_threads: int | None = None,
) -> Any:
    """The difference along ``axis``, smoothed by 1, 2, 1 along the others. Unsigned input gives a float result.

    >>> sobel(np.array([[9, 5, 0]], np.uint8))
    array([[-16., -36., -20.]], dtype=float32)
    """
    source = array_of(input)
    return _edges(source.shape, 2.0, axis, mode, cval, max_threads).apply(source, output)


@with_scipys_errors
def prewitt(
    input: ArrayLike,
    axis: int = -1,
    output: Any = None,
    mode: Mode = "reflect",
    cval: complex = 0.0,
    *,
    max_threads: int | None = None,
) -> Any:
    """Like `sobel`, but smoothed by 1, 1, 1."""
    source = array_of(input)
    return _edges(source.shape, 1.0, axis, mode, cval, max_threads).apply(source, output)


def _along(input: ArrayLike, weights: Array, output: Any, *arguments: Any) -> Any:
    if weights.ndim != 1:
        raise ValueError(f"the weights must have one axis, and their shape is {weights.shape}")
    source = array_of(input)
    return with_weights(lambda part: _line(source.shape, part.tobytes(), *arguments), weights, source, output)


@remembered(64)
def _line(
    shape: tuple[int, ...], weights: bytes, reverses: bool, axis: Any, mode: Any, cval: Any, origin: Any, threads: Any
) -> Recipe:
    [index], taps = named_axes([axis], len(shape)), np.frombuffer(weights).tolist()
    # The convolution is quicker for few taps and for very many. But it skips zeros, through which NaN must pass here.
    if not FEW_TAPS < len(taps) < MANY_TAPS and all(1e-15 < abs(tap) < 1e15 for tap in taps):
        method = "direct" if len(taps) <= FEW_TAPS else None
        return stencil(shape, (len(taps),), weights, reverses, mode_name(mode), cval, (origin,), index, method, threads)
    middle = centre(origin, len(taps))
    centred = _centred(taps, middle) if reverses else _centred(taps, middle)[::-1]
    filters = {index: Axis(shape[index], mode_name(mode), taps=centred)}
    return Separable(shape, filters, mode, cval, Options.checked(threads, None, None))


@remembered(64)
def _box(shape: tuple[int, ...], size: Any, mode: Any, cval: Any, origin: Any, axes: Any, threads: Any) -> Recipe:
    named, filters = named_axes(axes, len(shape)), {}
    given = {"size": size, "mode": mode, "origin": origin}
    for index, side, own_mode, shift in zip(named, *(per_axis(name, each, len(named)) for name, each in given.items())):
        # SciPy drops the fraction of a size.
        count = int(amount("size", side))
        if count > MAX_WEIGHTS:
            raise ValueError(f"size {count} is above the limit of {MAX_WEIGHTS}")
        if len(named) == 1 and count >= MANY_TAPS:
            return _line(shape, np.full(count, 1 / count).tobytes(), False, index, own_mode, cval, shift, threads)
        taps = _centred([1 / count] * count, centre(shift, count))[::-1] if count > 1 else None
        filters[index] = Axis(shape[index], mode_name(own_mode), taps=taps)
    return Separable(shape, filters, mode, cval, Options.checked(threads, None, None))


@remembered(64)
def _edges(shape: tuple[int, ...], middle: float, axis: Any, mode: Any, cval: Any, threads: Any) -> Separable:
    [index], modes = named_axes([axis], len(shape)), per_axis("mode", mode, len(shape))
    taps = {index: [1.0, 0.0, -1.0]} | {other: [1.0, middle, 1.0] for other in range(len(shape)) if other != index}
    filters = {index: Axis(shape[index], mode_name(modes[index]), taps=own) for index, own in taps.items()}
    return Separable(shape, filters, mode, cval, Options.checked(threads, None, None))


def _centred(taps: Sequence[float], middle: int) -> list[float | None]:
    """The ``taps`` with gaps at one end, so that number ``middle`` is in the centre."""
    after = len(taps) - 1 - middle
    return [*[None] * (after - middle), *taps, *[None] * (middle - after)]
