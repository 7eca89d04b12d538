"""CuPy's and PyTorch's arrays on a GPU. Work goes to their device's current stream, and nothing waits for it."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import _native

# DLPack's numbers for CUDA's device memory and for its managed memory.
ON_CUDA = (2, 13)
# CUDA's handle of the legacy default stream is 0, but DLPack forbids that and calls it 1.
LEGACY_STREAM = 1
REDUCED_TYPES = ("float32", "float64", "int32", "int64")

_reducers: dict[tuple[object, ...], _native.GpuReducer] = {}


def holds(given: Any) -> bool:
    """Whether ``given`` is CuPy's or PyTorch's array on a GPU. Other libraries' arrays are read as NumPy reads them."""
    is_known = _is_of(given, "torch", "Tensor") or _is_of(given, "cupy", "ndarray")
    return is_known and given.__dlpack_device__()[0] in ON_CUDA


def _is_of(given: Any, library: str, kind: str) -> bool:
    return isinstance(given, getattr(sys.modules.get(library), kind, ()))


def to_host(given: Any) -> Any:
    """A small array, such as weights, as NumPy can read it. If it is on a GPU, this waits for that."""
    if not holds(given):
        return given
    return given.detach().cpu() if hasattr(given, "cpu") else given.get()


def type_name(dtype: Any) -> str:
    """The name that NumPy, CuPy and PyTorch all have for a type."""
    return str(dtype).removeprefix("torch.") if "torch" in type(dtype).__module__ else np.dtype(dtype).name


class Place:
    """The library, the device and the stream of one call."""

    def __init__(self, library: Any, ordinal: int, stream: int, **where: Any) -> None:
        self.library, self.ordinal, self.stream, self.where = library, ordinal, stream, where

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        return self.library.empty(tuple(shape), dtype=getattr(self.library, dtype), **self.where)

    def view(self, array: Any) -> _native.DeviceArray:
        """DLPack wants to know the stream that will use the array."""
        if not holds(array) or array.__dlpack_device__()[1] != self.ordinal:
            raise ValueError("all arrays of a call must be on the same GPU")
        return _native.DeviceArray(array.__dlpack__(stream=self.stream or LEGACY_STREAM))

    def scratch(self, size: int) -> _native.DeviceArray:
        return self.view(self.empty([size], "uint8"))


@contextlib.contextmanager
def _place_of(array: Any) -> Iterator[Place]:
    ordinal = array.__dlpack_device__()[1]
    if _is_of(array, "torch", "Tensor"):
        torch = sys.modules["torch"]
        with torch.cuda.device(ordinal):
            yield Place(torch, ordinal, torch.cuda.current_stream().cuda_stream, device=array.device)
    else:
        cupy = sys.modules["cupy"]
        with cupy.cuda.Device(ordinal):
            yield Place(cupy, ordinal, cupy.cuda.get_current_stream().ptr)


def filtered(passes_on: Callable[[int], list[_native.Filter]], source: Any, output: Any) -> Any:
    """Applies the passes that were planned for the array's GPU."""
    is_array = holds(output)
    if not is_array and hasattr(output, "shape") and not isinstance(output, type | np.dtype):
        raise TypeError("the input is on a GPU, so the output must be there too")
    dtypes = [source.dtype] if output is None else [source.dtype, output.dtype if is_array else output]
    if others := set(map(type_name, dtypes)) - {"float32"}:
        raise TypeError(f"a GPU filters only float32, not {others.pop()}; convert the array")
    if len(source.shape) > 3:
        raise ValueError(f"a GPU filters arrays of up to three axes, and this has {len(source.shape)}")
    if is_array and (
        _is_of(output, "cupy", "ndarray") != _is_of(source, "cupy", "ndarray") or output.shape != source.shape
    ):
        raise ValueError(f"the output must be of the input's library, and have its shape {tuple(source.shape)}")
    with _place_of(source) as place:
        values, target = place.view(source), place.view(output) if is_array else None
        passes = passes_on(place.ordinal)
        for each in passes:
            is_direct = each is passes[-1] and target and abs(target.address - values.address) >= values.nbytes
            result = output if is_direct else place.empty(source.shape, "float32")
            values, read = place.view(result), values
            each.enqueue(place.stream, read, values, place.scratch(each.scratch_bytes))
        if is_array and result is not output:
            output[...] = result
    return output if is_array else result


def reduced(op: str, *arrays: Any) -> Any:
    """The result as an array of no axes, of NumPy's type for it."""
    first, dtype = arrays[0], type_name(arrays[0].dtype)
    is_float, length = dtype.startswith("float"), math.prod(first.shape)
    if op not in ("sum", "dot", "min", "max", "mean"):
        raise ValueError(f"a GPU has sum, mean, dot, min and max, and not {op}")
    if dtype not in REDUCED_TYPES or op == "mean" and not is_float:
        raise TypeError(f"{op} on a GPU takes {', '.join(REDUCED_TYPES[: 2 if op == 'mean' else 4])}, not {dtype}")
    if op == "mean":
        return reduced("sum", first) / length
    with _place_of(first) as place:
        a = place.view(first)
        b = a if len(arrays) == 1 else place.view(arrays[1])
        # Lengths within a factor of two share a plan, since each plan is compiled.
        key = (op, dtype, place.ordinal, length.bit_length())
        reducer = _reducers.get(key) or _reducers.setdefault(key, _native.GpuReducer(op, a, length))
        result = place.empty([], dtype if is_float or op in ("min", "max") else "int64")
        reducer.enqueue(place.stream, a, b, place.view(result), place.scratch(reducer.scratch_bytes))
        if op == "dot" and dtype == "int32":
            return place.library.asarray(result, dtype=place.library.int32)
        return result
