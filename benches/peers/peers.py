"""The Gaussian workloads, and how other libraries run them at their best.

Each peer does its set-up and returns the call to be timed. Halide is in `halide_peer.py`.
"""

from __future__ import annotations

import functools
import math
import os
import statistics
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

THREADS = int(os.environ["AUTOTUNE_CPUS"])
RACE_SECONDS = 5

Array = NDArray[Any]
Run = Callable[[], Any]


@dataclass(frozen=True)
class Blur:
    shape: tuple[int, int, int]  # z, y, x
    sigma: tuple[float, float, float]

    @property
    def radii(self) -> list[int]:
        return [int(4 * s + 0.5) for s in self.sigma]

    @property
    def kernels(self) -> list[Array]:
        taps = [np.exp(-0.5 * (np.arange(-r, r + 1) / s) ** 2) for r, s in zip(self.radii, self.sigma)]
        return [(k / k.sum()).astype(np.float32) for k in taps]


BLURS = {
    "W1": Blur((457, 432, 432), (3.75, 3.75, 3.75)),
    "W2": Blur((256, 256, 256), (1.0, 1.0, 1.0)),
    "W3": Blur((256, 256, 256), (2.0, 2.0, 2.0)),
    "W4": Blur((64, 64, 64), (1.5, 1.5, 1.5)),
    "W5": Blur((64, 1024, 1024), (1.0, 3.0, 3.0)),
}


def aligned(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def uniform(shape: tuple[int, ...], seed: int) -> Array:
    return np.random.default_rng(seed).random(dtype=np.float32, out=aligned(shape))


def fastest(runs: list[Run]) -> Run:
    """Whichever of a peer's ways to do the work is fastest on this machine."""
    times: dict[Run, list[float]] = {run: [] for run in runs}
    end = time.perf_counter() + RACE_SECONDS
    while time.perf_counter() < end:
        for run, own in times.items():
            own.append(timeit.timeit(run, number=1))
    return min(times, key=lambda run: statistics.median(times[run]))


def blur_scipy(w: Blur, src: Array, out: Array) -> Run:
    from scipy import ndimage

    return lambda: ndimage.gaussian_filter(src, w.sigma, output=out, mode="reflect")


def blur_opencv(w: Blur, src: Array, out: Array) -> Run:
    from concurrent.futures import ThreadPoolExecutor

    import cv2

    cv2.setNumThreads(1)  # the pool splits the work instead; cv2 drops the GIL
    pool = ThreadPoolExecutor(THREADS)
    (kz, ky, kx), one, depth = w.kernels, np.ones(1, np.float32), w.shape[0]
    mid = aligned(w.shape)
    flat_mid, flat_out = mid.reshape(depth, -1), out.reshape(depth, -1)
    band = 2048  # columns per z call, so that OpenCV's row buffer stays in cache

    def slices(part: int) -> None:
        for z in range(part, depth, THREADS):
            cv2.sepFilter2D(src[z], -1, kx, ky, dst=mid[z], borderType=cv2.BORDER_REFLECT)

    def columns(part: int) -> None:
        for c in range(part * band, flat_mid.shape[1], THREADS * band):
            cols = np.s_[:, c : c + band]
            cv2.sepFilter2D(flat_mid[cols], -1, one, kz, dst=flat_out[cols], borderType=cv2.BORDER_REFLECT)

    def run() -> None:
        list(pool.map(slices, range(THREADS)))
        list(pool.map(columns, range(THREADS)))

    return run


def blur_numba(w: Blur, src: Array, out: Array) -> Run:
    import numba

    # Tuples and radii are compile-time constants, so the tap loops unroll.
    kz, ky, kx = (tuple(k) for k in w.kernels)
    (rz, ry, rx), (depth, height, width) = w.radii, w.shape
    strip, slots = 32, 2 * rz + 1
    jit = functools.partial(numba.njit, fastmath=True, error_model="numpy")

    @jit(inline="always")
    def mirror(i: int, n: int) -> int:
        return min(max(i, -1 - i), 2 * n - 1 - i)

    @jit(parallel=True)
    def kernel(src: Array, out: Array) -> None:
        for part in numba.prange((height + strip - 1) // strip):
            rows = min(strip, height - part * strip)
            ring = np.empty((strip, slots, width + 16), np.float32)  # y- and x-filtered planes
            line = np.empty(width + 2 * rx, np.float32)
            for z in range(-rz, depth + rz):
                plane = src[mirror(z, depth)]
                for row in range(rows):
                    y = part * strip + row
                    inner, a = line[rx:], plane[y]
                    for x in range(width):
                        inner[x] = ky[ry] * a[x]
                    for t in range(1, ry + 1):
                        a, b, k = plane[mirror(y - t, height)], plane[mirror(y + t, height)], ky[ry + t]
                        for x in range(width):
                            inner[x] += k * (a[x] + b[x])
                    for t in range(rx):
                        line[rx - 1 - t] = inner[t]
                        inner[width + t] = inner[width - 1 - t]
                    dst = ring[row, (z + rz) % slots]
                    for x in range(width):
                        total = kx[rx] * line[x + rx]
                        for t in range(rx):
                            total += kx[t] * (line[x + t] + line[x + 2 * rx - t])
                        dst[x] = total
                    if z < rz:
                        continue
                    dst, a = out[z - rz, y], ring[row, z % slots]
                    for x in range(width):
                        dst[x] = kz[rz] * a[x]
                    for t in range(1, rz + 1):
                        a, b, k = ring[row, (z - t) % slots], ring[row, (z + t) % slots], kz[rz + t]
                        for x in range(width):
                            dst[x] += k * (a[x] + b[x])

    return lambda: kernel(src, out)
