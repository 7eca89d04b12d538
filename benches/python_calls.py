"""What a warm call from Python costs in all, on arrays so small that the kernel's own time hardly counts."""

import json
import statistics
import tempfile
import timeit
from pathlib import Path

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
    "table.choose(500)",
    "table.choose(numpy_size)",
    "table.choose(n=500)",
    "table.choose(5000)",
]


def example_table() -> autotune.Table:
    """Five configurations for n up to 1024. They replace the entry of a short run, which names this machine."""
    with tempfile.TemporaryDirectory() as folder:
        cache, out = Path(folder, "cache"), Path(folder, "run")
        autotune.tune(lambda config: np.ones(9).copy, {"tile": [1]}, name="tiled", cache=cache, out=out, progress=False)
        (file,) = cache.glob("*.json")
        contents = json.loads(file.read_text())
        shared = contents["entries"][0] | {"range": [{"name": "n", "low": 16, "high": 1024}]}
        configs = {round(16 * 64 ** (at / 19)): {"tile": 4 << at // 4, "unroll": 4, "order": "ij"} for at in range(20)}
        contents["entries"] = [shared | {"problem": {"n": n}, "config": config} for n, config in configs.items()]
        file.write_text(json.dumps(contents))
        return autotune.Table("tiled", ["n"], default={"tile": 1}, cache=cache)


table, numpy_size = example_table(), np.int64(500)
assert len(table.configs) == 5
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
