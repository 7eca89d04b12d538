"""Other libraries' arrays as NumPy's, without a copy."""

import os
from typing import Any

import numpy as np

# NumPy would import this during the first call, and a child that was forked meanwhile would wait for ever.
from numpy.ma import MaskedArray, is_masked
from numpy.typing import NDArray

from . import _gpu, _native
from ._choice import whole

Array = NDArray[Any]
# NumPy 1.25 moved it.
AxisError: type[ValueError] = getattr(np, "exceptions", np).AxisError

# The native side looks NumPy up under locks. A fork waits for this import, but would not wait for a first call.
_native.prepare(np.zeros(1))


def readable(given: Any) -> Array:
    return np.from_dlpack(given) if _has_only_dlpack(given) else np.asarray(given)


def unmasked(given: Any, remedy: str) -> Array:
    """As `readable`, for a caller that would take the values under a mask for data."""
    array, mask = with_mask(given, remedy)
    if mask is not None:
        raise TypeError(f"a masked array would lose its mask; {remedy}")
    return array


def with_mask(given: Any, remedy: str) -> tuple[Array, Array | None]:
    """As `readable`, with the mask if that hides any value."""
    if type(given) is np.ndarray:
        return given, None
    if _gpu.holds(given):
        raise TypeError("this call does not take an array on a GPU; copy it to the host, with .get() or .cpu()")
    # Some objects, such as a netCDF variable, show their mask only once they are converted.
    array = np.from_dlpack(given) if _has_only_dlpack(given) else np.asanyarray(given)
    if isinstance(array, MaskedArray) and is_masked(array):
        return np.asarray(array), np.asarray(array.mask)
    if _hides_values(given):
        raise TypeError(f"a masked array would lose its mask; {remedy}")
    return np.asarray(array), None


def _hides_values(given: Any) -> bool:
    if isinstance(given, list | tuple):
        # A row of plain numbers is not searched, since NumPy makes NaN of a masked one.
        return bool(given) and not np.isscalar(given[0]) and any(map(_hides_values, given))
    return isinstance(given, MaskedArray) and bool(is_masked(given))


def _has_only_dlpack(given: Any) -> bool:
    return (
        hasattr(given, "__dlpack__") and not hasattr(given, "__array__") and not hasattr(given, "__array_interface__")
    )


def writable(given: Any, shape: tuple[int, ...], owner: str = "the input") -> Array:
    """``given`` as an output, which must have the ``shape`` of its ``owner``."""
    array = given if type(given) is np.ndarray else unmasked(given, "pass its .data as the output")
    if array is not given and array.dtype == object:
        raise TypeError(f"the output must be an array of numbers or a NumPy dtype, not {given!r:.100}")
    if array.shape != shape:
        raise ValueError(f"the output has shape {array.shape}, and {owner} {shape}")
    # Some objects hand out a fresh copy each time, in which the result would be lost.
    if array is not given and array.size and not np.may_share_memory(array, readable(given)):
        raise TypeError(f"a {type(given).__name__} does not share its memory, so it cannot be the output")
    if array.flags.writeable:
        return array
    if _has_only_dlpack(given) and _exports_for_writing(given):
        return np.asarray(_Unlocked(array))
    raise ValueError("the output is read-only")


def _exports_for_writing(given: Any) -> bool:
    """The first DLPack has no flag for read-only memory, so an owner of such memory must refuse to use it.

    NumPy cannot be asked: it makes whatever comes that way read-only, and up to 2.2.4 everything else too.
    """
    try:
        return '"dltensor"' in repr(given.__dlpack__())
    except BufferError:
        return False


class _Unlocked:
    """The memory of ``array``, which it keeps alive, without the read-only flag."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.__array_interface__ = {**array.__array_interface__, "data": (array.ctypes.data, False)}


def are_two_maps_of_a_file(one: Array, other: Array) -> bool:
    """Then they may overlap, though their addresses do not."""
    a, b = _mapping(one), _mapping(other)
    if a is None or b is None or a is b or not (a.filename and b.filename):
        return False
    try:
        return os.path.samefile(a.filename, b.filename)
    except OSError:
        return a.filename == b.filename


def _mapping(array: Any) -> "np.memmap[Any, Any] | None":
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if isinstance(array, np.memmap) else None


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The same type in this machine's byte order."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def plain(array: Array, dtype: np.dtype[Any]) -> Array:
    """The values as the kernels take them: of ``dtype``, aligned and in C order."""
    return np.require(array, dtype, ["C", "A"])


def is_fortran(array: Array) -> bool:
    """Whether the array is in Fortran order, or is cut out of one that is."""
    if array.flags.forc:
        return bool(array.flags.fnc)
    strides = [abs(stride) for length, stride in zip(array.shape, array.strides) if length > 1]
    return len(strides) > 1 and strides[0] > 0 and all(a < b for a, b in zip(strides, strides[1:]))


def is_sequence(given: object) -> bool:
    return not isinstance(given, str) and np.iterable(given)


def named_axes(axes: Any, dimensions: int) -> list[int]:
    """One axis, several or all of them, each counted from the first."""
    named = []
    for axis in range(dimensions) if axes is None else axes if is_sequence(axes) else [axes]:
        index = whole("an axis", axis, least=-(2**31))
        if not -dimensions <= index < dimensions:
            raise AxisError(f"axis {index} is out of range for an array of {dimensions} dimensions")
        if index % dimensions in named:
            raise ValueError(f"axes must be unique, and axis {index} is named twice")
        named.append(index % dimensions)
    return named
