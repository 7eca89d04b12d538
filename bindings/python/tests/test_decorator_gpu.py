"""`@tuned` on a mock of CuPy, whose arrays are NumPy's and whose GPU has a clock of its own."""

import contextlib
import sys
import time
from types import SimpleNamespace

import autotune
import numpy as np
import pytest
from autotune._decorator import gpu

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("sandbox", "few_rounds")]


class Pointer(SimpleNamespace):
    def __add__(self, offset):
        return Pointer(ptr=self.ptr + offset, owner=self.owner)


@pytest.fixture
def cupy(monkeypatch):
    state = SimpleNamespace(ms=0.0, is_capturing=False, is_flushed=False)

    class ndarray(np.ndarray):
        device = type("Device", (contextlib.nullcontext,), {"id": 0})()
        data = property(lambda self: Pointer(ptr=self.ctypes.data, owner=self))

        def __new__(cls, shape, dtype, memptr, strides=None):
            interface = {
                "shape": shape,
                "typestr": np.dtype(dtype).str,
                "strides": strides,
                "data": (memptr.ptr, False),
            }
            return np.asarray(SimpleNamespace(__array_interface__=interface, owner=memptr.owner)).view(cls)

        def get(self):
            return np.array(self)

        def fill(self, value):
            state.is_flushed = self.nbytes == gpu.FLUSH_BYTES

    class Event:
        def record(self):
            self.ms, self.was_flushed = state.ms, state.is_flushed

        def synchronize(self):
            pass

    def elapsed(start, end):
        assert start.was_flushed
        return end.ms - start.ms

    cuda = SimpleNamespace(
        Device=contextlib.nullcontext,
        Event=Event,
        Stream=None,
        get_elapsed_time=elapsed,
        get_current_stream=lambda: SimpleNamespace(ptr=1, is_capturing=lambda: state.is_capturing),
        driver=SimpleNamespace(ctxGetCurrent=lambda: 1),
        runtime=SimpleNamespace(deviceSynchronize=lambda: None, getDeviceProperties=lambda _: {"name": b"Mock"}),
    )
    makers = {name: lambda *given, name=name: getattr(np, name)(*given).view(ndarray) for name in ("full", "asarray")}
    mock = SimpleNamespace(cuda=cuda, ndarray=ndarray, state=state, **makers)
    monkeypatch.setitem(sys.modules, "cupy", mock)
    monkeypatch.setattr(gpu, "FLUSH_BYTES", 12345)
    return mock


def test_the_gpus_clock_decides_and_a_capture_does_not_tune(cupy):
    @autotune.tuned({"ms": [8, 2]})
    def shift(x, *, ms):
        # The variant that is faster on the GPU takes longer to launch.
        time.sleep(0.002 * (ms == 2))
        cupy.state.ms += ms
        cupy.state.is_flushed = False
        x += 1

    x = cupy.asarray(np.zeros(20))[::2]
    cupy.state.is_capturing = True
    shift(x)
    assert (cupy.state.ms, shift.report()) == (8, None)
    cupy.state.is_capturing = False
    shift(x)
    assert set(x.get()) == {2} and "4.00 times as fast" in shift.report() and "on Mock" in shift.report()
    assert (shift.config_for(x), shift.config_for(np.zeros(20)[::2])) == ({"ms": 2}, {"ms": 8})
