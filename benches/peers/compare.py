"""Tune gauss3d, then time it and its peers in alternation, and print Markdown tables of the ratios."""

from __future__ import annotations

import argparse
import ctypes
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from figures import Ratio, print_table
from peers import BLURS, THREADS, Array, Blur, Run, aligned, blur_numba, blur_opencv, blur_scipy, uniform


def blur_halide(w: Blur, src: Array, out: Array) -> Run:
    import halide_peer

    return halide_peer.blur(w, src, out)


PEERS: dict[str, Callable[[Blur, Array, Array], Run]] = {
    "Halide": blur_halide,
    "numba": blur_numba,
    "OpenCV": blur_opencv,
    "SciPy": blur_scipy,
}
MAX_ERROR = 2e-6
SAMPLE_SECONDS = 0.02
# Long enough for the previous library's threads to stop spinning.
PAUSE_SECONDS = 0.03
# The peers far behind are timed in only this many rounds.
SLOW_ROUNDS = 6


class Autotune:
    """The command and the library of one build."""

    def __init__(self, build: Path) -> None:
        self.program = build / "autotune"
        suffix = ".dylib" if sys.platform == "darwin" else ".so"
        self.library = ctypes.CDLL(str(build / "examples" / f"libpeers_shim{suffix}"))
        self.library.plan.restype = ctypes.c_void_p
        self.library.run.restype = ctypes.c_bool
        self.library.run.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]

    def command(self, w: Blur, *arguments: str) -> Any:
        problem = ["--shape", "x".join(map(str, w.shape)), "--sigma", ",".join(map(str, w.sigma))]
        done = subprocess.run([self.program, *arguments, *problem, "--json"], check=True, stdout=subprocess.PIPE)
        return json.loads(done.stdout)

    def blur(self, tuned: bool, w: Blur, src: Array, out: Array) -> Run:
        plan = self.library.plan((ctypes.c_size_t * 3)(*w.shape), (ctypes.c_double * 3)(*w.sigma), tuned)
        if not plan:
            sys.exit("the cache has no entry for this workload; give a larger --budget")
        arguments = (plan, src.ctypes.data, out.ctypes.data, src.size)
        return lambda: self.library.run(*arguments)


def sample_ms(run: Run, calls: int) -> float:
    time.sleep(PAUSE_SECONDS)
    if calls > 1:
        run()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) * 1e3 / calls


def check(name: str, run: Run, out: Array, exact: Array) -> float:
    out.fill(np.nan)
    run()
    error = float(np.max([np.abs(plane - wanted).max() for plane, wanted in zip(out, exact, strict=True)]))
    if not error <= MAX_ERROR:
        sys.exit(f"{name} is off by {error}")
    return error


def compare(autotune: Autotune, w: Blur, peers: list[str], rounds: int) -> tuple[list[str], dict[str, Ratio]]:
    """Our median time and error, and each other contestant's time over ours."""
    src, out = uniform(w.shape, 0), aligned(w.shape)
    exact = ndimage.gaussian_filter(src, w.sigma, output=np.float64)
    ours = autotune.blur(True, w, src, out)
    others = {"untuned": autotune.blur(False, w, src, out)} | {name: PEERS[name](w, src, out) for name in peers}
    error = check("autotune", ours, out, exact)
    for name, run in others.items():
        check(name, run, out, exact)
    del exact

    calls = {run: math.ceil(SAMPLE_SECONDS * 1e3 / sample_ms(run, 1)) for run in (ours, *others.values())}
    own_times: list[float] = []
    logs: dict[str, list[float]] = {name: [] for name in others}
    shuffler = random.Random(0)
    for number in range(rounds):
        for name, run in others.items():
            if name in ("untuned", "Halide") or number < SLOW_ROUNDS:
                times = {each: sample_ms(each, calls[each]) for each in shuffler.sample([ours, run], 2)}
                own_times.append(times[ours])
                logs[name].append(math.log(times[run] / times[ours]))
    facts = [f"{statistics.median(own_times):.3g}", f"{error:.1e}"]
    return facts, {name: Ratio.of(values) for name, values in logs.items()}


def over_floor(autotune: Autotune, w: Blur) -> list[str]:
    """`autotune bench` measures peak arithmetic and copy bandwidth between its own samples."""
    benched = autotune.command(w, "bench", "gauss3d")
    arithmetic, memory = benched["floor"]["arithmetic_ms"], benched["floor"]["memory_ms"]
    return [f"{arithmetic:.3g}", f"{memory:.3g}", f"{benched['median_ms'] / max(arithmetic, memory):.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--workload", nargs="+", default=list(BLURS), choices=list(BLURS))
    parser.add_argument("--peer", nargs="*", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--budget", default="1m", help="the tuning budget of each workload")
    parser.add_argument("--cache", help="use what is tuned in this folder, and tune nothing")
    parser.add_argument("--rounds", type=int, default=40, help="pairs of samples beside Halide and untuned")
    args = parser.parse_args()

    own_rows, ratios = [], {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AUTOTUNE_CACHE"] = args.cache or folder
        autotune = Autotune(args.build)
        for name in args.workload:
            w = BLURS[name]
            if not args.cache:
                autotune.command(w, "gauss3d", "--budget", args.budget, "--out", f"{folder}/{name}")
            print(f"timing {name}", file=sys.stderr)
            facts, ratios[name] = compare(autotune, w, args.peer, max(args.rounds, 2))
            own_rows.append([name, *facts, *over_floor(autotune, w)])

    contestants = [*args.peer, "untuned"]
    rows = [[name, *(str(row[other]) for other in contestants)] for name, row in ratios.items()]
    means = (Ratio.geometric_mean([row[other] for row in ratios.values()]) for other in contestants)
    print(f"Time over tuned autotune's on {THREADS} threads, with 95% intervals:\n")
    print_table(["", *contestants], [*rows, ["Geometric mean", *map(str, means)]])
    print_table(["", "Tuned, ms", "Largest error", "Arithmetic floor, ms", "Copy floor, ms", "Over floor"], own_rows)


if __name__ == "__main__":
    main()
