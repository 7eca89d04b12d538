"""As much of CuPy and PyTorch as the package uses, with memory from the stand-in for the driver."""

import contextlib
import ctypes
import math
from types import SimpleNamespace

import numpy as np

pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Gpu:
    """The current device and stream. Reading an array's `host` does not wait for the stream."""

    def __init__(self):
        self.driver, self.ordinal, self.stream, self.offered = ctypes.CDLL("libcuda.so"), 0, 0, set()
        assert self.driver.cuInit(0) == 0

    def call(self, name, *arguments):
        self.driver.cuCtxPushCurrent_v2(ctypes.c_void_p(1))
        assert getattr(self.driver, name)(*arguments) == 0
        self.driver.cuCtxPopCurrent_v2(None)

    def wait(self):
        self.call("cuStreamSynchronize", ctypes.c_void_p(self.stream))

    @contextlib.contextmanager
    def device(self, ordinal):
        before, self.ordinal = self.ordinal, ordinal
        yield
        self.ordinal = before

    def library(self, name):
        gpu = self

        class Array:
            def __init__(self, host, ordinal):
                self.host, self.device, self.shape, self.dtype = host, ordinal, host.shape, host.dtype

            def __dlpack_device__(self):
                return 2, self.device

            def __dlpack__(self, *, stream):
                assert self.device == gpu.ordinal
                gpu.offered.add(stream)
                capsule = self.host.__dlpack__()
                (ctypes.c_int32 * 2).from_address(pointer_of(capsule, b"dltensor") + 8)[:] = self.__dlpack_device__()
                return capsule

            def __getitem__(self, index):
                return Array(self.host[index], self.device)

            def __setitem__(self, index, other):
                self.host[index] = other.get()

            def __truediv__(self, number):
                return asarray(self.get() / self.dtype.type(number))

            def get(self):
                gpu.wait()
                return self.host.copy()

        def empty(shape, dtype, device=None):
            address, size = ctypes.c_uint64(), math.prod(shape) * np.dtype(dtype).itemsize
            gpu.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(max(size, 1)))
            host = np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(address.value))
            return Array(host, gpu.ordinal if name == "cupy" else device or 0)

        def asarray(values, dtype=None):
            values = values.get() if isinstance(values, Array) else np.asarray(values)
            array = empty(values.shape, dtype or values.dtype, gpu.ordinal)
            array.host[...] = values
            return array

        def current():
            return SimpleNamespace(cuda_stream=gpu.stream, ptr=gpu.stream)

        types = {dtype: np.dtype(dtype) for dtype in "uint8 int32 int64 float32 float64".split()}
        own = {"Tensor": Array, "cuda": SimpleNamespace(device=gpu.device, current_stream=current)}
        if name == "cupy":
            own = {"ndarray": Array, "cuda": SimpleNamespace(Device=gpu.device, get_current_stream=current)}
        return SimpleNamespace(empty=empty, asarray=asarray, **types, **own)
