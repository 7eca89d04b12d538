"""Reductions along any axes, as calls of the native kernel, which reduces the middle one of three."""

import functools
import math
from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, native, plain
from ._choice import Options


def result_type(op: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy's type for a result, if the values are floats or integers."""
    if dtype.kind in "iu" and op.endswith(("sum", "mean")):
        return np.dtype(f"{dtype.kind}8" if op.endswith("sum") else np.float64)
    return native(dtype)


def result_shape(shape: tuple[int, ...], axes: list[int], keepdims: bool) -> tuple[int, ...]:
    return tuple(1 if axis in axes else side for axis, side in enumerate(shape) if keepdims or axis not in axes)


def memory_order(array: Array) -> list[int]:
    """The axes from the slowest to the fastest. In that order, a transposed array is contiguous."""
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def reduce(op: str, array: Array, axes: list[int], max_threads: int | None) -> Array:
    """The result, with length 1 along ``axes``. The array is not empty."""
    order = memory_order(array)
    values = plain(array.transpose(order), native(array.dtype))
    sides = [(array.shape[axis], axis in axes) for axis in order if array.shape[axis] > 1]
    runs = [(math.prod(side for side, _ in run), key) for key, run in groupby(sides, lambda side: side[1])]
    reduced = [index for index, (_, is_reduced) in enumerate(runs) if is_reduced]
    result = _runs(op, values.reshape([length for length, _ in runs]), reduced, max_threads)
    return result.reshape([1 if axis in axes else array.shape[axis] for axis in order]).transpose(np.argsort(order))


def _runs(op: str, values: Array, axes: list[int], max_threads: int | None) -> Array:
    """Reduces ``axes``, no two of which are neighbours."""
    if len(axes) <= 1:
        return _one(op, values, axes[0], max_threads) if axes else _one(op, values[..., None], values.ndim, max_threads)
    # The means of parts that skipped different numbers of NaNs cannot be combined.
    if op != "nanmean":
        longest = max(axes, key=lambda axis: values.shape[axis])
        parts = _one(op, values, longest, max_threads)
        others = [axis for axis in axes if axis != longest]
        if op.endswith(("min", "max")) or parts.dtype.kind in "iu":
            return _runs(op, parts, others, max_threads)
        # A part that is infinite may have overflowed, although the total would not.
        if not np.isinf(parts).any():
            with np.errstate(over="ignore"):
                return _runs(op.removeprefix("nan"), parts.astype(float), others, max_threads).astype(parts.dtype)
    gathered = np.moveaxis(values, axes, range(len(axes))).reshape(math.prod(values.shape[axis] for axis in axes), -1)
    return _one(op, np.ascontiguousarray(gathered), 0, max_threads)


def _one(op: str, values: Array, axis: int, max_threads: int | None) -> Array:
    return along(op, values.dtype, values.shape, axis, result_shape(values.shape, [axis], True), max_threads)(values)


@functools.lru_cache(maxsize=256, typed=True)
def along(
    op: str, dtype: np.dtype[Any], shape: tuple[int, ...], axis: int, reduced: tuple[int, ...], max_threads: int | None
) -> Callable[[Array], Array]:
    """A function that reduces a plain array of ``shape`` along ``axis``, to one of the shape ``reduced``."""
    sides = (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]))
    plan, kind = _native.AxisReducer(op, dtype, sides, Options.checked(max_threads, None, None)), result_type(op, dtype)

    def run(values: Array) -> Array:
        results = np.empty(reduced, kind)
        plan.run(values, results)
        return results

    return run
