"""`@autotune.tuned` on a GPU, beside `triton.autotune`. It is the stage `decorator` of run.py, and prints Markdown.

It needs the Python package, PyTorch and Triton. Under TRITON_INTERPRET=1 it tries its own first part on the CPU.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import autotune
import torch
import triton

sys.path.append(str(Path(__file__).resolve().parents[2] / "bindings/python/examples"))
import triton_kernels as kernels  # noqa: E402

ON_GPU = torch.cuda.is_available()
ROUNDS = 7


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - began


def milliseconds(call: Callable[[], object], **_: object) -> Any:
    return triton.testing.do_bench(call, return_mode="median") if ON_GPU else 1e3 * seconds(call)


def row(name: str, key: list[str], arguments: tuple[Any, ...], expected: Any) -> str:
    """Triton tunes second, so it finds every variant compiled, and its first call is flattered."""
    ours = getattr(kernels, f"{name}_kernel")
    space = ours._autotune_kernel.space
    configs = [triton.Config({}) for _ in space.points()]
    for config, point in zip(configs, space.points()):
        for parameter, value in space.keywords(point).items():
            (vars(config) if parameter.startswith("num_") else config.kwargs)[parameter] = value
    theirs = triton.autotune(configs, key, do_bench=None if ON_GPU else milliseconds)(ours.fn)

    def call(kernel: Any) -> Any:
        setattr(kernels, f"{name}_kernel", kernel)
        return getattr(kernels, name)(*arguments)

    first = [seconds(lambda: call(kernel)) for kernel in (ours, theirs)]
    torch.testing.assert_close(call(ours).float(), expected, rtol=0.01, atol=0.01 * float(expected.abs().mean()))
    ratios = [milliseconds(lambda: call(theirs)) / milliseconds(lambda: call(ours)) for _ in range(ROUNDS)]
    cells = [name, *(f"{each:.1f}" for each in first), f"{statistics.median(ratios):.3f}"]
    cells += [", ".join(f"{each:.3f}" for each in ratios), ours.report().split("\n\n")[1]]
    return f"| {' | '.join(cells)} |"


@autotune.tuned({"repeats": [4, 1]})
def repeated(x: Any, out: Any, *, repeats: int) -> None:
    # The variant with less work on the GPU keeps the host longer, so only events can find it.
    for _ in range(repeats):
        out[...] = x * 2
    time.sleep(2e-3 * (repeats == 1))


@autotune.tuned({"offset": [0, 1 << 40, 1]})
def gathered(x: Any, *, offset: int) -> Any:
    """The second variant ends its CUDA context, and the third is right."""
    return x[torch.arange(len(x), device=x.device) + offset // 2]


def check(what: str, holds: bool) -> None:
    print(f"\n{what}: {'yes' if holds else '**no**'}.")


def check_devices() -> None:
    x, out = torch.rand(2, 1 << 24, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        repeated(x, out)
    check("A captured call does not tune", repeated.report() is None)
    with torch.cuda.stream(torch.cuda.Stream()):
        repeated(x, out)
    check("PyTorch is timed on a side stream", repeated.config_for(x, out) == {"repeats": 1})
    gathered(x)
    report = gathered.report()
    trials = report.path.with_name("trials.csv").read_text() if report else ""
    check("A fault on the GPU is one failed trial", (trials.count(",crashed,"), trials.count(",ok,")) == (1, 2))
    try:
        import cupy
    except ImportError:
        return print("\n**Skipped:** CuPy, which is not installed.")
    x, out = cupy.ones((2, 1 << 24), "f4")
    repeated(x[::-1], out)
    check("CuPy is tuned", repeated.config_for(x[::-1], out) == {"repeats": 1})


def main() -> None:
    warnings.filterwarnings("error", ".*runs its default")
    n = 4096 if ON_GPU else 40
    a, b = torch.randn(2, n, n, device="cuda" if ON_GPU else "cpu")
    header = ["Kernel", "Our first call, s", "Triton's, s", "Triton's time over ours", "Every round", "Verdict"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    print(row("add", ["n"], (a, b), a + b))
    print(row("softmax", ["rows", "columns"], (a,), a.softmax(1)))
    print(row("product", ["M", "N", "K"], (a.half(), b.half()), a.half().float() @ b.half().float()))
    if ON_GPU:
        check_devices()


if __name__ == "__main__":
    main()
