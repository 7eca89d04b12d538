"""Sums, means, dot products and extremes, with NumPy's result types."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _axes, _gpu, _native
from ._arrays import Array, named_axes, native, plain, unmasked, writable
from ._choice import Config, Folder, Options, Value, whole

TUNED_TYPES = frozenset(map(np.dtype, "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8".split()))
WHOLE = ("sum", "min", "max")

Axis = int | Sequence[int] | None


def sum(
    values: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    max_threads: int | None = None,
) -> Any:
    """The sum of all ``values``, or along ``axis``. Its bits depend on the values and their layout in memory alone.

    The arguments are NumPy's. ``max_threads`` caps the threads, the caller's included, in all reductions.

    >>> print(sum(np.arange(100_000, dtype=np.int32)))
    4999950000
    >>> sum([[1, 2], [3, 4]], axis=0)
    array([4, 6])
    """
    return _any("sum", values, axis, dtype, out, keepdims, max_threads)


def dot(a: ArrayLike, b: ArrayLike, *, max_threads: int | None = None) -> Any:
    """The sum of the products of two vectors.

    >>> print(dot([1.0, 2.0], [3.0, 4.0]))
    11.0
    """
    if type(a) is not np.ndarray and _gpu.holds(a):
        _check_vectors(*(tuple(getattr(each, "shape", ())) for each in (a, b)))
        return _gpu.reduced("dot", a, b)
    return _reduce("dot", max_threads, *_vectors(a, b))


def min(
    values: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    max_threads: int | None = None,
) -> Any:
    """The least of all ``values`` or along ``axis``, or NaN if one is. An empty array is a ``ValueError``.

    >>> print(min([3, -1, 2]))
    -1
    """
    return _any("min", values, axis, dtype, out, keepdims, max_threads)


def max(
    values: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    max_threads: int | None = None,
) -> Any:
    """The greatest of all ``values`` or along ``axis``, or NaN if one is. An empty array is a ``ValueError``.

    >>> print(max([3.0, np.nan]))
    nan
    """
    return _any("max", values, axis, dtype, out, keepdims, max_threads)


def mean(
    values: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    max_threads: int | None = None,
) -> Any:
    """The mean of all ``values`` or along ``axis``, with the accuracy of `sum`.

    >>> mean([[1, 2], [3, 5]], axis=1)
    array([1.5, 4. ])
    """
    return _any("mean", values, axis, dtype, out, keepdims, max_threads)


def nansum(
    values: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    max_threads: int | None = None,
) -> Any:
    """Like `sum`, without the values that are NaN."""
    return _any("nansum", values, axis, dtype, out, keepdims, max_threads)


def nanmean(
    values: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    max_threads: int | None = None,
) -> Any:
    """Like `mean`, without the values that are NaN. If all are, the result is NaN.

    >>> print(nanmean([1.0, np.nan, 2.0]))
    1.5
    """
    return _any("nanmean", values, axis, dtype, out, keepdims, max_threads)


def nanmin(
    values: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    max_threads: int | None = None,
) -> Any:
    """Like `min`, without the values that are NaN. If all are, the result is NaN."""
    return _any("nanmin", values, axis, dtype, out, keepdims, max_threads)


def nanmax(
    values: ArrayLike,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    max_threads: int | None = None,
) -> Any:
    """Like `max`, without the values that are NaN. If all are, the result is NaN."""
    return _any("nanmax", values, axis, dtype, out, keepdims, max_threads)


class Reduction:
    """One operation on one type, with the configuration for about ``len`` values. It takes any length.

    It reads the cache in ``cache``, or uses ``config`` and leaves the cache unread.

    >>> total = Reduction("sum", 1000, dtype=np.int32, max_threads=2)
    >>> print(total(np.ones(1000, np.int32)), total.config.source)
    1000 default
    """

    def __init__(
        self,
        op: Literal["sum", "dot", "min", "max"],
        len: int,
        *,
        dtype: DTypeLike = np.float32,
        max_threads: int | None = None,
        cache: Folder | None = None,
        config: Mapping[str, Value] | None = None,
    ) -> None:
        plan = (whole("len", len), Options.checked(max_threads, cache, config))
        self._kernel = _Kernel(op, native(np.dtype(dtype)), plan)

    def __call__(self, values: ArrayLike, other: ArrayLike | None = None) -> Any:
        """Reduces ``values``; a dot product takes ``other`` too."""
        kernel = self._kernel
        if (other is None) == (kernel.op == "dot"):
            raise TypeError(f"{kernel.op} takes {'two arrays' if other is None else 'one array'}")
        a, b = (_array(values),) * 2 if other is None else _vectors(values, other)
        if native(a.dtype) != kernel.dtype:
            raise TypeError(f"the values are {a.dtype}, and the plan is for {kernel.dtype}")
        return kernel.run(a, b)

    @property
    def config(self) -> Config:
        """The configuration that it runs with."""
        choice = self._kernel.reducer.choice
        assert choice is not None
        return Config(*choice)

    def __repr__(self) -> str:
        return f"<Reduction {self._kernel.op} of {self._kernel.dtype}, {self.config.source}>"


class _Kernel:
    def __init__(self, op: str, dtype: np.dtype[Any], plan: tuple[int, Options] | None) -> None:
        self.op, self.dtype, self.plan = op, dtype, plan
        self.reducer = _native.Reducer(op, dtype, plan)
        self.result: Callable[[Any], Any] = _axes.result_type(op, dtype).type
        if op == "dot" and dtype.kind in "iu" and dtype.itemsize < 8:
            self.result = lambda total: np.uint64(total % 2**64).astype(dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Kernel, (self.op, self.dtype, self.plan)

    def run(self, a: Array, b: Array) -> Any:
        if a.ndim > 1 and not a.flags.c_contiguous:
            a = b = a.transpose(_axes.memory_order(a))
        answer = self.reducer.run(a, b)
        if answer is None:
            flat = plain(a, self.dtype)
            answer = self.reducer.run(flat, flat if b is a else plain(b, self.dtype))
        return self.result(answer)


def _any(op: str, array: Any, axis: Axis, dtype: Any, out: Any, keepdims: bool, max_threads: int | None) -> Any:
    is_whole = axis is None and dtype is None and out is None and not keepdims
    if type(array) is not np.ndarray:
        if not _gpu.holds(array):
            array = _array(array)
        elif is_whole:
            return _gpu.reduced(op, array)
        else:
            raise ValueError("a GPU reduces only whole arrays, so leave out axis, dtype, out and keepdims")
    if is_whole and op in WHOLE:
        return _reduce(op, max_threads, array)
    if type(axis) is int and dtype is None and out is None and array.ndim > 1 and array.flags.carray:
        if prepared := _along(op, array.dtype, array.shape, axis, bool(keepdims), max_threads):
            return prepared(array)
    axes = named_axes(axis, array.ndim)
    shape = _axes.result_shape(array.shape, axes, keepdims)
    target = None if out is None else writable(out, shape, "the result")
    if dtype is not None and op.endswith(("sum", "mean")) and not np.can_cast(array.dtype, dtype, "same_kind"):
        result = np.asarray(getattr(np, op)(array, tuple(axes), dtype))
    else:
        # As in NumPy, a wider `out` also widens the arithmetic.
        work = array.dtype if target is None else np.result_type(array.dtype, target.dtype)
        work = work if dtype is None else np.dtype(dtype)
        values = array if work == _axes.result_type(op, array.dtype) else array.astype(work, copy=False)
        result = _in_own_type(op, values, axes, max_threads)
    result = result.reshape(shape) if dtype is None else result.reshape(shape).astype(dtype, copy=False)
    if target is None:
        return result[()]
    np.copyto(target, result, "unsafe")
    return out


def _in_own_type(op: str, array: Array, axes: list[int], max_threads: int | None) -> Array:
    if op in WHOLE and len(axes) == array.ndim:
        return np.asarray(_reduce(op, max_threads, array))
    if array.dtype.type is np.float16 and array.size:
        return _axes.reduce(op, array.astype(np.float32), axes, max_threads).astype(np.float16)
    if native(array.dtype) in TUNED_TYPES and array.size:
        return _axes.reduce(op, array, axes, max_threads)
    return np.asarray(getattr(np, op)(array, tuple(axes)))


@functools.lru_cache(maxsize=256, typed=True)
def _along(
    op: str, dtype: np.dtype[Any], shape: tuple[int, ...], axis: int, keepdims: bool, max_threads: int | None
) -> Callable[[Array], Array] | None:
    """The commonest call, made ready, since a small array takes far less time than working that out."""
    [index] = named_axes(axis, len(shape))
    if dtype not in TUNED_TYPES or dtype == np.float16 or 0 in shape:
        return None
    return _axes.along(op, dtype, shape, index, _axes.result_shape(shape, [index], keepdims), max_threads)


def _reduce(op: str, max_threads: int | None, *arrays: Array) -> Any:
    first = arrays[0]
    kernel = _plain(op, first.dtype) if max_threads is None else _capped(op, first.dtype, first.size, max_threads)
    return kernel.run(first, arrays[-1]) if kernel else _by_numpy(op, max_threads, *arrays)


def _by_numpy(op: str, max_threads: int | None, *arrays: Array) -> Any:
    """NumPy's result, unless it may have overflowed on the way and the kernels can take the values' parts."""
    dtype = arrays[0].dtype
    if op in ("min", "max") or dtype.kind != "c" or not np.can_cast(dtype, np.complex128):
        return getattr(np, op)(*arrays)
    with np.errstate(over="ignore", invalid="ignore"):
        result = getattr(np, op)(*arrays)
    if np.isfinite(result):
        return result

    def total(*parts: Array) -> Any:
        return _reduce(op, max_threads, *(part.astype(np.float64) for part in parts))

    a, b = arrays[0], arrays[-1]
    if op == "sum":
        return dtype.type(complex(total(a.real), total(a.imag)))
    both = np.r_[a.real, a.imag]
    return dtype.type(complex(total(both, np.r_[b.real, -b.imag]), total(both, np.r_[b.imag, b.real])))


@functools.lru_cache(maxsize=256)
def _plain(op: str, dtype: np.dtype[Any]) -> _Kernel | None:
    return _Kernel(op, native(dtype), None) if native(dtype) in TUNED_TYPES else None


@functools.lru_cache(maxsize=256, typed=True)
def _capped(op: str, dtype: np.dtype[Any], length: int, max_threads: int) -> _Kernel | None:
    options = Options.checked(max_threads, None, None)
    return _Kernel(op, native(dtype), (length, options)) if native(dtype) in TUNED_TYPES else None


def _array(values: Any) -> Array:
    return (
        values
        if type(values) is np.ndarray
        else unmasked(values, "pass values.compressed(), or values.filled(np.nan) to a function such as nansum")
    )


def _check_vectors(a: tuple[int, ...], b: tuple[int, ...]) -> None:
    if len(a) != 1 or a != b:
        raise ValueError(f"dot takes two vectors of one length, not shapes {a} and {b}")


def _vectors(a: Any, b: Any) -> tuple[Array, Array]:
    a, b = _array(a), _array(b)
    _check_vectors(a.shape, b.shape)
    if a.dtype == b.dtype:
        return a, b
    common = np.result_type(a.dtype, b.dtype)
    return a.astype(common, copy=False), b.astype(common, copy=False)
