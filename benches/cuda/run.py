#!/usr/bin/env python3
"""Build, verify, tune and benchmark the CUDA back end on a GPU, and write report.md.

It needs Python 3.11 and no network. It goes on past any failure, and ends within --minutes. The stages may be run one
at a time with the same --out, and the report says which were not run and what they skipped. The exit status is 1 if
anything fails, or a target is missed or not measured.
"""

from __future__ import annotations

import argparse
import array
import collections
import csv
import functools
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gpu_machine import first_gpu, hardware, restart_with_nvrtc
from gpu_peers import PEERS, Peer
from gpu_targets import FMA_PEAK, OURS, PROBLEMS, SMALL_PROBLEMS, VERDICTS, judged

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
STAGES = ["verify", "tune", "compare", "public", "arrays", "experiment", "decorator"]
ESTIMATE = "autotune, estimated"
SIGMA = 3.75
MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
# The filter's promise, for random data of up to 255.
MAX_ERROR = 2e-6 * 255
ROUNDS = 3
PUBLIC_SECONDS = 60


class Failed(Exception):
    """A step of a stage cannot go on."""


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


class Benchmark:
    """Each stage yields paragraphs of Markdown."""

    def __init__(self, binary: Path, options: argparse.Namespace) -> None:
        self.binary, self.out, self.t1 = binary, options.out.resolve(), options.t1.resolve()
        self.budget, self.small = options.budget, options.small
        self.problems = SMALL_PROBLEMS if self.small else PROBLEMS
        self.deadline = time.monotonic() + 60 * options.minutes
        self.missed = False

    def attempt(self, name: str, step: Callable[[], Iterator[str]]) -> Iterator[str]:
        """The paragraphs of `step`, and of its failure if it has one."""
        try:
            yield from step()
        except Exception as failure:
            self.missed = True
            yield f"**Failed:** {name}\n\n```text\n{failure if isinstance(failure, Failed) else repr(failure)}\n```"

    def execute(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        environment, left = {**os.environ, "AUTOTUNE_CACHE": str(self.out / "cache")}, self.deadline - time.monotonic()
        words = " ".join(map(str, [Path(command[0]).name, *command[1:]]))
        try:
            done = subprocess.run(command, capture_output=True, text=True, cwd=self.out, env=environment, timeout=left)
        except subprocess.TimeoutExpired:
            raise Failed(f"the time was up before `{words}` ended") from None
        if done.returncode != 0:
            raise Failed(f"`{words}` ended with {done.returncode}:\n{(done.stdout + done.stderr)[-2000:]}")
        return done

    def start(self, words: str, *more: str | Path, under: tuple[str, ...] = ()) -> subprocess.CompletedProcess[str]:
        return self.execute(*under, self.binary, *words.split(), *more, "--json")

    def script(self, name: str, *arguments: str | Path) -> str:
        return self.execute(sys.executable, HERE / name, *arguments).stdout.strip()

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

    def verify_filters(self) -> Iterator[str]:
        filters: list[dict[str, int]] = [{}, {"block_x": 64, "block_y": 4}]
        filters += [
            c | {"block_y": min(c["block_y"], 256 // c["block_x"] or 1), "launches": 2}
            for c in covering("gauss3d-cuda")
        ]
        filters += [{"launches": 1, "rows": 4, "block_x": 64, "block_y": side} for side in (2, 4)]
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            error = max(pool.map(self.filter_error, range(len(filters)), filters))
        if error > MAX_ERROR:
            raise Failed(f"the filter is off by {error}, and may be by {MAX_ERROR}")
        yield f"{len(filters)} variants of the filter are within {error / 255:.1e} of the CPU's result in f64."

    def verify_convolutions(self) -> Iterator[str]:
        shape = "5x7x12" if self.small else "53x131x77"
        checked = self.autotune(f"verify conv3d --device cuda --shape {shape} --taps 3x4x5 --sample 3 --runs 2")
        yield f"{checked['passed']} variants of the convolution pass `autotune verify`."

    def verify_reductions(self) -> Iterator[str]:
        kinds = [(op, dtype) for op in ("sum", "dot", "min", "max") for dtype in ("f32", "f64", "i32", "i64")]
        reductions: list[tuple[str, str, dict[str, int]]] = [(*kind, {}) for kind in [*kinds, ("wrapping-sum", "i32")]]
        reductions += [(op, "f32", config) for op in ("sum", "dot") for config in covering("reduce-cuda")]
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            list(pool.map(lambda case: self.check_reduction(*case), reductions))
        yield f"{len(reductions)} reductions agree with the CPU's."

    def verify(self) -> Iterator[str]:
        yield from self.attempt("the filter", self.verify_filters)
        yield from self.attempt("the convolution", self.verify_convolutions)
        yield from self.attempt("the reductions", self.verify_reductions)
        for tool in ("memcheck", "racecheck"):
            yield from self.attempt(tool, functools.partial(self.sanitize, tool))

    def sanitize(self, tool: str) -> Iterator[str]:
        if not (sanitizer := shutil.which("compute-sanitizer")):
            yield f"**Skipped:** {tool}, since compute-sanitizer is not installed."
            return
        smooth = "run gauss3d --shape 21x37x67 --sigma 1 --output checked.npy"
        convolve = "verify conv3d --shape 9x10x70 --taps 3x3x3 --runs 2 --foreground"
        try:
            for words in ("run reduce --len 100003", smooth, f"{smooth} --config launches=1", convolve):
                self.start(f"{words} --device cuda", under=(sanitizer, "--tool", tool, "--error-exitcode", "9"))
            yield f"compute-sanitizer's {tool} finds nothing in any kernel."
        except Failed as failure:
            if "not supported" not in str(failure):
                raise
            yield f"**Skipped:** {tool}, since compute-sanitizer does not support this device."

    def tune_one(self, name: str, words: str, *more: str | Path) -> Iterator[str]:
        result = self.measured(name, words, *more)
        with (self.out / name / "trials.csv").open() as trials:
            statuses = collections.Counter(row["status"] for row in csv.DictReader(trials))
        self.missed |= result["verdict"] == "unconfirmed" or statuses["wrong"] + statuses["crashed"] > 0
        yield (
            f"[{name}]({name}/report.md): {result['verdict']}, of trials {dict(statuses)}, at "
            f"{result['median_ms']} ms and {result['speedup']} times the default's speed, with "
            f"`{result['config']}`. On the GPU: `{result.get('device')}`."
        )

    def tune(self) -> Iterator[str]:
        # The shorter sums use their nearest entry, or the default.
        for name in (name for name in ("narrow", "W1", "conv3d", "sum") if name in self.problems):
            words = f"{self.problems[name].words()} --budget {self.budget}"
            yield from self.attempt(name, functools.partial(self.tune_one, name, words))

    def public(self) -> Iterator[str]:
        if self.small or not self.t1.is_file():
            self.missed |= not self.small
            yield "**Skipped:** all of it, since it needs the full sizes and a T1 file at `--t1`."
            return
        yield from self.tune_one("public", f"tune --budget {PUBLIC_SECONDS}s", self.t1)
        if not importlib.util.find_spec("kernel_tuner"):
            yield "**Skipped:** the comparison, since Kernel Tuner is not installed."
            return
        theirs = json.loads(self.script("gpu_kernel_tuner.py", self.t1, str(PUBLIC_SECONDS)).splitlines()[-1])
        flags: list[list[str]] = [[], [flag(theirs)]]
        rounds = [[self.autotune("bench", self.t1, *each)["median_ms"] for each in flags] for _ in range(ROUNDS)]
        ratio = statistics.median(other / ours for ours, other in rounds)
        # The two may have found the same configuration, whose times still differ a little.
        self.missed |= ratio < 0.99
        yield (
            f"Kernel Tuner's genetic algorithm found `{theirs}`. Timed in turns with ours, it takes {ratio:.3f} times "
            f"as long. The target is 1, to within 1%: {VERDICTS[ratio >= 0.99]}. Ours and its, in ms: {rounds}."
        )

    def arrays(self) -> Iterator[str]:
        def check(library: str) -> Iterator[str]:
            if missing := [name for name in ("autotune", library) if not importlib.util.find_spec(name)]:
                self.missed |= not self.small
                yield f"**Skipped:** {library}'s arrays, since Python lacks {' and '.join(missing)}."
            else:
                yield self.script("gpu_arrays.py", library)

        for library in ("cupy", "torch"):
            yield from self.attempt(library, functools.partial(check, library))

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
        error = abs(peer.smooth(volume, SIGMA) - numpy.load(self.out / "peer.npy")).max()
        (self.out / "peer.npy").unlink()
        if not error < 1e-5:
            raise Failed(f"its filter differs from ours by {error}")

    def time_ours(self, name: str, times: dict[tuple[str, str], list[float]]) -> Iterator[str]:
        """Adds a round of one problem to `times`, with the limits that `bench` measures beside it."""
        done = self.start(f"bench {self.problems[name].words()}")
        timed = json.loads(done.stdout)
        times[name, OURS].append(timed["median_ms"])
        if floor := timed.get("floor"):
            if name == "conv3d":
                times[name, FMA_PEAK].append(floor["arithmetic_ms"])
            elif name == "sum":
                # The sum's floor is the time to move its bytes once, and a copy moves them twice.
                times["copy", ESTIMATE].append(2 * floor["memory_ms"])
        if len(times[name, OURS]) == 1:
            yield f"{name} is `{self.problems[name].words()}`, with the {timed['source']} configuration. {done.stderr}"

    def compare(self) -> Iterator[str]:
        peers: dict[str, Peer] = {}
        times: dict[tuple[str, str], list[float]] = collections.defaultdict(list)

        def load(library: str) -> Iterator[str]:
            try:
                self.check_peer(peer := PEERS[library]())
                peers[library] = peer
            except Failed:
                raise
            except Exception as error:  # A peer may be absent, or built for another GPU.
                yield f"**Skipped:** {library}, because of `{error!r}`."

        def time_one(name: str, library: str) -> Iterator[str]:
            if library == OURS:
                yield from self.time_ours(name, times)
            elif time.monotonic() < self.deadline:
                times[name, library].append(peers[library].time_ms(self.problems[name]))

        for library in PEERS:
            yield from self.attempt(library, functools.partial(load, library))
        pairs = [
            (name, library) for name in self.problems for library in [OURS, *peers] if (name, library) != ("copy", OURS)
        ]
        for turn in range(ROUNDS):
            # What has failed once is not tried again.
            for pair in (pair for pair in pairs if len(times[pair]) == turn):
                yield from self.attempt(" with ".join(pair), functools.partial(time_one, *pair))
        yield (
            "A peer's copy is of the longest sum's values, within the GPU. autotune's is an estimate from the floor "
            "that `bench` gives: the best of three copies of ten times the L2 cache, scaled to that size. The peers "
            f"may find a short input in the L2 cache, and autotune does not. They take turns in {ROUNDS} rounds. "
            "Our times are the kernels' own, whereas a short call of a peer may be bound by its Python."
        )
        median = {key: statistics.median(samples) for key, samples in times.items() if samples}
        rows = [[*key, f"{median[key]:.4f}", ", ".join(f"{ms:.4f}" for ms in times[key])] for key in sorted(median)]
        yield table(["Problem", "Library", "Median, ms", "Every round"], rows)
        if self.small:
            yield "**Skipped:** the targets, which are for the full sizes."
            return
        targets = judged(median)
        self.missed |= not all(met for _, _, met in targets)
        yield table(["Target on an H100", "Measured", "Verdict"], [[*cells, VERDICTS[met]] for *cells, met in targets])

    def decorator(self) -> Iterator[str]:
        if missing := [name for name in ("autotune", "torch", "triton") if not importlib.util.find_spec(name)]:
            self.missed |= not self.small
            yield f"**Skipped:** all of it, since Python lacks {' and '.join(missing)}."
            return
        shutil.rmtree(cache := self.out / "decorator", ignore_errors=True)
        printed = self.execute("env", f"AUTOTUNE_CACHE={cache}", sys.executable, HERE / "gpu_decorator.py").stdout
        self.missed |= "**no**" in printed
        yield printed.strip()


def built() -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked", "--bin", "autotune"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/autotune"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"any of {', '.join(STAGES)} [default: all]")
    parser.add_argument("--binary", type=Path, help="an autotune that was built elsewhere [default: build one]")
    parser.add_argument("--out", type=Path, default=ROOT / "reports/cuda", help="[default: reports/cuda]")
    parser.add_argument("--budget", default="25s", help="for tuning each of four problems [default: 25s]")
    parser.add_argument("--minutes", type=float, default=8.5, help="when to stop, after any build [default: 8.5]")
    public = Path(os.environ.get("DATA", ROOT.parent / "shared/data"), "kernels/convolution_milo.json")
    parser.add_argument("--t1", type=Path, default=public, help="[default: $DATA/kernels/convolution_milo.json]")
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
    benchmark = Benchmark(binary.resolve(), options)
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
        for paragraph in benchmark.attempt(stage, getattr(benchmark, stage)):
            print(paragraph, flush=True)
            sections[stage].append(paragraph)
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
