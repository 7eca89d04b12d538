"""The Gaussian filter on arrays of any type and layout."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._arrays import Array, are_two_maps_of_a_file, native, plain, unmasked, writable
from ._choice import Config, Folder, Options, Value, whole
from ._passes import Recipe, arithmetic, is_sequence

Sigma = float | Sequence[float] | Array
Order = int | Sequence[int]
Mode = str | Sequence[str]
Radius = int | Sequence[int | None] | None
Axes = int | Sequence[int] | None

NAMES_A_DTYPE = (str, type, np.dtype)
PLAIN = frozenset([int, float, str, type(None)])
UNMASK = "pass input.filled(value), where NaN marks every result that a masked value reaches"


def gaussian_filter(
    input: ArrayLike,
    sigma: Sigma,
    order: Order = 0,
    output: Any = None,
    mode: Mode = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Radius = None,
    axes: Axes = None,
    max_threads: int | None = None,
) -> Any:
    """Filters ``input`` as ``scipy.ndimage.gaussian_filter`` does, with the configuration tuned for this machine.

    ``sigma``, ``order``, ``mode`` and ``radius`` are one value, or one for each of ``axes``. ``output`` is a dtype,
    or an array to write into, which is then returned. Without it the result has the input's type, except that a
    derivative of integers is a float. ``max_threads`` caps the threads, the caller's included.

    >>> gaussian_filter(np.array([0, 0, 100], np.uint8), sigma=1)
    array([ 6, 30, 64], dtype=uint8)
    """
    array = input if type(input) is np.ndarray else unmasked(input, UNMASK)
    sigma = tuple(sigma) if type(sigma) is list else sigma
    arguments: tuple[Any, ...] = (array.shape, sigma, order, mode, cval, truncate, radius, axes, max_threads)
    try:
        recipe = _recent(*arguments)
    except TypeError:
        recipe = None
    return _apply(recipe or _recent(*map(_hashable, arguments)), array, output)


class GaussianFilter:
    """A filter for arrays of one shape, to build once and call often, from any number of threads.

    The arguments are those of `gaussian_filter`. It reads the cache in ``cache``, or uses ``config`` and leaves the
    cache unread. It is planned at once for arrays of ``dtype`` and ``layout``, and for others when they come.

    >>> blur = GaussianFilter((20, 30, 40), sigma=2)
    >>> smoothed = blur(np.ones((20, 30, 40), np.float32))
    >>> blur.config.source
    'default'
    """

    def __init__(
        self,
        shape: Sequence[int],
        sigma: Sigma,
        *,
        order: Order = 0,
        mode: Mode = "reflect",
        cval: complex = 0.0,
        truncate: float = 4.0,
        radius: Radius = None,
        axes: Axes = None,
        dtype: DTypeLike = np.float32,
        layout: Literal["C", "F"] = "C",
        max_threads: int | None = None,
        cache: Folder | None = None,
        config: Mapping[str, Value] | None = None,
    ) -> None:
        if layout not in ("C", "F"):
            raise ValueError(f"layout must be 'C' or 'F', not {layout!r}")
        lengths = tuple(whole("a length of the shape", length) for length in shape)
        options = Options.checked(max_threads, cache, config)
        self._recipe = Recipe(lengths, sigma, order, mode, cval, truncate, radius, axes, options)
        self._usual = (np.dtype(dtype), np.dtype(dtype), layout == "F")
        self._recipe.passes(*self._usual)

    def __call__(self, input: ArrayLike, output: Any = None) -> Any:
        """Filters ``input``; ``output`` is as for `gaussian_filter`."""
        array = input if type(input) is np.ndarray else unmasked(input, UNMASK)
        if array.shape != self._recipe.shape:
            raise ValueError(f"the input has shape {array.shape}, and the plan {self._recipe.shape}")
        return _apply(self._recipe, array, output)

    @property
    def config(self) -> Config:
        """The configuration that it runs with. A filter of several passes gives its first's."""
        return Config(*self._recipe.passes(*self._usual)[0].choice())

    def __repr__(self) -> str:
        return f"<GaussianFilter for shape {self._recipe.shape}, {self.config.source}>"


