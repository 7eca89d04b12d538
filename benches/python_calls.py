"""What a warm call from Python costs in all, on arrays so small that the kernel's own time hardly counts."""

import statistics
import timeit

import autotune
import numpy as np

ROUNDS, CALLS = 101, 2000
CASES = [
    "autotune.gaussian_filter(volume, 1.0)",
    "autotune.gaussian_filter(volume, 1.0, output=output)",
    "autotune.gaussian_filter(volume, [1.0, 1.0, 1.0])",
    "blur(volume, output)",
    "autotune.sum(values)",
    "autotune.sum(values, max_threads=1)",
    "autotune.dot(values, values)",
    "total(values)",
]

volume, values = np.ones((1, 1, 8), np.float32), np.ones(8, np.float32)
output = np.empty_like(volume)
blur, total = autotune.GaussianFilter(volume.shape, 1.0), autotune.Reduction("sum", values.size)
# One call on many such volumes, which the native code goes through: the kernel's own time.
batch = np.ones((CALLS, 1, 1, 8), np.float32)
batch_blur, batch_output = autotune.GaussianFilter(batch.shape, 1.0, axes=(1, 2, 3)), np.empty_like(batch)


def microseconds(code: str, calls: int) -> float:
    return timeit.timeit(code, number=calls, globals=globals()) / CALLS * 1e6


print("| Call | In all, µs | Added, µs (quartiles) |\n|---|---|---|")
for case in CASES:
    is_filter = "volume" in case
    rounds = [
        (microseconds(case, CALLS), microseconds("batch_blur(batch, batch_output)", 1) if is_filter else 0)
        for _ in range(ROUNDS)
    ]
    low, added, high = statistics.quantiles(whole - kernel for whole, kernel in rounds)
    print(f"| `{case}` | {statistics.median(whole for whole, _ in rounds):.2f} | {added:.2f} ({low:.2f}-{high:.2f}) |")
