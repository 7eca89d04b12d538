"""Work that PyTorch or CuPy queues on a device, with mocks of both."""

import contextlib
import sys
import time
from types import SimpleNamespace

import autotune
import numpy as np
import pytest
from autotune import _devices
from autotune._answers import Tolerance
from autotune._subject import Subject


class Device:
    """It does its work only when it is waited for, and is initialised by its first launch."""

    def __init__(self):
        self.queue, self.is_initialised = [], False

    def launch(self, work):
        self.queue.append(work)
        self.is_initialised = True

    def synchronize(self):
        assert self.is_initialised
        while self.queue:
            self.queue.pop(0)()

    def context(self):
        if not self.is_initialised:
            raise RuntimeError("CUDA_ERROR_NOT_INITIALIZED")
        return 1


@pytest.fixture(params=["torch", "cupy"])
def device(request, monkeypatch):
    device = Device()
    cuda = {
        "torch": SimpleNamespace(is_initialized=lambda: device.is_initialised, synchronize=device.synchronize),
        "cupy": SimpleNamespace(
            driver=SimpleNamespace(ctxGetCurrent=device.context),
            runtime=SimpleNamespace(deviceSynchronize=device.synchronize),
        ),
    }
    monkeypatch.setitem(sys.modules, request.param, SimpleNamespace(cuda=cuda[request.param]))
    return device


@pytest.mark.parametrize("check", [True, False])
def test_a_call_is_timed_and_judged_once_its_work_is_done(sandbox, few_rounds, device, check):
    output = np.zeros(3)

    def setup(config):
        def call():
            # The variant with less work on the device takes longer to launch.
            time.sleep(0.001 * (config["seconds"] == 0))
            device.launch(lambda: time.sleep(config["seconds"]) or output.fill(1))
            return output

        return call

    tuned = autotune.tune(setup, {"seconds": [0.02, 0.0]}, "1m", check=check)
    assert (tuned.config, tuned.verified, device.queue) == ({"seconds": 0.0}, check, [])


def test_a_device_that_is_not_in_use_is_left_alone(device):
    assert _devices.waiter() is None


def test_neither_library_is_imported(sandbox):
    for name in ["torch", "cupy"]:
        (sandbox.folder / f"{name}.py").write_text("raise SystemExit(3)")
    code = "import autotune; print(autotune.tune(lambda _: lambda: sum(range(999)), {'a': [1]}).verdict)"
    assert sandbox.python(code) == "tie\n"


def test_of_several_devices_those_that_hold_memory_are_waited_for(monkeypatch):
    waited = []
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        device_count=lambda: 4,
        memory_reserved=lambda index: index % 2,
        synchronize=waited.append,
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    _devices.wait()
    assert waited == [1, 3]


class OnDevice(np.ndarray):
    """It has what is used of a CuPy array."""

    device = contextlib.nullcontext()

    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)

    def get(self):
        return np.array(self)


def test_a_cupy_array_is_compared_and_poisoned(monkeypatch):
    cuda = SimpleNamespace(driver=SimpleNamespace(ctxGetCurrent=lambda: 0))
    cupy = SimpleNamespace(cuda=cuda, ndarray=OnDevice, copyto=np.copyto, where=np.where, asarray=np.asarray)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    output = np.zeros(8).view(OnDevice)
    subject = Subject(lambda config: lambda: output[: config["n"]].fill(1) or output, {"n": 8}, Tolerance(None, None))
    right, half = subject.build({"n": 8}), subject.build({"n": 4})
    assert subject.fault(right, right.result()) is None and not subject.escaped_poison
    assert "was overwritten, the result[4] is nan" in subject.fault(half, half.result())