# Typed, so that a radius of 2.0 is refused whether or not one of 2 came before it.
@functools.lru_cache(maxsize=256, typed=True)
def _recent(*arguments: Any) -> Recipe:
    if _may_change(arguments):
        raise TypeError("a tensor is hashed by its identity, and not by its value")
    shape, sigma, order, mode, cval, truncate, radius, axes, max_threads = arguments
    return Recipe(shape, sigma, order, mode, cval, truncate, radius, axes, Options.checked(max_threads, None, None))


def _may_change(argument: Any) -> bool:
    if isinstance(argument, tuple):
        return any(map(_may_change, argument))
    return hasattr(argument, "tolist") and not isinstance(argument, np.generic)


def _hashable(argument: Any) -> Any:
    if type(argument) in PLAIN:
        return argument
    argument = argument.tolist() if hasattr(argument, "tolist") else argument
    return tuple(map(_hashable, argument)) if is_sequence(argument) else argument


def _apply(recipe: Recipe, source: Array, output: Any) -> Any:
    is_fortran = source.flags.fnc
    if output is None:
        # Integers would lose the fractions of a slope, and unsigned ones every negative slope.
        dtype = arithmetic(source.dtype) if recipe.is_derivative and source.dtype.kind in "biu" else source.dtype
        output = target = np.empty(source.shape, native(dtype), "F" if is_fortran else "C")
    elif type(output) is not np.ndarray and isinstance(output, NAMES_A_DTYPE):
        dtype = np.dtype(output)
        if dtype.kind != "c" and source.dtype.kind == "c":
            dtype = np.promote_types(dtype, np.complex64)
        output = target = np.empty(source.shape, dtype, "F" if is_fortran else "C")
    else:
        target = writable(output, source.shape)
        if target.base is not None and are_two_maps_of_a_file(source, target):
            source = source.copy("K")
    if is_fortran:
        source, target = source.T, target.T

    passes = recipe.passes(source.dtype, target.dtype, is_fortran)
    if not recipe.filtered and np.can_cast(source.dtype, target.dtype):
        # The arithmetic would round the largest integers.
        np.copyto(target, source)
    elif len(passes) == 1 and passes[0].run(source, target):
        pass
    elif source.dtype.kind != "c":
        _run(passes, source, target, arithmetic(source.dtype, target.dtype))
    elif target.dtype.kind == "c":
        # Both parts are read before either is written, since the output may overlap the input.
        work = arithmetic(source.dtype, target.dtype)
        parts = [np.array(part, work, order="C") for part in (source.real, source.imag)]
        _run(passes, parts[0], parts[0], work)
        _run(recipe.passes(source.dtype, target.dtype, is_fortran, imaginary=True), parts[1], parts[1], work)
        target.real, target.imag = parts
    else:
        raise TypeError(f"the input is complex, and the output is {target.dtype}")
    return output


def _run(passes: list[_native.Filter], source: Array, target: Array, work: np.dtype[Any]) -> None:
    """Makes the copies that the passes need. Between passes the values are of the type ``work``."""
    source = source.view(np.uint8) if source.dtype == bool else source
    source = plain(source, _stored(source.dtype, work))
    if len(passes) > 1:
        between = target if target.dtype == work and target.flags.carray else np.empty(source.shape, work)
        for each in passes[:-1]:
            each.run(source, between)
            source = between
    if not passes[-1].run(source, target):
        result = np.empty(source.shape, _stored(target.dtype, work))
        passes[-1].run(source, result)
        np.copyto(target, result > 0.5 if target.dtype == bool else result)


def _stored(dtype: np.dtype[Any], work: np.dtype[Any]) -> np.dtype[Any]:
    """The type that the native filter reads or writes in place of ``dtype``."""
    if dtype.kind in "iu" or dtype.kind == "f" and dtype.itemsize in (4, 8):
        return native(dtype)
    return work
