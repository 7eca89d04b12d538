"""Time the kernels at each number of threads beside the machine's limits, then the filter beside its peers on all."""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import random
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from figures import print_table
from peers import BLURS, THREADS

EFFICIENCY, SHARE_OF_COPY = 0.75, 0.8
MODULES = {"Halide": "halide", "numba": "numba", "OpenCV": "cv2"}
SIDE, TAPS = 240, 7
CONVOLUTION = "conv3d, 7³"
PROBLEMS = {
    name: ["gauss3d", "--shape", "x".join(map(str, w.shape)), "--sigma", ",".join(map(str, w.sigma))]
    for name, w in BLURS.items()
} | {
    CONVOLUTION: ["conv3d", "--shape", f"{SIDE}x{SIDE}x{SIDE}", "--taps", f"{TAPS}x{TAPS}x{TAPS}"],
    "Sum of 64 Mi": ["reduce", "--op", "sum", "--len", "64Mi"],
}


@dataclass(frozen=True)
class Timing:
    ms: float
    arithmetic_ms: float
    memory_ms: float


def bench(program: Path, problem: list[str], threads: int) -> Timing:
    """The heuristic's time. `autotune bench` measures the limits between its own samples, on as many threads."""
    command = [str(program), "bench", *problem, "--config", f"threads={threads}", "--json"]
    environment = os.environ | {"AUTOTUNE_CPUS": str(threads)}
    benched = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout)
    return Timing(benched["median_ms"], benched["floor"]["arithmetic_ms"], benched["floor"]["memory_ms"])


def scaling(program: Path, counts: list[int], rounds: int) -> None:
    runs: dict[tuple[str, int], list[Timing]] = {(name, count): [] for name in PROBLEMS for count in counts}
    for name in [*PROBLEMS] * rounds:
        print(f"timing {name}", file=sys.stderr)
        for count in random.sample(counts, len(counts)):
            runs[name, count].append(bench(program, PROBLEMS[name], count))

    def speedup(name: str, count: int) -> float:
        return statistics.median(one.ms / many.ms for one, many in zip(runs[name, 1], runs[name, count], strict=True))

    def limits(count: int) -> list[str]:
        depth, height, width = BLURS["W1"].shape
        copy = 8 * depth * height * width / statistics.median(run.memory_ms for run in runs["W1", count])
        peak = 2 * (SIDE * TAPS) ** 3 / statistics.median(run.arithmetic_ms for run in runs[CONVOLUTION, count])
        return [f"{copy / 1e6:.1f}", f"{peak / 1e6:.0f}"]

    print(f"Speed-up over one thread, untuned, as the median of {rounds} rounds:\n")
    rows = [[str(count), *limits(count), *(f"{speedup(name, count):.2f}" for name in PROBLEMS)] for count in counts]
    print_table(["Threads", "Copy, GB/s", "FMA peak, GFLOP/s", *PROBLEMS], rows)

    def verdict(name: str) -> list[str]:
        efficiency = speedup(name, THREADS) / THREADS
        share = statistics.median(run.memory_ms / run.ms for run in runs[name, THREADS])
        is_met = efficiency >= EFFICIENCY or share >= SHARE_OF_COPY
        return [name, f"{efficiency:.0%}", f"{share:.0%}", "met" if is_met else "**missed**"]

    print(f"On {THREADS} threads. The goal is {EFFICIENCY:.0%} efficiency or {SHARE_OF_COPY:.0%} of the bandwidth:\n")
    print_table(["", "Parallel efficiency", "Of the memory's bandwidth", "Goal"], [verdict(name) for name in PROBLEMS])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments are those of `run gauss3d`.")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--repeats", type=int, default=3, help="how often each number of threads is timed")
    args, others = parser.parse_known_args()

    counts = sorted({1 << power for power in range(THREADS.bit_length())} | {THREADS})
    scaling(args.build / "autotune", counts, max(args.repeats, 1))

    installed = [name for name, module in MODULES.items() if importlib.util.find_spec(module)]
    for name in MODULES.keys() - installed:
        print(f"{name} is not installed, and was not run.\n")
    sys.stdout.flush()
    # SciPy has one thread, so it says nothing here.
    usual = ["--budget", "20s", "--rounds", "20", "--peer", *installed]
    compare = [sys.executable, str(Path(__file__).with_name("compare.py")), "--build", str(args.build)]
    sys.exit(subprocess.run([*compare, *usual, *others], check=False).returncode)


if __name__ == "__main__":
    main()
