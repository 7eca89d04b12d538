#!/usr/bin/env python3
"""Build, verify, tune and benchmark the CUDA back end on a GPU, and write report.md.

It needs Python 3.11 and no network. The stages may be run one at a time with the same --out, and the report says
which were not run and what they skipped. The exit status is 1 if a stage fails, or a target is missed or not measured.
"""

from __future__ import annotations

import argparse
import array
import collections
import csv
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gpu_machine import first_gpu, hardware, restart_with_nvrtc
from gpu_peers import PEERS, Peer

ROOT = Path(__file__).resolve().parents[2]
STAGES = ["verify", "tune", "experiment", "compare", "decorator"]
OURS = "autotune"
ESTIMATE = "autotune, estimated"
SIGMA = 3.75
MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
# The filter's promise, for random data of up to 255.
MAX_ERROR = 2e-6 * 255
ROUNDS = 5


class Failed(Exception):
    """A stage cannot go on."""


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def covering(kernel: str) -> list[dict[str, int]]:
    """Configurations that together have every value of a built-in space."""
    lists = tomllib.loads((ROOT / f"search-spaces/{kernel}.toml").read_text())["parameters"]
    return [
        {name: values[(turn + place) % len(values)] for place, (name, values) in enumerate(lists.items())}
        for turn in range(max(map(len, lists.values())))
    ]


def flag(config: dict[str, int]) -> str:
    return "--config=" + (",".join(f"{name}={value}" for name, value in config.items()) or "default")


def read_npy(path: Path, code: str) -> array.array[float]:
    data = path.read_bytes()
    path.unlink()
    return array.array(code, data[10 + int.from_bytes(data[8:10], "little") :])


def time_peers(peers: dict[str, Peer], problem: str, times: dict[tuple[str, str], list[float]]) -> Iterator[str]:
    """Adds a round to `times`. A peer that raises is dropped, with the times that it had."""
    for name, peer in list(peers.items()):
        try:
            times.setdefault((problem, name), []).append(peer.time_ms(problem))
        except Exception as error:
            del peers[name]
            for key in [key for key in times if key[1] == name]:
                del times[key]
            yield f"**Dropped:** {name}, because its {problem} raised `{error!r}`."


