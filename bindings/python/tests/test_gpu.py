"""Arrays on a GPU, with stand-ins for the driver and for the two libraries. Run this through .ci/cuda."""

import os
import sys

import autotune
import numpy as np
import pytest
from scipy import ndimage
from stand_ins import Gpu

pytestmark = pytest.mark.skipif("STAND_IN" not in os.environ, reason="it needs the stand-in for the driver")

VOLUME = np.random.default_rng(0).random((5, 6, 12), np.float32)
WEIGHTS = np.arange(12.0).reshape(2, 3, 2) - 4


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setenv("STAND_IN_GPUS", "2")
    return Gpu()


@pytest.fixture(params=["cupy", "torch"])
def library(request, gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, request.param, gpu.library(request.param))
    return sys.modules[request.param]


@pytest.mark.parametrize("stream, offered", [(0, 1), (4096, 4096)])
def test_work_is_queued_on_the_current_stream_and_nothing_waits_for_it(gpu, library, stream, offered):
    volume, gpu.stream = library.asarray(VOLUME), stream
    smoothed = autotune.gaussian_filter(volume, 1.5, mode="mirror")
    convolved = autotune.convolve(smoothed, WEIGHTS, origin=(0, 1, -1))
    total = autotune.sum(convolved)
    assert type(total) is type(volume) and gpu.offered == {offered}
    gpu.stream = 8192
    assert all(np.isnan(array.get()).all() for array in (smoothed, convolved, total))
    gpu.stream = stream
    expected = ndimage.convolve(ndimage.gaussian_filter(VOLUME, 1.5, mode="mirror"), WEIGHTS, origin=(0, 1, -1))
    np.testing.assert_allclose(convolved.get(), expected, atol=1e-4)
    np.testing.assert_allclose(total.get(), expected.sum(), rtol=1e-5)


def test_an_output_may_be_given_and_may_be_the_input(library):
    volume, other = library.asarray(VOLUME), library.asarray(VOLUME * 0)
    assert autotune.correlate(volume, WEIGHTS, other) is other
    assert autotune.gaussian_filter(volume, 1.5, output=volume, mode="mirror") is volume
    np.testing.assert_allclose(other.get(), ndimage.correlate(VOLUME, WEIGHTS), atol=1e-4)
    np.testing.assert_allclose(volume.get(), ndimage.gaussian_filter(VOLUME, 1.5, mode="mirror"), atol=2e-6)


def test_reductions_have_numpys_values_and_types_on_the_arrays_own_gpu(gpu, library):
    with gpu.device(1):
        reals, wholes = library.asarray(np.arange(-3.0, 900)), library.asarray(np.full(900, 2**30, np.int32))
    for name, array in [("mean", reals), ("min", reals), ("sum", wholes), ("max", wholes), ("dot", wholes)]:
        count = 2 if name == "dot" else 1
        actual, expected = getattr(autotune, name)(*[array] * count), getattr(np, name)(*[array.host] * count)
        assert (actual.get(), actual.dtype, actual.shape) == (expected, expected.dtype, ())
        assert name == "mean" or actual.device == 1
    assert autotune.sum(reals[:0]).get() == 0


def test_what_a_gpu_lacks_is_named(gpu, library):
    volume, line = library.asarray(VOLUME), library.asarray(VOLUME.ravel())
    with gpu.device(1):
        elsewhere = library.asarray(VOLUME.ravel())
    for call, words in [
        (lambda: autotune.gaussian_filter(library.asarray(VOLUME, float), 1), "only float32, not float64"),
        (lambda: autotune.gaussian_filter(volume, 1, output=np.uint8), "only float32, not uint8"),
        (lambda: autotune.gaussian_filter(volume[:, ::2], 1), "contiguous in C order"),
        (lambda: autotune.gaussian_filter(volume[None], 1), "up to three axes"),
        (lambda: autotune.gaussian_filter(volume, 1, output=VOLUME), "must be there too"),
        (lambda: autotune.gaussian_filter(volume, 1, nan_policy="omit"), "leave NaN out"),
        (lambda: autotune.convolve(volume, WEIGHTS, method="fft"), "only the direct method"),
        (lambda: autotune.convolve(volume, WEIGHTS * 1j), "real weights"),
        (lambda: autotune.convolve(volume, np.ones((26, 1, 1))), "at most 25x25x25"),
        (lambda: autotune.sum(volume, axis=0), "only whole arrays"),
        (lambda: autotune.nansum(volume), "and not nansum"),
        (lambda: autotune.max(library.asarray(VOLUME, np.uint8)), "not uint8"),
        (lambda: autotune.dot(line, elsewhere), "the same GPU"),
        (lambda: autotune.dot(line, line[1:]), "one length"),
        (lambda: autotune.laplace(volume), "does not take an array on a GPU"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            call()
