"""CuPy and PyTorch on the benchmark's problems, timed by events on the GPU."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

CALLS = 5
SAMPLES = 3

Call = Callable[[], Any]


@dataclass(frozen=True)
class Problem:
    kind: str
    """gauss3d, conv3d, sum or copy."""
    shape: tuple[int, ...]
    size: float = 0
    """The sigma, or the side of the weights."""

    def words(self) -> str:
        """The problem as autotune's commands take it."""
        shape, taps = ("x".join(map(str, sides)) for sides in (self.shape, [self.size] * 3))
        return {
            "gauss3d": f"gauss3d --device cuda --shape {shape} --sigma {self.size}",
            "conv3d": f"conv3d --device cuda --shape {shape} --taps {taps} --mode constant",
            "sum": f"reduce --device cuda --op sum --len {shape}",
        }[self.kind]


@dataclass(frozen=True)
class Peer:
    event: Callable[[], Any]
    elapsed_ms: Callable[[Any, Any], float]
    prepare: Callable[[Problem], Call]
    """Puts a problem's data on the GPU."""
    smooth: Callable[[Any, float], Any]
    """The filter from one NumPy array to another, to check that it computes what ours does."""

    def time_ms(self, problem: Problem) -> float:
        """An untimed call leads each batch, so that the host queues the batch while the GPU is busy."""
        call, samples = self.prepare(problem), []
        for _ in range(SAMPLES):
            start, end = self.event(), self.event()
            call()
            start.record()
            for _ in range(CALLS):
                call()
            end.record()
            end.synchronize()
            samples.append(self.elapsed_ms(start, end) / CALLS)
        return statistics.median(samples)


def with_cupy() -> Peer:
    import cupy
    from cupyx.scipy import ndimage

    def varied(shape: tuple[int, ...]) -> Any:
        # CuPy's own random numbers need cuRAND, which may not be installed.
        values = cupy.empty(shape, cupy.float32)
        return 1.5 + cupy.sin(cupy.arange(values.size, dtype=cupy.float32), out=values.ravel()).reshape(shape)

    def prepare(problem: Problem) -> Call:
        values, weights = varied(problem.shape), varied((int(problem.size),) * 3)
        output = cupy.empty_like(values)
        calls: dict[str, Call] = {
            "gauss3d": lambda: ndimage.gaussian_filter(values, problem.size, output=output),
            "conv3d": lambda: ndimage.convolve(values, weights, output, mode="constant"),
            "sum": values.sum,
            "copy": lambda: cupy.copyto(output, values),
        }
        return calls[problem.kind]

    def smooth(host: Any, sigma: float) -> Any:
        return ndimage.gaussian_filter(cupy.asarray(host), sigma).get()

    return Peer(cupy.cuda.Event, cupy.cuda.get_elapsed_time, prepare, smooth)


def with_pytorch() -> Peer:
    import torch
    from torch.nn.functional import conv3d

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False

    def smoother(sigma: float) -> Callable[[Any], Any]:
        """PyTorch has no such filter, so this is three convolutions, padded as SciPy's `reflect` is."""
        radius = int(4 * sigma + 0.5)
        weights = torch.exp(-0.5 * (torch.arange(-radius, radius + 1, device="cuda") / sigma) ** 2)
        weights /= weights.sum()

        def smooth(data: Any) -> Any:
            for axis in range(3):
                ends = (data.narrow(axis, start, radius).flip(axis) for start in (0, data.shape[axis] - radius))
                kernel = weights.view(1, 1, *(-1 if other == axis else 1 for other in range(3)))
                data = conv3d(torch.cat([next(ends), data, next(ends)], axis)[None, None], kernel)[0, 0]
            return data

        return smooth

    def prepare(problem: Problem) -> Call:
        values, side = torch.rand(problem.shape, device="cuda"), int(problem.size)
        output, weights = torch.empty_like(values), torch.rand((1, 1, side, side, side), device="cuda")
        smooth = smoother(problem.size or 1)
        calls: dict[str, Call] = {
            "gauss3d": lambda: smooth(values),
            "conv3d": lambda: conv3d(values[None, None], weights, padding=side // 2),
            "sum": values.sum,
            "copy": lambda: output.copy_(values),
        }
        return calls[problem.kind]

    return Peer(
        lambda: torch.cuda.Event(enable_timing=True),
        lambda start, end: start.elapsed_time(end),
        prepare,
        lambda host, sigma: smoother(sigma)(torch.from_numpy(host).cuda()).cpu().numpy(),
    )


PEERS = {"CuPy": with_cupy, "PyTorch": with_pytorch}
