"""The targets of `@autotune.tuned`: benches/python_decorator.py [calls] [speed] [verdicts].

It needs numba. With PyTorch and Triton it also times tensors and Triton's own wrapper. It exits with 1 on a miss.
"""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from typing import Any

import autotune
import numba
import numpy as np

ROUNDS, CALLS = 101, 2000
SIZE = 260_000


# Workers load it from the disk, which leaves compiling out of the time.
@numba.njit(cache=True)
def roots(x: Any, out: Any, block: int) -> None:
    """It takes about 0.4 ms."""
    for start in range(0, len(x), block):
        for at in range(start, min(start + block, len(x))):
            out[at] = np.sqrt(x[at])


@autotune.tuned({"block": [256, 16, 1024, 4096]}, budget="1m")
def four(x: Any, out: Any, *, block: int) -> None:
    roots(x, out, block)


@autotune.tuned({"variant": range(20)}, budget="1m")
def identical(x: Any, out: Any, *, variant: int) -> None:
    roots(x, out, 4096)


@autotune.tuned({"variant": range(20)}, budget="1m")
def one_better(x: Any, out: Any, *, variant: int) -> None:
    for _ in range(9 if variant == 13 else 10):
        roots(x[: SIZE // 10], out[: SIZE // 10], 4096)


def first_call(name: str) -> None:
    function, x, out = globals()[name], np.arange(float(SIZE)), np.zeros(SIZE)
    roots(x, out, 4096)
    began = time.perf_counter()
    function(x, out)
    seconds, config = time.perf_counter() - began, function.config_for(x, out)
    ms = min(timeit.repeat(lambda: function(x, out), number=10)) * 100
    print(config.source, *config.values(), f"{seconds:.2f} {ms:.2f}")


def runs(name: str, count: int) -> list[list[str]]:
    """Each is in a new process with an empty cache."""
    printed = []
    for _ in range(count):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, __file__, "--run", name]
            environment = {**os.environ, "AUTOTUNE_CACHE": cache, "NUMBA_CACHE_DIR": cache}
            printed.append(subprocess.check_output(command, env=environment, text=True).split())
    return printed


def speed() -> bool:
    results = runs("four", 5)
    for source, block, seconds, ms in results:
        print(f"{source}, block={block}, {ms} ms a call: {seconds} s.")
    return all(source == "tuned" and float(seconds) < 5 for source, _, seconds, *_ in results)


def verdicts() -> bool:
    ties = sum(run[:2] == ["tuned", "0"] for run in runs("identical", 20))
    print(f"Twenty identical variants tie in {ties} runs of 20.")
    found = sum(run[:2] == ["tuned", "13"] for run in runs("one_better", 10))
    print(f"The one with 10% less work is found in {found} runs of 10.")
    return ties >= 19 and found >= 9


def added(title: str, wrapped: Callable[[], object], plain: Callable[[], object]) -> float:
    wrapped()
    rounds = [timeit.timeit(wrapped, number=CALLS) - timeit.timeit(plain, number=CALLS) for _ in range(ROUNDS)]
    low, median, high = (each / CALLS * 1e6 for each in statistics.quantiles(rounds))
    print(f"{title}: {median:.2f} µs added ({low:.2f}-{high:.2f})")
    return median


def calls() -> bool:
    """Each function is tuned for real, and then does nothing while its wrapper is timed."""
    is_idle = False

    def copy(x: Any, out: Any, *, block: int) -> None:
        if not is_idle:
            out[...] = x

    cases = {"NumPy": (np.ones(8), np.zeros(8))}
    try:
        os.environ["TRITON_INTERPRET"] = "1"
        import torch
        import triton
        import triton.language as tl

        cases["PyTorch"] = (torch.ones(8), torch.zeros(8))
    except ImportError:
        print("PyTorch or Triton is missing, so only NumPy's arrays are timed.")
    with tempfile.TemporaryDirectory() as cache:
        tuned, times = autotune.tuned({"block": [1, 2]}, cache=cache)(copy), []
        for name, (x, out) in cases.items():
            is_idle = False
            tuned(x, out)
            is_idle = True
            times.append(added(f"Two {name} arrays", lambda: tuned(x, out), lambda: copy(x, out, block=1)))
        if len(cases) == 1:
            return max(times) <= 3

        @triton.jit
        def kernel(x, out, n, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
            at = tl.arange(0, BLOCK)
            tl.store(out + at, tl.load(x + at, at < n), at < n)

        launch = kernel.run
        kernel.run = lambda *args, **kwargs: None if is_idle else launch(*args, **kwargs)
        configs = [triton.Config({"BLOCK": block}) for block in (8, 16)]
        wrappers = {
            "autotune.tuned": autotune.tuned(configs, key=["n"], cache=cache),
            "triton.autotune": triton.autotune(configs, key=["n"], do_bench=lambda call, quantiles: [1.0] * 3),
        }
        plain = functools.partial(lambda **config: kernel[(1,)](x, out, 8, **config), **configs[0].all_kwargs())
        for name, wrap in wrappers.items():
            is_idle, wrapped = False, wrap(kernel)
            wrapped[(1,)](x, out, 8)
            is_idle = True
            times.append(added(f"A Triton launch under {name}", lambda: wrapped[(1,)](x, out, 8), plain))
    return max(times[:3]) <= 3 and times[2] < times[3]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        first_call(sys.argv[2])
    else:
        parts = {"calls": calls, "speed": speed, "verdicts": verdicts}
        sys.exit(not all([parts[name]() for name in sys.argv[1:] or parts]))
