"""Filters that add up one derivative for each axis."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, named_axes
from .._choice import Options
from .arguments import Axes, Mode, array_of, mode_name, per_axis, with_scipys_errors
from .convolution import stencil
from .gaussian import Radius, Sigma, gaussian
from .passes import Axis, Separable
from .recipe import NATIVE_AXES, arithmetic, prepared

# The array is done in up to this many slabs, each at least this many radii thick, since their halos are done twice.
SLABS = 8
RADII_IN_A_SLAB = 8


@with_scipys_errors
def laplace(
    input: ArrayLike,
    output: Any = None,
    mode: Mode = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    max_threads: int | None = None,
) -> Any:
    """The sum of the second differences, as ``scipy.ndimage.laplace`` gives it. Unsigned input gives a float result.

    >>> laplace([0, 1, 4, 9])
    array([ 1,  2,  2, -5])
    """
    source = array_of(input)
    named, options = named_axes(axes, source.ndim), Options.checked(max_threads, None, None)
    modes = dict(zip(named, per_axis("mode", mode, len(named))))
    if named and source.ndim <= NATIVE_AXES:
        star = np.zeros([3] * len(named))
        for axis in range(star.ndim):
            star[tuple(slice(None) if other == axis else 1 for other in range(star.ndim))] += (1, -2, 1)
        ordered = tuple(sorted(named))
        own_modes = mode if isinstance(mode, str) else tuple(modes[axis] for axis in ordered)
        recipe = stencil(
            source.shape, star.shape, star.tobytes(), False, own_modes, cval, 0, ordered, None, max_threads
        )
        return recipe.apply(source, output)

    def term(shape: tuple[int, ...], axis: int) -> Separable:
        filters = {axis: Axis(shape[axis], mode_name(modes[axis]), radius=1, taps=[1.0, -2.0, 1.0])}
        return Separable(shape, filters, modes[axis], cval, options)

    return _Sum(term, named, options, widened="bu", of_squares=False).apply(source, output)


@with_scipys_errors
def gaussian_laplace(
    input: ArrayLike,
    sigma: Sigma,
    output: Any = None,
    mode: Mode = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    truncate: float = 4.0,
    radius: Radius = None,
    max_threads: int | None = None,
) -> Any:
    """The sum of the Gaussian's second derivatives, as in ``scipy.ndimage``. Integers give a float result.

    >>> print(gaussian_laplace(np.arange(-20, 21) ** 2, 2)[20].round(1))
    2.0
    """
    source = array_of(input)
    named = named_axes(axes, source.ndim)
    sigmas = dict(zip(named, per_axis("sigma", sigma, len(named))))
    spread = tuple(sigmas.get(axis, 0) for axis in range(source.ndim))
    return _of_gaussians(2, named, spread, mode, cval, truncate, radius, max_threads).apply(source, output)


@with_scipys_errors
def gaussian_gradient_magnitude(
    input: ArrayLike,
    sigma: Sigma,
    output: Any = None,
    mode: Mode = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    truncate: float = 4.0,
    radius: Radius = None,
    max_threads: int | None = None,
) -> Any:
    """The length of the Gaussian's gradient, as in ``scipy.ndimage``. Integers give a float result.

    As in SciPy, ``axes`` chooses the derivatives, and ``sigma`` smooths along all axes.

    >>> print(gaussian_gradient_magnitude(np.arange(0, -123, -3), 2)[20].round(1))
    3.0
    """
    source = array_of(input)
    named = named_axes(axes, source.ndim)
    return _of_gaussians(1, named, sigma, mode, cval, truncate, radius, max_threads).apply(source, output)


def _of_gaussians(
    order: int, named: list[int], sigma: Any, mode: Any, cval: complex, truncate: float, radius: Any, threads: Any
) -> "_Sum":
    # As in SciPy, the mode of a derivative's axis serves all axes of that term.
    modes = dict(zip(named, per_axis("mode", mode, len(named))))

    def term(shape: tuple[int, ...], axis: int) -> Separable:
        orders = tuple(order * (other == axis) for other in range(len(shape)))
        return gaussian(shape, sigma, orders, modes[axis], cval, truncate, radius, None, threads)

    return _Sum(term, named, Options.checked(threads, None, None), widened="biu", of_squares=order == 1)


class _Sum(NamedTuple):
    """The sum of a ``term`` for each of some ``axes``, or the root of the sum of their squares.

    It works a slab at a time, so the terms and their total need only a part of a volume.
    """

    term: Callable[[tuple[int, ...], int], Separable]
    axes: Sequence[int]
    options: Options
    widened: str
    of_squares: bool

    def apply(self, source: Array, output: Any) -> Any:
        if not self.axes:
            return self._copy(source, output)
        usual = arithmetic(source.dtype) if source.dtype.kind in self.widened else source.dtype
        output, source, target = prepared(source, output, usual)
        along = source.ndim - 1 if source.flags.fnc else 0
        order: Literal["C", "F"] = "F" if along else "C"
        work = np.promote_types(arithmetic(source.dtype, target.dtype), np.complex64 if usual.kind == "c" else bool)
        sides = {axis: self.term(source.shape, axis).axes[along] for axis in self.axes}
        length, radius = source.shape[along], max(side.radius for side in sides.values())
        thickness = max(-(-length // SLABS), RADII_IN_A_SLAB * radius, 1)
        thickness = thickness if thickness + 2 * radius < length else max(length, 1)
        if np.may_share_memory(source, target):
            source = source.copy("K")
        memory = np.empty(source.size // max(length, 1) * min(length, thickness + 2 * radius), work)

        def cut(array: Array, start: int, stop: int) -> Array:
            return array[(*[slice(None)] * along, slice(start, stop))]

        for start in range(0, length, thickness):
            stop = min(length, start + thickness)
            results = cut(target, start, stop)
            total = results if results.dtype == work else np.empty_like(results, work)
            for number, (axis, side) in enumerate(sides.items()):
                first, last = max(0, start - radius), min(length, stop + radius)
                slab = cut(source, first, last)
                if side.mode == "wrap" and thickness < length:
                    first = start - radius
                    slab = np.asarray(source.take(range(first, stop + radius), along, mode="wrap"), order=order)
                term = memory[: slab.size].reshape(slab.shape, order=order)
                self.term(slab.shape, axis).apply(slab, term)
                self._add(total, cut(term, start - first, stop - first), is_first=number == 0)
            if self.of_squares:
                np.sqrt(total, total)
            if total is not results:
                self._copy(total, results)
        return output

    # Overflow and NaN pass silently through the other filters too.
    @np.errstate(all="ignore")
    def _add(self, total: Array, term: Array, is_first: bool) -> None:
        if self.of_squares:
            np.square(term, total if is_first else term)
        elif is_first:
            np.copyto(total, term)
        if not is_first:
            total += term

    def _copy(self, source: Array, output: Any) -> Any:
        """Integers are rounded and saturated as by any filter."""
        return Separable(source.shape, {}, None, 0, self.options).apply(source, output)
