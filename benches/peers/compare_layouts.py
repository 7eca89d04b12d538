"""Time the Python package, untuned, on colour images, short axes, batches, views and narrow types, beside its peers."""

from __future__ import annotations

import argparse
import math
import os
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import autotune
import cv2
import numpy as np
from scipy import ndimage

from compare import SAMPLE_SECONDS, sample_ms
from figures import Ratio, print_table
from peers import BLURS, THREADS, Array, Run

# The shape, the type, the sigmas, the peer and the goal.
FILTERS: list[tuple[tuple[int, ...], str, tuple[float, ...], str, float | None]] = [
    ((1080, 1920, 3), "uint8", (1, 1, 0), "OpenCV", 1.0),
    ((1080, 1920, 4), "uint8", (3, 3, 0), "OpenCV", 1.5),
    ((1080, 1920, 3), "float32", (2, 2, 0), "OpenCV", 1.7),
    ((1_000_000, 3), "float32", (2, 0), "SciPy", 8),
    ((64, 128, 128, 3), "float32", (2, 2, 2, 0), "SciPy", 25),
    ((64, 64, 40, 20), "float32", (0, 0, 0, 2), "SciPy", 10),
    ((1000, 16, 16, 16), "float32", (0, 1, 1, 1), "SciPy", None),
    ((64, 64, 40, 100), "int16", (1, 1, 1, 1), "SciPy", None),
]
# The operation, the type, the step through 16 Mi values, and the goal.
REDUCTIONS = [
    ("sum", "uint16", 1, 4),
    ("sum", "float32", 2, 1.0),
    ("sum", "uint8", 1, None),
    ("sum", "float16", 1, None),
    ("max", "uint8", 1, None),
]
RARE_CALLS, PAUSE_SECONDS = 60, 1e-3


def random_array(shape: tuple[int, ...], dtype: str) -> Array:
    scale = 1e-3 if dtype == "float16" else 255
    return (np.random.default_rng(0).random(shape, np.float32) * scale).astype(dtype)


def ratio(theirs: Run, ours: Run, rounds: int) -> Ratio:
    calls = {run: math.ceil(SAMPLE_SECONDS * 1e3 / min(sample_ms(run, 1), sample_ms(run, 1))) for run in (theirs, ours)}
    pairs = ({run: sample_ms(run, calls[run]) for run in random.sample([theirs, ours], 2)} for _ in range(rounds))
    return Ratio.of([math.log(times[theirs] / times[ours]) for times in pairs])


def blur(values: Array, sigma: Any) -> Run:
    return partial(autotune.gaussian_filter, values, sigma, output=np.empty(values.shape, values.dtype))


def peer_blur(peer: str, values: Array, sigma: tuple[float, ...]) -> Run:
    out = np.empty_like(values)
    if peer == "SciPy":
        return partial(ndimage.gaussian_filter, values, sigma, output=out)
    taps = 2 * int(4 * sigma[0] + 0.5) + 1
    return partial(cv2.GaussianBlur, values, (taps, taps), sigma[0], dst=out, borderType=cv2.BORDER_REFLECT)


def beside_peers(rounds: int) -> Iterator[list[str]]:
    for shape, dtype, sigma, peer, goal in FILTERS:
        values = random_array(shape, dtype)
        ours, exact = blur(values, sigma), ndimage.gaussian_filter(values, sigma, output=np.float64)
        np.testing.assert_allclose(ours(), exact, rtol=0, atol=1e-3 + (values.dtype.kind != "f") / 2)
        name = f"{'x'.join(map(str, shape))} {dtype}, sigma {','.join(map(str, sigma))}"
        yield [name, peer, str(ratio(peer_blur(peer, values, sigma), ours, rounds)), str(goal or "")]
    for op, dtype, step, goal in REDUCTIONS:
        values = random_array((16 << 20,), dtype)[::step]
        theirs, ours = (partial(getattr(module, op), values) for module in (np, autotune))
        np.testing.assert_allclose(ours(), getattr(np, op)(values.astype(np.float64)), rtol=1e-3)
        name = f"`{op}` of 16 Mi {dtype}" + (f", `[::{step}]`" if step > 1 else "")
        yield [name, "NumPy", str(ratio(theirs, ours, rounds)), str(goal or "")]


def beside_ourselves(rounds: int) -> Iterator[list[str]]:
    for name in ("W2", "W3", "W4", "W5"):
        double, single = (blur(random_array(BLURS[name].shape, dtype), BLURS[name].sigma) for dtype in ("f8", "f4"))
        yield [f"{name} in float64, over float32", str(ratio(double, single, rounds))]
    cropped = random_array((256, 256, 256), "f4")[8:-8, 8:-8, 8:-8]
    yield ["A 240³ crop of 256³, over its copy", str(ratio(blur(cropped, 2), blur(cropped.copy(), 2), rounds))]


def rare_call_seconds(run: Run) -> float:
    def call() -> float:
        time.sleep(PAUSE_SECONDS)
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return statistics.fmean(call() for _ in range(RARE_CALLS))


def all_threads_on_a_small_volume(rounds: int) -> Iterator[list[str]]:
    values = random_array((32, 32, 32), "f4")
    plans = (autotune.GaussianFilter(values.shape, 1, config=config) for config in ({"threads": THREADS}, {}))
    shared, default = (partial(plan, values, np.empty_like(values)) for plan in plans)
    name = f"32³ at sigma 1 with `threads={THREADS}`, over the default"
    yield [f"{name}: back to back", str(ratio(shared, default, rounds))]
    pairs = ({run: rare_call_seconds(run) for run in random.sample([shared, default], 2)} for _ in range(rounds))
    yield [f"{name}: once a millisecond", str(Ratio.of([math.log(each[shared] / each[default]) for each in pairs]))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=20, help="pairs of samples")
    rounds = max(parser.parse_args().rounds, 2)
    cv2.setNumThreads(THREADS)
    with tempfile.TemporaryDirectory() as empty:
        os.environ["AUTOTUNE_CACHE"] = os.environ["AUTOTUNE_SYSTEM_CACHE"] = empty
        print(f"The peer's time over untuned autotune's on {THREADS} threads, with 95% intervals:\n")
        print_table(["Case", "Peer", "Ratio", "Goal"], [*beside_peers(rounds)])
        print_table(["Case", "Ratio of times"], [*beside_ourselves(rounds), *all_threads_on_a_small_volume(rounds)])


if __name__ == "__main__":
    main()