class Benchmark:
    """Each stage yields paragraphs of Markdown."""

    def __init__(self, binary: Path, out: Path, budget: str, small: bool) -> None:
        self.binary, self.out, self.budget, self.small = binary, out, budget, small
        self.shape, self.length = ((16, 17, 20), 1 << 14) if small else ((457, 432, 432), 256 << 20)
        self.problems = {
            "gauss3d": f"gauss3d --device cuda --shape {'x'.join(map(str, self.shape))} --sigma {SIGMA}",
            "sum": f"reduce --device cuda --op sum --len {self.length}",
        }
        self.missed = False

    def start(self, words: str, *more: str | Path, under: tuple[str, ...] = ()) -> subprocess.CompletedProcess[str]:
        command: list[str | Path] = [*under, self.binary, *words.split(), *more, "--json"]
        environment = {**os.environ, "AUTOTUNE_CACHE": "cache"}
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.out, env=environment)
        if done.returncode != 0:
            raise Failed(f"`autotune {words}` ended with {done.returncode}:\n{(done.stdout + done.stderr)[-2000:]}")
        return done

    def autotune(self, words: str, *more: str | Path) -> Any:
        return json.loads(self.start(words, *more).stdout)

    def measured(self, name: str, words: str, *more: str | Path) -> Any:
        shutil.rmtree(self.out / name, ignore_errors=True)
        return self.autotune(words, *more, "--out", name)["results"][0]

    def filter_error(self, number: int, config: dict[str, int]) -> float:
        shape = "5x7x12" if self.small else ["107x105x300", "53x131x77"][number % 2]
        problem = f"run gauss3d --shape {shape} --sigma 1,2,{SIGMA} --mode {MODES[number % 5]} --cval 100"
        self.autotune(f"{problem} --output cpu-{number}.npy --dtype f64")
        self.autotune(f"{problem} --output gpu-{number}.npy --device cuda {flag(config)}")
        pairs = zip(read_npy(self.out / f"cpu-{number}.npy", "d"), read_npy(self.out / f"gpu-{number}.npy", "f"))
        return max(abs(exact - actual) if actual == actual else float("inf") for exact, actual in pairs)

    def check_reduction(self, op: str, dtype: str, config: dict[str, int]) -> None:
        length = 20_011 if self.small else 30_000_001
        problem = f"run reduce --op {op} --dtype {dtype} --len {length}"
        expected, actual = (self.autotune(problem + on)["value"] for on in ("", f" --device cuda {flag(config)}"))
        # Rounding errors add up as a random walk, and stay far below one value.
        rounding = 1e-5 * length**0.5 if dtype[0] == "f" and op in ("sum", "dot") else 0
        if isinstance(actual, str) or abs(actual - expected) > rounding:
            raise Failed(f"{op} of {dtype} with {config} is {actual} on the GPU, and {expected} on the CPU")

    def verify(self) -> Iterator[str]:
        filters: list[dict[str, int]] = [{}] + [
            c | {"block_y": min(c["block_y"], 256 // c["block_x"] or 1)} for c in covering("gauss3d-cuda")
        ]
        filters.append({"block_x": 64, "block_y": 4})
        kinds = [(op, dtype) for op in ("sum", "dot", "min", "max") for dtype in ("f32", "f64", "i32", "i64")]
        reductions: list[tuple[str, str, dict[str, int]]] = [(*kind, {}) for kind in [*kinds, ("wrapping-sum", "i32")]]
        reductions += [(op, "f32", config) for op in ("sum", "dot") for config in covering("reduce-cuda")]
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            error = max(pool.map(self.filter_error, range(len(filters)), filters))
            if error > MAX_ERROR:
                raise Failed(f"the filter is off by {error}, and may be by {MAX_ERROR}")
            yield f"{len(filters)} variants of the filter are within {error / 255:.1e} of the CPU's result in f64."
            list(pool.map(lambda case: self.check_reduction(*case), reductions))
            yield f"{len(reductions)} reductions agree with the CPU's."
        sanitizer = shutil.which("compute-sanitizer")
        for tool in ("memcheck", "racecheck"):
            if not sanitizer:
                yield f"**Skipped:** {tool}, since compute-sanitizer is not installed."
                continue
            try:
                for words in ("run reduce --len 100003", "run gauss3d --shape 21x37x67 --sigma 2 --output checked.npy"):
                    self.start(f"{words} --device cuda", under=(sanitizer, "--tool", tool, "--error-exitcode", "9"))
                yield f"compute-sanitizer's {tool} finds nothing in either kernel."
            except Failed as failure:
                if "not supported" not in str(failure):
                    raise
                yield f"**Skipped:** {tool}, since compute-sanitizer does not support this device."

    def tune(self) -> Iterator[str]:
        sizes = ["--set", "height=40,width=50"] if self.small else []
        runs: dict[str, list[Any]] = {name: [words, "--budget", self.budget] for name, words in self.problems.items()}
        runs["example"] = ["tune", ROOT / "examples/cuda/kernel.toml", "--budget", "40s", *sizes]
        for name, arguments in runs.items():
            result = self.measured(name, *arguments)
            with (self.out / name / "trials.csv").open() as trials:
                statuses = collections.Counter(row["status"] for row in csv.DictReader(trials))
            self.missed |= result["verdict"] == "unconfirmed" or statuses["wrong"] + statuses["crashed"] > 0
            yield (
                f"[{name}]({name}/report.md): {result['verdict']}, of trials {dict(statuses)}, at "
                f"{result['median_ms']} ms and {result['speedup']} times the default's speed, with "
                f"`{result['config']}`. On the GPU: `{result.get('device')}`."
            )

    def experiment(self) -> Iterator[str]:
        rows = []
        for case in self.measured("cuda-unroll", "experiment", ROOT / "experiments/cuda-unroll.toml")["cases"]:
            if case["status"] != "ok":
                raise Failed(f"the case `{case['case']}` is {case['status']}")
            if not case.get("device"):
                raise Failed(f"the case `{case['case']}` has no launch time: a call of the driver failed")
            rows.append([case["case"], *(f"{1e3 * ms:.1f}" for ms in (case["device"]["launch_ms"], case["median_ms"]))])
        yield table(["[Case](cuda-unroll/report.md)", "Launch, µs", "Kernel, µs"], rows)

    def check_peer(self, peer: Peer) -> None:
        import numpy

        volume = numpy.random.default_rng(0).random((40, 50, 60), dtype=numpy.float32)
        numpy.save(self.out / "peer.npy", volume)
        self.autotune(f"run gauss3d --input peer.npy --sigma {SIGMA} --output peer.npy")
        error = abs(peer.smooth(volume) - numpy.load(self.out / "peer.npy")).max()
        (self.out / "peer.npy").unlink()
        if not error < 1e-5:
            raise Failed(f"its filter differs from ours by {error}")

    def compare(self) -> Iterator[str]:
        peers = {}
        for name, make in PEERS.items():
            try:
                self.check_peer(peer := make(self.shape, SIGMA, self.length))
                peers[name] = peer
            except Failed:
                raise
            except Exception as error:  # A peer may be absent, or built for another GPU.
                yield f"**Skipped:** {name}, because of `{error!r}`."
        times: dict[tuple[str, str], list[float]] = {}
        sources, warnings = {}, set()
        for _ in range(ROUNDS):
            for problem, words in self.problems.items():
                done = self.start(f"bench {words}")
                timed = json.loads(done.stdout)
                sources[problem] = timed["source"]
                times.setdefault((problem, OURS), []).append(timed["median_ms"])
                yield from time_peers(peers, problem, times)
            if timed.get("floor"):
                # The sum's floor is the time to move its bytes once, and a copy moves them twice.
                times.setdefault(("copy", ESTIMATE), []).append(2 * timed["floor"]["memory_ms"])
            else:
                warnings.update(done.stderr.splitlines() or ["it gave no reason"])
            yield from time_peers(peers, "copy", times)
        if warnings:
            yield f"**Skipped:** autotune's copy, in the rounds where it had no floor: `{'; '.join(sorted(warnings))}`."
        yield (
            f"The filter is of {self.shape} with the {sources['gauss3d']} configuration, and the sum of {self.length} "
            f"values with the {sources['sum']} one. A peer's copy is of those values, within the GPU. autotune's is an "
            "estimate from the floor that `bench` gives: the best of three copies of ten times the L2 cache, scaled to "
            f"that size. The libraries take turns in {ROUNDS} rounds."
        )
        median = {key: statistics.median(samples) for key, samples in times.items()}
        rows = [[*key, f"{median[key]:.4f}", ", ".join(f"{ms:.4f}" for ms in times[key])] for key in sorted(times)]
        yield table(["Problem", "Library", "Median, ms", "Every round"], rows)

        copies, ours = [ms for (problem, _), ms in median.items() if problem == "copy"], median["gauss3d", OURS]
        share = min(copies) / 2 / median["sum", OURS] if copies else None
        gain = median["gauss3d", "CuPy"] / ours if "CuPy" in peers else None
        targets = [
            (
                "The sum at 90% of the fastest copy's bandwidth",
                f"{share:.1%}" if share else "",
                share >= 0.9 if share else None,
            ),
            ("The filter under 1 ms", f"{ours:.3f} ms", ours < 1),
            ("The filter 3 times as fast as CuPy's", f"{gain:.2f}" if gain else "", gain >= 3 if gain else None),
        ]
        if self.small:
            yield "**Skipped:** the targets, which are for the full sizes."
            return
        self.missed |= not all(met for _, _, met in targets)
        verdicts = {True: "met", False: "**missed**", None: "**not measured**"}
        yield table(["Target on an H100", "Measured", "Verdict"], [[*cells, verdicts[met]] for *cells, met in targets])

    def decorator(self) -> Iterator[str]:
        if missing := [name for name in ("autotune", "torch", "triton") if not importlib.util.find_spec(name)]:
            self.missed |= not self.small
            yield f"**Skipped:** all of it, since Python lacks {' and '.join(missing)}."
            return
        shutil.rmtree(cache := self.out / "decorator", ignore_errors=True)
        command = [sys.executable, str(Path(__file__).with_name("gpu_decorator.py"))]
        done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "AUTOTUNE_CACHE": str(cache)})
        self.missed |= "**no**" in done.stdout
        yield done.stdout.strip()
        if done.returncode != 0:
            raise Failed(done.stderr[-2000:])


