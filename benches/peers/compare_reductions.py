"""Tune the reductions, then time the plain calls and their peers in alternation, and print Markdown tables."""

from __future__ import annotations

import argparse
import ctypes
import functools
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from figures import Ratio, print_table
from peers import THREADS, Array
from reduce_peers import LENGTHS, OPS, REDUCE_PEERS, Repeat, Skip, inputs

OURS = "autotune"
MAX_ERROR = 2e-7
BATCH_SECONDS = 2e-3
BATCHES = 3
# Long enough for the previous library's threads to stop spinning.
PAUSE_SECONDS = 0.04
# Every peer gets these samples, and goes on if its fastest is within the margin of the fastest of all.
HEATS = 2
MARGIN = 1.5


@dataclass(frozen=True)
class Cell:
    own_seconds: float
    error: float
    peer: str
    peer_seconds: float
    ratio: Ratio


def plain_call(build: Path, op: str, a: Array, b: Array) -> Repeat:
    suffix = ".dylib" if sys.platform == "darwin" else ".so"
    function = ctypes.CDLL(str(build / "examples" / f"libpeers_shim{suffix}")).reduce
    function.argtypes = [ctypes.c_size_t, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t]
    function.restype = ctypes.c_double
    return functools.partial(function, OPS.index(op), a.ctypes.data, b.ctypes.data, a.size)


def seconds(run: Repeat, calls: int) -> float:
    start = time.perf_counter()
    run(calls)
    return time.perf_counter() - start


def calls_in_batch(run: Repeat) -> int:
    """The first call may compile, and any may be interrupted."""
    time.sleep(PAUSE_SECONDS)
    calls = 1
    while min(seconds(run, calls), seconds(run, calls)) < BATCH_SECONDS:
        calls *= 2
    return calls


def sample(run: Repeat, calls: int) -> float:
    """The time of a call in the median batch, after one that wakes the threads."""
    time.sleep(PAUSE_SECONDS)
    run(calls)
    return statistics.median(seconds(run, calls) for _ in range(BATCHES)) / calls


def relative_error(run: Repeat, op: str, a: Array, b: Array) -> float:
    """The error as a share of the sum of the terms' magnitudes."""
    terms = a.max(keepdims=True) if op == "max" else a.astype(np.float64) * (b if op == "dot" else 1)
    error = float(abs(run(1) - terms.sum()) / np.abs(terms).sum())
    if not error <= (MAX_ERROR if op in ("sum", "dot") else 0):
        sys.exit(f"{op} of {a.size} values is off by {error}")
    return error


def compare(build: Path, op: str, length: int, rounds: int) -> Cell:
    a, b = inputs(op, length)
    runs = {OURS: plain_call(build, op, a, b)}
    error = relative_error(runs[OURS], op, a, b)
    for name, peer in REDUCE_PEERS.items():
        try:
            runs[name] = peer(op, a, b)
        except Skip:
            continue
    calls = {name: calls_in_batch(run) for name, run in runs.items()}
    shuffler = random.Random(0)

    def alternate(names: list[str], rounds: int) -> dict[str, list[float]]:
        times: dict[str, list[float]] = {name: [] for name in names}
        for _ in range(rounds):
            for name in shuffler.sample(names, len(names)):
                times[name].append(sample(runs[name], calls[name]))
        return times

    heats = {name: min(times) for name, times in alternate([name for name in runs if name != OURS], HEATS).items()}
    finalists = [name for name, fastest in heats.items() if fastest <= MARGIN * min(heats.values())]
    times = alternate([OURS, *finalists], rounds)
    ratios = {
        name: Ratio.of([math.log(theirs / ours) for theirs, ours in zip(times[name], times[OURS], strict=True)])
        for name in finalists
    }
    best = min(finalists, key=lambda name: ratios[name].log)
    return Cell(statistics.median(times[OURS]), error, best, statistics.median(times[best]), ratios[best])


def duration(seconds: float) -> str:
    scale, unit = (1e9, "ns") if seconds < 1e-6 else (1e6, "µs") if seconds < 1e-3 else (1e3, "ms")
    return f"{seconds * scale:.3g} {unit}"


def tune(build: Path, folder: str, budget: float) -> None:
    """The usual suite, and that of the wrapping sum, which is a quarter as large."""
    for name, share, flags in (("f32", 1, []), ("i32", 0.25, ["--op", "wrapping-sum"])):
        arguments = [*flags, "--budget", str(share * budget), "--out", f"{folder}/{name}"]
        subprocess.run([build / "autotune", "reduce", *arguments], check=True, stdout=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--op", nargs="+", default=OPS, choices=OPS)
    parser.add_argument("--len", nargs="+", type=int, default=LENGTHS)
    parser.add_argument("--budget", type=float, default=60, help="seconds to tune the f32 suite for")
    parser.add_argument("--cache", help="use what is tuned in this folder, and tune nothing")
    parser.add_argument("--rounds", type=int, default=20, help="samples of ours and of each peer near the best")
    args = parser.parse_args()

    cells = {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AUTOTUNE_CACHE"] = args.cache or folder
        if not args.cache:
            tune(args.build, folder, args.budget)
        for op in args.op:
            for length in args.len:
                print(f"timing {op} of {length}", file=sys.stderr)
                cells[op, length] = compare(args.build, op, length, max(args.rounds, 2))

    rows = [
        [op, f"{length:,}", duration(c.own_seconds), c.peer, duration(c.peer_seconds), str(c.ratio), f"{c.error:.0e}"]
        for (op, length), c in cells.items()
    ]
    mean = Ratio.geometric_mean([cell.ratio for cell in cells.values()])
    print(f"The best peer's time over autotune's on {THREADS} threads, with 95% intervals:\n")
    print_table(["", "Length", "autotune", "Best peer", "Its time", "Ratio", "Our relative error"], rows)
    print(f"Geometric mean: {mean}. Lowest cell: {min((c.ratio for c in cells.values()), key=lambda r: r.log)}.")


if __name__ == "__main__":
    main()
