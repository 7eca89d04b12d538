"""Running a linear filter on arrays of any type and layout."""

import abc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _gpu, _native
from .._arrays import Array, are_two_maps_of_a_file, is_fortran, native, plain, writable
from .._choice import Options

Dtype = np.dtype[Any]

# Those of an input and an output, in elements.
Strides = tuple[tuple[int, ...], tuple[int, ...]]

# The native kernels filter this many axes in one trip through an array.
NATIVE_AXES = 3
KEPT_PLANS = 64
NAMES_A_DTYPE = (str, type, np.dtype)


class Recipe(abc.ABC):
    """A filter for arrays of one shape. Its passes are planned when they are first needed.

    Input of one of the ``widened`` kinds of type gives a float result, unless the caller names another.
    """

    takes_views = False
    """Whether `plan` takes strides."""

    def __init__(
        self, shape: tuple[int, ...], cval: complex, options: Options, widened: str, is_identity: bool
    ) -> None:
        self.shape, self.cval, self.options = shape, complex(cval), options
        self.widened, self.is_identity = widened, is_identity
        self._planned: dict[tuple[Any, ...], list[_native.Filter]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Another process may be on another machine, so it plans for itself."""
        return {**vars(self), "_planned": {}}

    @abc.abstractmethod
    def plan(
        self, cval: float, double: bool, reverse: bool, strides: Strides | None, gpu: int | None = None
    ) -> list[_native.Filter]:
        """The native passes, for arrays whose axes may be in ``reverse``, and which may be on that ``gpu``."""

    def passes(
        self, source: Dtype, target: Dtype, reverse: bool, imaginary: bool = False, strides: Strides | None = None
    ) -> list[_native.Filter]:
        """The passes between arrays of these types."""
        key = (source, target, reverse, imaginary, strides)
        passes = self._planned.get(key)
        if passes is None:
            if self.cval.imag and source.kind != "c":
                raise ValueError(f"cval is {self.cval}, and the input is not complex")
            cval = self.cval.imag if imaginary else self.cval.real
            if len(self._planned) >= KEPT_PLANS:
                self._planned.clear()
            passes = self._planned[key] = self.plan(cval, arithmetic(source, target) == np.float64, reverse, strides)
        return passes

    def apply_on_gpu(self, source: Any, output: Any) -> Any:
        def passes(ordinal: int) -> list[_native.Filter]:
            if self.cval.imag:
                raise ValueError(f"cval is {self.cval}, and the input is not complex")
            if (ordinal,) not in self._planned:
                self._planned[ordinal,] = self.plan(self.cval.real, False, False, None, ordinal)
            return self._planned[ordinal,]

        return _gpu.filtered(passes, source, output)

    def usual(self, source: Dtype) -> Dtype:
        """The type of the result, unless the caller names one."""
        return arithmetic(source) if source.kind in self.widened else source

    def apply(self, source: Array, output: Any) -> Any:
        output, source, target = prepared(source, output, self.usual(source.dtype))
        reverse = is_fortran(source)
        if reverse:
            source, target = source.T, target.T

        passes = self.passes(source.dtype, target.dtype, reverse)
        if self.is_identity and np.can_cast(source.dtype, target.dtype):
            # The arithmetic would round the largest integers.
            np.copyto(target, source)
        elif len(passes) == 1 and (passes[0].run(source, target) or self._on_views(source, target, reverse)):
            pass
        elif source.dtype.kind != "c":
            _run(passes, source, target, arithmetic(source.dtype, target.dtype))
        else:
            # Both parts are read before either is written, since the output may overlap the input.
            work = arithmetic(source.dtype, target.dtype)
            parts = [np.array(part, work, order="C") for part in (source.real, source.imag)]
            _run(passes, parts[0], parts[0], work)
            _run(self.passes(source.dtype, target.dtype, reverse, imaginary=True), parts[1], parts[1], work)
            target.real, target.imag = parts
        return output

    def _on_views(self, source: Array, target: Array, reverse: bool) -> bool:
        """Filters cropped, stepped or transposed arrays where they are, if their types allow it."""
        if not self.takes_views or not source.size or source.flags.c_contiguous and target.flags.c_contiguous:
            return False
        try:
            [only] = self.passes(source.dtype, target.dtype, reverse, strides=(_strides(source), _strides(target)))
        except ValueError:
            # The elements of the output overlap.
            return False
        return only.run(source, target)


def _strides(array: Array) -> tuple[int, ...]:
    return tuple(stride // array.itemsize if length > 1 else 0 for length, stride in zip(array.shape, array.strides))


def prepared(source: Array, output: Any, usual: Dtype) -> tuple[Any, Array, Array]:
    """What to return, what to read and what to write, given an array, a type or else the ``usual`` type."""
    if output is None:
        output = np.empty(source.shape, native(usual), "F" if is_fortran(source) else "C")
        return output, source, output
    if type(output) is not np.ndarray and isinstance(output, NAMES_A_DTYPE):
        if usual.kind == "c" != np.dtype(output).kind:
            # Callers may already filter this warning by SciPy's words.
            warnings.warn("the result is complex, so promoting specified output dtype to complex", stacklevel=5)
            output = np.promote_types(output, np.complex64)
        output = np.empty(source.shape, output, "F" if is_fortran(source) else "C")
        return output, source, output
    target = writable(output, source.shape)
    if usual.kind == "c" != target.dtype.kind:
        cause = "the input is" if source.dtype.kind == "c" else "the weights are"
        raise TypeError(f"{cause} complex, and the output is {target.dtype}")
    if target.base is not None and are_two_maps_of_a_file(source, target):
        source = source.copy("K")
    return output, source, target


def with_weights(recipe: Callable[[Array], Recipe], weights: Array, source: Array, output: Any) -> Any:
    """Applies the ``recipe`` for real weights, or those for the two parts of complex ones."""
    if weights.dtype.kind != "c":
        return recipe(weights).apply(source, output)
    output, source, target = prepared(source, output, np.promote_types(source.dtype, np.complex64))
    work = np.promote_types(arithmetic(source.dtype, target.dtype), np.complex64)
    real, imaginary = (recipe(part).apply(source, work) for part in (weights.real, weights.imag))
    target.real, target.imag = real.real - imaginary.imag, real.imag + imaginary.real
    return output


def arithmetic(*dtypes: Dtype) -> Dtype:
    """``float32`` if it holds all values of these types, or of their parts, and otherwise ``float64``."""
    for dtype in dtypes:
        if dtype.kind not in "biufc":
            raise TypeError(f"the filter takes and gives numbers, not {dtype}")
    return np.dtype(np.float32 if all(np.can_cast(dtype, np.complex64) for dtype in dtypes) else np.float64)


def as_native(source: Array, work: Dtype) -> Array:
    """The values in a form that a native pass reads."""
    source = source.view(np.uint8) if source.dtype == bool else source
    return plain(source, _stored(source.dtype, work))


def _run(passes: list[_native.Filter], source: Array, target: Array, work: Dtype) -> None:
    """Makes the copies that the passes need. Between passes the values are of the type ``work``."""
    source = as_native(source, work)
    if len(passes) > 1:
        between = target if target.dtype == work and target.flags.carray else np.empty(source.shape, work)
        for each in passes[:-1]:
            each.run(source, between)
            source = between
    if not passes[-1].run(source, target):
        result = np.empty(source.shape, _stored(target.dtype, work))
        passes[-1].run(source, result)
        np.copyto(target, result > 0.5 if target.dtype == bool else result)


def _stored(dtype: Dtype, work: Dtype) -> Dtype:
    """The type that a native pass reads or writes in place of ``dtype``."""
    if dtype.kind in "iu" or dtype.kind == "f" and dtype.itemsize in (4, 8):
        return native(dtype)
    return work