def built() -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked", "--bin", "autotune"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/autotune"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"any of {', '.join(STAGES)} [default: all]")
    parser.add_argument("--binary", type=Path, help="an autotune that was built elsewhere [default: build one]")
    parser.add_argument("--out", type=Path, default=ROOT / "reports/cuda", help="[default: reports/cuda]")
    parser.add_argument("--budget", default="100s", help="for tuning each of the two built-ins [default: 100s]")
    parser.add_argument("--small", action="store_true", help="tiny problems and no targets, to try the script")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"unknown stage {unknown.pop()}; expected any of {', '.join(STAGES)}")
    model, driver = first_gpu()
    restart_with_nvrtc(driver)
    binary = options.binary or (built() if shutil.which("cargo") else None)
    if not binary or not binary.is_file():
        parser.error("there is no binary and none can be built; name one with --binary")
    options.out.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(binary.resolve(), options.out.resolve(), options.budget, options.small)
    try:
        benchmark.autotune("run reduce --device cuda --len 1")
    except Failed as failure:
        sys.exit(str(failure))

    record = options.out / "stages.json"
    setting = f"Run on {model}, with {'tiny problems (`--small`)' if options.small else 'the full sizes'}. {hardware()}"
    sections = {}
    for stage, earlier in (json.loads(record.read_text()) if record.exists() else {}).items():
        if earlier["setting"] == setting:
            sections[stage] = earlier["paragraphs"]
        else:
            print(f"The earlier `{stage}` is dropped. {earlier['setting']}")
    for stage in options.stages or STAGES:
        began, sections[stage] = time.monotonic(), []
        print(f"## {stage}", flush=True)
        try:
            for paragraph in getattr(benchmark, stage)():
                print(paragraph, flush=True)
                sections[stage].append(paragraph)
        except Failed as failure:
            print(f"Failed: {failure}", flush=True)
            sections[stage].append(f"**Failed:**\n\n```text\n{failure}\n```")
            benchmark.missed = True
        sections[stage].append(f"This stage took {time.monotonic() - began:.0f} s, on {time.strftime('%Y-%m-%d')}.")
        # After each stage, so that a time limit loses only the one that it cuts short.
        stages = {name: {"setting": setting, "paragraphs": paragraphs} for name, paragraphs in sections.items()}
        record.write_text(json.dumps(stages, indent=1))
        parts = [part for name in STAGES for part in [f"## {name}", *sections.get(name, ["**Not run.**"])]]
        (options.out / "report.md").write_text("\n\n".join(["# The CUDA back end on a GPU", setting, *parts]) + "\n")
    print(f"Report: {options.out / 'report.md'}")
    return int(benchmark.missed)


if __name__ == "__main__":
    sys.exit(main())
