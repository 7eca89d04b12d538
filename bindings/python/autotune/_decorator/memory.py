"""The memory of NumPy's, PyTorch's and CuPy's arrays, as plain bytes with views into them."""

import contextlib
import sys
from typing import Any, NamedTuple

import numpy as np

from .._answers import is_cupy, is_tensor
from .._arrays import Array

# None is the host's memory, which NumPy and PyTorch share. Text is a PyTorch device, and a number is one of CuPy's.
Device = str | int | None

# A copy has its original's address modulo this, so that it is as well or as badly aligned.
PAGE = 4096


class View(NamedTuple):
    """Where an array lies, and all that it takes to make another like it."""

    library: str
    device: Device
    address: int
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    itemsize: int
    is_read_only: bool = False
    requires_grad: bool = False
    is_parameter: bool = False

    @classmethod
    def of(cls, array: Any) -> "View | None":
        """It is None for anything but a plain array that has elements."""
        torch = sys.modules.get("torch")
        if type(array) in (np.ndarray, np.memmap) and array.size and not array.dtype.hasobject:
            facts = (array.dtype, array.shape, array.strides, array.itemsize)
            return cls("numpy", None, array.ctypes.data, *facts, not array.flags.writeable)
        if is_cupy(array) and array.size:
            return cls("cupy", array.device.id, array.data.ptr, array.dtype, array.shape, array.strides, array.itemsize)
        if not torch or type(array) not in (torch.Tensor, torch.nn.Parameter) or array.layout is not torch.strided:
            return None
        if array.is_conj() or array.is_neg() or array.is_quantized or array.is_meta or not array.numel():
            return None
        size, device = array.element_size(), None if array.device.type == "cpu" else str(array.device)
        facts = (array.dtype, tuple(array.shape), tuple(size * step for step in array.stride()), size)
        flags = (False, array.requires_grad, type(array) is not torch.Tensor)
        return cls("torch", device, array.data_ptr(), *facts, *flags)

    @property
    def start(self) -> int:
        return self.address + sum(min(step, 0) * (length - 1) for step, length in zip(self.strides, self.shape))

    @property
    def end(self) -> int:
        reach = sum(max(step, 0) * (length - 1) for step, length in zip(self.strides, self.shape))
        return self.address + reach + self.itemsize

    @property
    def is_writable(self) -> bool:
        return not self.is_read_only and all(step or length < 2 for step, length in zip(self.strides, self.shape))

    @property
    def is_real(self) -> bool:
        if self.library == "torch":
            return bool(self.dtype.is_floating_point or self.dtype.is_complex)
        return self.dtype.kind in "fc"

    def within(self, buffer: Any, offset: int) -> Any:
        """The array whose first element is at ``offset`` in a ``buffer`` of bytes."""
        if self.library == "numpy":
            return np.ndarray(self.shape, self.dtype, buffer, offset, self.strides)
        if self.library == "cupy":
            return _cupy().ndarray(self.shape, self.dtype, buffer.data + offset, self.strides)
        own = buffer[offset : offset + self.end - self.address]
        own = _torch().from_numpy(own) if self.device is None else own
        return own.view(self.dtype).as_strided(self.shape, [step // self.itemsize for step in self.strides])

    def as_argument(self, array: Any) -> Any:
        """Another handle on ``array``, with the original's flags."""
        if self.library == "torch":
            if self.is_parameter:
                return _torch().nn.Parameter(array, self.requires_grad)
            return array.detach().requires_grad_(self.requires_grad)
        handle = array.view()
        if self.is_read_only:
            handle.flags.writeable = False
        return handle


class _Bytes:
    """Memory at an address, which the caller keeps alive."""

    def __init__(self, address: int, length: int) -> None:
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (length,), "data": (address, True)}


def attributes(array: Any) -> dict[str, object]:
    """What a tensor holds besides its values."""
    if not is_tensor(array):
        return {}
    return dict(vars(array)) | ({"grad": array.grad} if array.is_leaf and array.grad is not None else {})


def bytes_of(array: Any, view: View) -> Any:
    """All the memory from the first to the last byte of ``array``, without a copy."""
    length = view.end - view.start
    if view.device is None:
        return np.asarray(_Bytes(view.start, length))
    if view.library == "cupy":
        return _cupy().ndarray((length,), np.uint8, array.data + (view.start - view.address))
    return array.detach().as_strided([length // view.itemsize], [1]).view(_torch().uint8)


def allocate(device: Device, length: int, address: int) -> Any:
    """Bytes that are aligned as ``address`` is. Each is 255, so that a real number that is read from them is NaN."""
    if device is None:
        buffer: Any = np.full(length + PAGE, 255, np.uint8)
        start = buffer.ctypes.data
    elif isinstance(device, int):
        with on(device):
            buffer = _cupy().full(length + PAGE, 255, np.uint8)
        start = buffer.data.ptr
    else:
        buffer = _torch().full([length + PAGE], 255, dtype=_torch().uint8, device=device)
        start = buffer.data_ptr()
    return buffer[(address - start) % PAGE :][:length]


def write(array: Any, values: Array) -> None:
    """Copies from the host into an array of any of the three libraries."""
    if isinstance(array, np.ndarray):
        array[...] = values
    else:
        array[...] = _cupy().asarray(values) if is_cupy(array) else _torch().from_numpy(values)


def are_equal(one: Any, other: Any) -> bool:
    """NaN counts as equal to NaN."""
    equal = one == other
    return bool(equal.all() or (equal | ((one != one) & (other != other))).all())


def on(device: Device) -> contextlib.AbstractContextManager[object]:
    """Makes ``device`` the current one, on which CuPy and Triton launch."""
    if isinstance(device, int):
        return _cupy().cuda.Device(device)  # type: ignore[no-any-return]
    choose = device and getattr(back_end(device), "device", None)
    return choose(device) if choose else contextlib.nullcontext()


def back_end(device: str) -> Any:
    """PyTorch's module for a device, such as ``torch.cuda``."""
    return getattr(_torch(), device.partition(":")[0], None)


def _torch() -> Any:
    return __import__("torch")


def _cupy() -> Any:
    return __import__("cupy")
