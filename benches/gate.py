#!/usr/bin/env python3
"""How often `autotune compare --fail-if-slower 3%` fails identical commands, and one with 10% more work.

Each run is followed by hyperfine on the same commands, for as long as the comparison took. Hyperfine has no gate, so it
gets the two that people build from its output. Run nothing else meanwhile.
"""

import argparse
import json
import math
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

LIMIT = 1.03
# Sorting keeps the caches and the branch predictor busy, as real programs do. The work is the number of sorts.
SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
static int order(const void *a, const void *b) {
    return (*(unsigned *)a > *(unsigned *)b) - (*(unsigned *)a < *(unsigned *)b);
}
int main(int count, char **words) {
    static unsigned values[1000];
    unsigned state = 1, total = 0;
    for (int sorts = atoi(words[count - 1]); sorts > 0; sorts--) {
        for (int at = 0; at < 1000; at++) values[at] = state = state * 1664525 + 1013904223;
        qsort(values, 1000, sizeof *values, order);
        total += values[500];
    }
    printf("%u\n", total);
}
"""


def one_run(autotune: str, commands: list[str], budget: str, out: Path) -> dict[str, bool]:
    """Whether each gate failed."""
    began = time.monotonic()
    flags = ["--budget", budget, "--fail-if-slower", "3%", "--json", "--out", str(out)]
    ended = subprocess.run([autotune, "compare", *commands, *flags], capture_output=True, text=True, check=False)
    seconds, result = time.monotonic() - began, json.loads(ended.stdout)["results"][0]
    runs = str(round(1e3 * seconds / (result["median_ms"] + result["baseline_ms"])))
    export = out / "hyperfine.json"
    hyperfine = ["hyperfine", "--warmup", "3", "--runs", runs, "--export-json", str(export), *commands]
    subprocess.run(hyperfine, capture_output=True, check=True)
    first, second = json.loads(export.read_text())["results"]
    ratio = second["mean"] / first["mean"]
    # This is the figure after the ± in its summary.
    spread = ratio * math.hypot(*(side["stddev"] / side["mean"] for side in (first, second)))
    figures = {name: result[name] for name in ("verdict", "speedup", "speedup_low", "speedup_high", "baseline_ms")}
    print(json.dumps({"seconds": round(seconds, 1), **figures, "hyperfine": [ratio, spread]}), flush=True)
    return {
        "autotune": ended.returncode != 0,
        "hyperfine's ratio": ratio > LIMIT,
        "hyperfine's ratio, if its ± leaves out 1": ratio > LIMIT and ratio - spread > 1,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("autotune", help="an optimised binary")
    parser.add_argument("--identical", type=int, default=50, help="the number of runs of identical commands")
    parser.add_argument("--slower", type=int, default=20, help="the number of runs with 10%% more work")
    parser.add_argument("--sorts", type=int, default=100, help="the baseline's work")
    parser.add_argument("--budget", default="30s")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        program = Path(name) / "work"
        subprocess.run(["cc", "-O2", "-xc", "-", "-o", program], input=SOURCE, text=True, check=True)
        cases = {"identical": (flags.identical, flags.sorts), "10% more work": (flags.slower, flags.sorts * 11 // 10)}
        # The two kinds of run are spread evenly, so that both meet the same noise.
        order = sorted((run / runs, case) for case, (runs, _) in cases.items() for run in range(runs))
        failed: dict[str, Counter[str]] = {case: Counter() for case in cases}
        for number, (_, case) in enumerate(order):
            print(case, end=": ")
            commands = [f"{program} {sorts}" for sorts in (flags.sorts, cases[case][1])]
            failed[case].update(one_run(flags.autotune, commands, flags.budget, Path(name) / str(number)))
    for case, counts in failed.items():
        for gate, count in counts.items():
            print(f"{case}: {gate} failed {count:d} of {cases[case][0]}")


if __name__ == "__main__":
    main()
