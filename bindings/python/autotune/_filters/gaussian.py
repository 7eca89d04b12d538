"""The Gaussian filter."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _gpu
from .._arrays import Array, named_axes, with_mask
from .._choice import Config, Folder, Options, Value, whole
from . import missing
from .arguments import UNMASK, Axes, Mode, Wholes, amount, mode_name, per_axis, remembered, with_scipys_errors
from .passes import Axis, Separable

Sigma = float | Sequence[float] | Array
Radius = int | Sequence[int | None] | None
NanPolicy = Literal["propagate", "omit"]


@with_scipys_errors
def gaussian_filter(
    input: ArrayLike,
    sigma: Sigma,
    order: Wholes = 0,
    output: Any = None,
    mode: Mode = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Radius = None,
    axes: Axes = None,
    nan_policy: NanPolicy = "propagate",
    max_threads: int | None = None,
) -> Any:
    """Filters ``input`` as ``scipy.ndimage.gaussian_filter`` does, with the configuration tuned for this machine.

    ``sigma``, ``order``, ``mode`` and ``radius`` are one value, or one for each of ``axes``. ``output`` is a dtype,
    or an array to write into, which is then returned. Without it the result has the input's type, except that a
    derivative of integers is a float. ``max_threads`` caps the threads, the caller's included.

    With ``nan_policy="omit"``, each result is the weighted mean of the values that are not NaN, or NaN if none is in
    reach. The masked values of a masked array are always left out in that way.

    >>> gaussian_filter(np.array([0, 0, 100], np.uint8), sigma=1)
    array([ 6, 30, 64], dtype=uint8)
    >>> gaussian_filter([2.0, np.nan, 4.0], sigma=1, radius=1, nan_policy="omit")
    array([2., 3., 4.])
    """
    array, mask = _readable(input)
    sigma = tuple(sigma) if type(sigma) is list else sigma
    make = gaussian if type(array) is np.ndarray else _gaussian_on_gpu
    recipe = make(tuple(array.shape), sigma, order, mode, cval, truncate, radius, axes, max_threads)
    return _apply(recipe, array, mask, _omits_nan(nan_policy), output)


def gaussian_filter1d(
    input: ArrayLike,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
    nan_policy: NanPolicy = "propagate",
    max_threads: int | None = None,
) -> Any:
    """`gaussian_filter` along one axis."""
    others: dict[str, Any] = {"radius": radius, "nan_policy": nan_policy, "max_threads": max_threads}
    return gaussian_filter(input, sigma, order, output, mode, cval, truncate, axes=(axis,), **others)


class GaussianFilter:
    """A filter for arrays of one shape, to build once and call often, from any number of threads.

    The arguments are those of `gaussian_filter`. It reads the cache in ``cache``, or uses ``config`` and leaves the
    cache unread. It is planned at once for arrays of ``dtype`` and ``layout``, and for others when they come.

    >>> blur = GaussianFilter((20, 30, 40), sigma=2)
    >>> smoothed = blur(np.ones((20, 30, 40), np.float32))
    >>> blur.config.source
    'default'
    """

    @with_scipys_errors
    def __init__(
        self,
        shape: Sequence[int],
        sigma: Sigma,
        *,
        order: Wholes = 0,
        mode: Mode = "reflect",
        cval: complex = 0.0,
        truncate: float = 4.0,
        radius: Radius = None,
        axes: Axes = None,
        nan_policy: NanPolicy = "propagate",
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
        self._recipe = _recipe(lengths, sigma, order, mode, cval, truncate, radius, axes, options)
        self._omits_nan = _omits_nan(nan_policy)
        self._usual = (np.dtype(dtype), np.dtype(dtype), layout == "F")
        self._recipe.passes(*self._usual)

    @with_scipys_errors
    def __call__(self, input: ArrayLike, output: Any = None) -> Any:
        """Filters ``input``; ``output`` is as for `gaussian_filter`."""
        array, mask = _readable(input)
        if array.shape != self._recipe.shape:
            raise ValueError(f"the input has shape {array.shape}, and the plan {self._recipe.shape}")
        return _apply(self._recipe, array, mask, self._omits_nan, output)

    @property
    def config(self) -> Config:
        """The configuration that it runs with. A filter of several passes gives its first's."""
        return Config(*self._recipe.passes(*self._usual)[0].choice())

    def __repr__(self) -> str:
        return f"<GaussianFilter for shape {self._recipe.shape}, {self.config.source}>"


def _gaussian(*arguments: Any) -> Separable:
    shape, sigma, order, mode, cval, truncate, radius, axes, threads = arguments
    return _recipe(shape, sigma, order, mode, cval, truncate, radius, axes, Options.checked(threads, None, None))


gaussian = remembered(256)(_gaussian)
# Dropping a GPU's plan would wait for the GPU, and spoil any graph that has captured it.
_gaussian_on_gpu = remembered(None)(_gaussian)


def _recipe(
    shape: tuple[int, ...],
    sigma: Any,
    order: Any,
    mode: Any,
    cval: complex,
    truncate: float,
    radius: Any,
    axes: Any,
    options: Options,
) -> Separable:
    named, filters = named_axes(axes, len(shape)), {}
    given = {"sigma": sigma, "order": order, "radius": radius, "mode": mode}
    for index, *values in zip(named, *(per_axis(name, each, len(named)) for name, each in given.items())):
        filters[index] = _axis(shape[index], amount("truncate", truncate), *values)
    return Separable(shape, filters, mode, cval, options)


def _axis(length: int, truncate: float, sigma: Any, order: Any, radius: Any, mode: Any) -> Axis:
    sigma = amount("sigma", sigma)
    # The native filter names its limit on the radius, which is far below this one.
    radius = int(min(truncate * sigma + 0.5, 2**31)) if radius is None else whole("radius", radius)
    return Axis(length, mode_name(mode), sigma, whole("order", order), radius)


def _omits_nan(policy: str) -> bool:
    if policy not in ("propagate", "omit"):
        raise ValueError(f"nan_policy must be 'propagate' or 'omit', not {policy!r}")
    return policy == "omit"


def _readable(input: Any) -> tuple[Any, Array | None]:
    """An array and its mask. One on a GPU stays as it is."""
    return (input, None) if type(input) is np.ndarray or _gpu.holds(input) else with_mask(input, UNMASK)


def _apply(recipe: Separable, source: Array, mask: Array | None, omits_nan: bool, output: Any) -> Any:
    if type(source) is not np.ndarray:
        if omits_nan:
            raise ValueError("a GPU cannot leave NaN out")
        return recipe.apply_on_gpu(source, output)
    # Integers have no NaN, so only the constant beyond their edges can be one.
    if mask is not None or omits_nan and (source.dtype.kind in "fc" or np.isnan(recipe.cval)):
        return missing.smooth(recipe, source, mask, omits_nan, output)
    return recipe.apply(source, output)
