"""Checks the Python package on a library's arrays, on a stream that is not the default: gpu_arrays.py cupy|torch."""

import importlib
import sys
import time
from typing import Any

import autotune
import numpy as np

WEIGHTS = np.arange(27.0).reshape(3, 3, 3) / 351


def results(volume: Any) -> list[Any]:
    smoothed = autotune.gaussian_filter(volume * 2, 2)
    return [smoothed, autotune.convolve(smoothed, WEIGHTS), autotune.mean(smoothed), autotune.max(smoothed)]


def main(name: str) -> None:
    library: Any = importlib.import_module(name)
    host = np.random.default_rng(0).random((100, 120, 140), np.float32)
    stream = library.cuda.Stream(non_blocking=True) if name == "cupy" else library.cuda.Stream()
    with stream if name == "cupy" else library.cuda.stream(stream):
        volume = library.asarray(host) if name == "cupy" else library.asarray(host, device="cuda")
        results(volume)
        stream.synchronize()
        # This work is long enough to be still under way after the calls, unless they wait for it.
        busy = library.broadcast_to(volume, (400, *host.shape)) * 1
        for _ in range(50):
            busy *= 1
        began = time.perf_counter()
        actual = results(volume)
        seconds, has_waited = time.perf_counter() - began, stream.done if name == "cupy" else stream.query()
        stream.synchronize()
    for own, expected in zip(actual, results(host)):
        assert type(own) is type(volume), type(own)
        np.testing.assert_allclose(own.get() if name == "cupy" else own.cpu(), expected, atol=2e-5)
    assert not has_waited, "the calls waited for the stream"
    print(
        f"With {name}, four calls agree with the CPU's and do not wait. The host took {1e6 * seconds:.0f} µs for them."
    )


if __name__ == "__main__":
    main(sys.argv[1])
