"""Tune conv3d, then time it and its peers in alternation, and print Markdown tables of the ratios."""

from __future__ import annotations

import argparse
import ctypes
import json
import math
import multiprocessing
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import signal

from compare import Autotune, sample_ms
from conv_peers import PEERS, scipy_fft
from figures import Ratio, print_table
from peers import THREADS, Array, Run, aligned, uniform

SIDE = 240
TAPS = [3, 5, 7, 15, 31]
# The weights sum to 1, and the values are below 1.
MAX_ERROR = 1e-5
# A peer that takes longer than this is timed in only a few rounds.
SLOW_MS, SLOW_ROUNDS = 400, 4


def inputs(taps: int) -> tuple[Array, Array]:
    weights = uniform((taps,) * 3, 1)
    return uniform((SIDE,) * 3, 0), weights / weights.sum()


def command(autotune: Autotune, taps: int, *arguments: str) -> Any:
    problem = ["--shape", f"{SIDE}x{SIDE}x{SIDE}", "--taps", f"{taps}x{taps}x{taps}", "--mode", "constant", "--json"]
    return json.loads(
        subprocess.run([autotune.program, *arguments, *problem], check=True, stdout=subprocess.PIPE).stdout
    )


def ours(autotune: Autotune, tuned: bool, src: Array, weights: Array) -> Run:
    library, out = autotune.library, aligned(src.shape)
    library.convolution.restype = ctypes.c_void_p
    library.convolution.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_bool]
    library.convolve.restype, library.convolve.argtypes = ctypes.c_bool, library.run.argtypes
    plan = library.convolution(SIDE, len(weights), weights.ctypes.data, tuned)
    if not plan:
        sys.exit("the cache has no entry for this workload; give a larger --budget")
    return lambda: out if library.convolve(plan, src.ctypes.data, out.ctypes.data, src.size) else None


def extra_mib(build: Path | None, taps: int) -> float:
    """The peak memory of our plan and call, or without a `build` of SciPy's FFT, beyond the input and one output."""

    def resident(field: str) -> float:
        return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024

    (src, weights), autotune = inputs(taps), build and Autotune(build)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    (ours(autotune, True, src, weights) if autotune else scipy_fft(src, weights))()
    return resident("VmHWM") - before - src.nbytes / 2**20


def compare(autotune: Autotune, taps: int, rounds: int) -> tuple[list[str], list[str]]:
    """Each other contestant's time over ours, and the facts of our own run."""
    src, weights = inputs(taps)
    exact = signal.fftconvolve(src.astype(float), weights.astype(float), mode="same")
    own = ours(autotune, True, src, weights)
    others = {name: peer(src, weights) for name, (peer, longest) in PEERS.items() if taps <= longest}
    others["untuned"] = ours(autotune, False, src, weights)
    errors = {name: float(np.abs(run() - exact).max()) for name, run in {"autotune": own, **others}.items()}
    if not all(error <= MAX_ERROR for error in errors.values()):
        sys.exit(f"a result is wrong: {errors}")

    slow = {name for name, run in others.items() if sample_ms(run, 1) > SLOW_MS}
    own_times: list[float] = []
    logs: dict[str, list[float]] = {name: [] for name in others}
    shuffler = random.Random(0)
    for number in range(rounds):
        for name, run in others.items():
            if name not in slow or number < SLOW_ROUNDS:
                times = {each: sample_ms(each, 1) for each in shuffler.sample([own, run], 2)}
                own_times.append(times[own])
                logs[name].append(math.log(times[run] / times[own]))
    ratios = [str(Ratio.of(logs[name])) if name in logs else "not run" for name in [*PEERS, "untuned"]]

    # `autotune bench` measures the peak of multiply-adds between its own samples.
    benched = command(autotune, taps, "bench", "conv3d")
    share = f"{benched['floor']['arithmetic_ms'] / benched['median_ms']:.0%}" if benched.get("floor") else ""
    facts = [benched["config"]["method"], f"{statistics.median(own_times):.3g}", f"{errors['autotune']:.1e}", share]
    return ratios, facts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--taps", nargs="+", type=int, default=TAPS, help="the odd sides of the cubes of weights")
    parser.add_argument("--budget", default="1m", help="the tuning budget of each workload")
    parser.add_argument("--cache", help="use what is tuned in this folder, and tune nothing")
    parser.add_argument("--rounds", type=int, default=20, help="pairs of samples beside each peer")
    args = parser.parse_args()

    ratio_rows, own_rows = [], []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AUTOTUNE_CACHE"] = args.cache or folder
        autotune = Autotune(args.build)
        for taps in args.taps:
            if not args.cache:
                command(autotune, taps, "conv3d", "--budget", args.budget, "--out", f"{folder}/{taps}")
            print(f"timing {taps}³", file=sys.stderr)
            ratios, facts = compare(autotune, taps, max(args.rounds, 2))
            # Each measurement of memory gets a process of its own.
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                memory = [f"{pool.apply(extra_mib, (build, taps)):.0f}" for build in (args.build, None)]
            ratio_rows.append([f"{taps}³", *ratios])
            own_rows.append([f"{taps}³", *facts, *memory])

    print(f"Time over tuned autotune's on {THREADS} threads, with 95% intervals:\n")
    print_table(["Weights", *PEERS, "untuned"], ratio_rows)
    header = [
        "Weights",
        "Method",
        "Tuned, ms",
        "Largest error",
        "Of the FMA peak",
        "Extra MiB",
        "Extra MiB of SciPy's FFT",
    ]
    print_table(header, own_rows)


if __name__ == "__main__":
    main()
