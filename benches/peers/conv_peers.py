"""How other libraries convolve a volume at their best, with zeros beyond its edges.

Each peer does its set-up and returns the call to be timed, which returns the result.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np

from peers import THREADS, Array, Run, aligned, fastest


def scipy_direct(src: Array, weights: Array) -> Run:
    from scipy import ndimage

    return lambda: ndimage.convolve(src, weights, mode="constant")


def scipy_fft(src: Array, weights: Array) -> Run:
    from scipy import fft, signal

    def run() -> Array:
        with fft.set_workers(THREADS):
            return signal.fftconvolve(src, weights, mode="same")

    return run


def pytorch(src: Array, weights: Array) -> Run:
    """The faster of one channel, and of slabs as the channels of a depthwise convolution, which oneDNN vectorises."""
    import torch

    torch.set_num_threads(THREADS)
    volume, kernel, radius = torch.from_numpy(src), torch.from_numpy(np.flip(weights).copy()), len(weights) // 2
    slabs, depth = 16, len(src) // 16

    def plain() -> Array:
        return torch.nn.functional.conv3d(volume[None, None], kernel[None, None], padding=radius)[0, 0].numpy()

    def depthwise() -> Array:
        padded = torch.nn.functional.pad(volume, (0, 0, 0, 0, radius, radius))
        stacked = padded.unfold(0, depth + 2 * radius, depth).permute(0, 3, 1, 2)[None]
        kernels = kernel.expand(slabs, 1, *kernel.shape)
        result = torch.nn.functional.conv3d(stacked, kernels, padding=(0, radius, radius), groups=slabs)
        return result.reshape(src.shape).numpy()

    return fastest([plain, depthwise])


def halide(src: Array, weights: Array) -> Run:
    """The fastest of several register tiles and strips, with the shape compiled in."""
    import halide as hl

    lanes = hl.get_host_target().natural_vector_size(hl.Float(32))
    tiles = [(6, 2), (4, 2), (8, 1), (12, 1)] if lanes == 8 else [(6, 3), (10, 1), (12, 1)]
    out = aligned(src.shape)
    return fastest(
        [compiled(src, weights, out, lanes, *tile, strip) for tile, strip in itertools.product(tiles, (24, 120))]
    )


def compiled(src: Array, weights: Array, out: Array, lanes: int, rows: int, vectors: int, strip: int) -> Run:
    """Strips of rows slide through the planes, over a ring of padded copies. The taps along y share their loads."""
    import halide as hl

    (depth, height, width), taps = src.shape, len(weights)
    x, y, z, xo, xi, yo, yb, yi = (hl.Var(name) for name in "x y z xo xi yo yb yi".split())
    image, kernel, radius = hl.ImageParam(hl.Float(32), 3), hl.Buffer(np.flip(weights).copy()), taps // 2
    padded, total, result, tap = hl.Func(), hl.Func(), hl.Func(), hl.RDom([(0, taps)] * 3)
    padded[x, y, z] = hl.BoundaryConditions.constant_exterior(image, hl.f32(0))[x - radius, y - radius, z - radius]
    total[x, y, z] = hl.f32(0)
    total[x, y, z] += kernel[tap.x, tap.y, tap.z] * padded[x + tap.x, y + tap.y, z + tap.z]
    result[x, y, z] = total[x, y, z]

    result.split(y, yo, yb, strip).split(yb, yb, yi, rows).split(x, xo, xi, lanes * vectors)
    result.reorder(xi, yi, xo, yb, z, yo).vectorize(xi, lanes).unroll(xi).unroll(yi).parallel(yo)
    total.compute_at(result, xo).vectorize(x, lanes).unroll(x).unroll(y)
    total.update().reorder(x, y, z, tap.y, tap.x, tap.z).vectorize(x, lanes).unroll(x).unroll(y).unroll(tap.y)
    padded.store_at(result, yo).compute_at(result, z).fold_storage(z, 1 << taps.bit_length())
    padded.align_storage(x, lanes).vectorize(x, lanes)

    for buffer in (image, result.output_buffer()):
        buffer.set_host_alignment(64)
        for number, (extent, stride) in enumerate(((width, 1), (height, width), (depth, width * height))):
            buffer.dim(number).set_bounds(0, extent).set_stride(stride)
    target = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
    call = result.compile_to_callable([image], target.with_feature(hl.TargetFeature.NoBoundsQuery))

    def run() -> Array:
        call(src, out)
        return out

    return run


# Each peer, and the longest side of the weights that it is given. Beyond that, one call takes many seconds.
PEERS: dict[str, tuple[Callable[[Array, Array], Run], int]] = {
    "SciPy, direct": (scipy_direct, 5),
    "SciPy, FFT": (scipy_fft, 31),
    "PyTorch": (pytorch, 7),
    "Halide": (halide, 15),
}
