"""Times the installed package's filters beside SciPy's, and its reductions along an axis beside NumPy's.

    python benches/python_family.py VOLUME.npy

Every call allocates its result. Each figure is the median of alternating pairs, with its quartiles.
"""

import statistics
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import autotune
import numpy as np
from scipy import ndimage

PAIRS = 11
WEIGHTS = np.array([1, 2, 4, 7, 3]) / 17
FILTERS: list[tuple[str, tuple[Any, ...], bool]] = [
    ("gaussian_filter1d", (2,), True),
    ("correlate1d", (WEIGHTS,), True),
    ("convolve1d", (WEIGHTS,), True),
    ("uniform_filter", (3,), False),
    ("uniform_filter", (8,), False),
    ("gaussian_laplace", (2,), False),
    ("gaussian_gradient_magnitude", (2,), False),
    ("laplace", (), False),
    ("sobel", (), True),
    ("prewitt", (), True),
]
REDUCTIONS = ["sum", "mean", "min", "max", "nansum", "nanmax"]
AXES = [((4096, 4096), 0), ((4096, 4096), 1), ((256,) * 3, 0), ((256,) * 3, 1), ((256,) * 3, 2)]
SHORT_AXES = [((2, 4_000_000), 0), ((2_000_000, 3), 1), ((400_000, 20), 1), ((100_000, 4, 20), 1), ((500_000, 3, 4), 1)]


def ratio(slower: Callable[[], object], faster: Callable[[], object]) -> str:
    slower(), faster()
    low, middle, high = statistics.quantiles(
        timeit.timeit(slower, number=1) / timeit.timeit(faster, number=1) for _ in range(PAIRS)
    )
    return f"{middle:.1f} ({low:.1f}-{high:.1f})"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: object) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def main() -> None:
    volume = np.load(sys.argv[1])
    header("SciPy's time over ours", "All axes, or axis 0", "Axis 1", "Axis 2")
    for name, arguments, has_axis in FILTERS:
        pair = [partial(getattr(module, name), volume, *arguments) for module in (ndimage, autotune)]
        options = [{"axis": axis} for axis in range(3)] if has_axis else [{}]
        ratios = [ratio(*(partial(call, **each) for call in pair)) for each in options]
        row(f"`{name}`" + "".join(f", {each}" for each in arguments if isinstance(each, int)), *[*ratios, "", ""][:3])

    header("Time over the plain filter's", "Sigma 1", "Sigma 2", "Sigma 4")
    plain, is_missing = volume.astype(np.float32), np.random.default_rng(0).random(volume.shape) < 0.01
    cases: dict[str, Callable[[float], object]] = {
        '`nan_policy="omit"`': partial(
            autotune.gaussian_filter, np.where(is_missing, np.nan, plain), nan_policy="omit"
        ),
        "A masked array": partial(autotune.gaussian_filter, np.ma.array(plain, mask=is_missing)),
    }
    for name, call in cases.items():
        row(name, *(ratio(partial(call, each), partial(autotune.gaussian_filter, plain, each)) for each in (1, 2, 4)))

    header("NumPy's time over ours", "Axis", *(f"`{name}`" for name in REDUCTIONS), "Limit for `sum`")
    for shape, axis in AXES + SHORT_AXES:
        values = np.random.default_rng(0).standard_normal(shape, np.float32)
        pairs = ([partial(getattr(module, name), values, axis) for module in (np, autotune)] for name in REDUCTIONS)
        # Our sum of the whole array does little but read it, so it shows what the memory allows.
        limit = ratio(partial(np.sum, values, axis), partial(autotune.sum, values))
        row("x".join(map(str, shape)), axis, *(ratio(*pair) for pair in pairs), limit)


if __name__ == "__main__":
    main()
