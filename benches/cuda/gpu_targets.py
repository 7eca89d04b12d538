"""The benchmark's problems, and how their times are judged."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from gpu_peers import Problem

OURS = "autotune"
FMA_PEAK = "at the FMA peak"
MI = 1 << 20
PROBLEMS = {
    "narrow": Problem("gauss3d", (512, 512, 512), 1),
    "W1": Problem("gauss3d", (457, 432, 432), 3.75),
    "conv3d": Problem("conv3d", (256, 256, 256), 7),
    "sum": Problem("sum", (256 * MI,)),
    "sum-16Mi": Problem("sum", (16 * MI,)),
    "sum-1Mi": Problem("sum", (MI,)),
    "copy": Problem("copy", (256 * MI,)),
}
SMALL_PROBLEMS = {
    "W1": Problem("gauss3d", (16, 17, 20), 3.75),
    "conv3d": Problem("conv3d", (8, 9, 12), 3),
    "sum": Problem("sum", (1 << 14,)),
    "copy": Problem("copy", (1 << 14,)),
}
VERDICTS = {True: "met", False: "**missed**", None: "**not measured**"}


def judged(median: dict[tuple[str, str], float]) -> list[tuple[str, str, bool | None]]:
    """Each target, its figure and whether it is met, from the milliseconds of each problem and library."""

    def copy_ms(name: str) -> float:
        fastest = min(ms for (problem, _), ms in median.items() if problem == "copy")
        return fastest * math.prod(PROBLEMS[name].shape) / PROBLEMS["copy"].shape[0]

    def over_ours(name: str, other: str) -> Callable[[], float]:
        return lambda: median[name, other] / median[name, OURS]

    at_most, at_least, above = operator.le, operator.ge, operator.gt
    targets: list[tuple[str, Callable[[], float], Callable[[float, float], bool], float]] = [
        ("512³ at sigma 1, over a copy: at most", lambda: median["narrow", OURS] / copy_ms("narrow"), at_most, 1.3),
        ("W1, over a copy: at most", lambda: median["W1", OURS] / copy_ms("W1"), at_most, 2.2),
        ("W1, CuPy's time over ours: at least", over_ours("W1", "CuPy"), at_least, 5),
        ("conv3d, of the FMA peak: at least", over_ours("conv3d", FMA_PEAK), at_least, 0.6),
        ("conv3d, CuPy's time over ours: above", over_ours("conv3d", "CuPy"), above, 1),
        ("conv3d, PyTorch's time over ours: above", over_ours("conv3d", "PyTorch"), above, 1),
        # A copy moves each byte twice.
        ("sum, of the copy bandwidth: at least", lambda: copy_ms("sum") / 2 / median["sum", OURS], at_least, 0.92),
    ]
    for name in ("sum-1Mi", "sum-16Mi", "sum"):
        targets.append((f"{name}, PyTorch's time over ours: at least", over_ours(name, "PyTorch"), at_least, 1))
    rows: list[tuple[str, str, bool | None]] = []
    for words, measure, holds, limit in targets:
        try:
            rows.append((f"{words} {limit}", f"{measure():.3f}", holds(measure(), limit)))
        except (KeyError, ValueError):
            rows.append((f"{words} {limit}", "", None))
    return rows
