#!/usr/bin/env python3
"""What the table of examples/sgemm loses against tuning each size alone: benches/sgemm_table.py BINARY [SEED].

It tunes the range for five minutes. It then picks ten sizes that the run did not tune, one from each tenth of the range
on a logarithmic scale. Each is tuned alone for a minute with an empty cache, and an experiment races that winner
against the table's choice. It all takes at most 17 minutes.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

KERNEL = Path(__file__).resolve().parent.parent / "examples" / "sgemm" / "kernel.toml"
LOW, HIGH, SIZES = 16, 1024, 10


def settings(config: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {json.dumps(value)}" for name, value in config.items())


def untuned_sizes(tuned: set[int], seed: int) -> list[int]:
    draw, sizes = random.Random(seed), []
    for tenth in range(SIZES):
        first, beyond = (round(LOW * (HIGH / LOW) ** (end / SIZES)) for end in (tenth, tenth + 1))
        free = [n for n in range(first, beyond) if n not in tuned]
        sizes.append(draw.choice(free))
    return sizes


def main(binary: Path, seed: int, folder: Path) -> None:
    def autotune(*arguments: object) -> Any:
        command = [str(binary), *map(str, arguments), "--json"]
        return json.loads(subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL))

    run = autotune("tune", KERNEL, "--budget", "5m", "--seed", seed, "--cache", "table")
    table, tuned = run["table"], {result["problem"]["n"] for result in run["results"]}
    print(f"{table['configs']} configurations, from {len(tuned)} sizes")
    for name in ["gain", "typical_loss", "worst_loss"]:
        print(f"  the run's own {name}: {table[name]:.3f} ({table[name + '_low']:.3f} to {table[name + '_high']:.3f})")

    for n in untuned_sizes(tuned, seed):
        chosen = autotune("cache", "show", "sgemm", "--set", f"n={n}", "--cache", "table")["config"]
        alone = autotune("tune", KERNEL, "--set", f"n={n}", "--seed", seed, "--cache", n)["results"][0]["config"]
        (folder / "race.toml").write_text(
            f"question = 'What does the table lose?'\nkernel = {json.dumps(str(KERNEL))}\nproblems = [{{ n = {n} }}]\n"
            f"[variants]\ntable = {{ {settings(chosen)} }}\nalone = {{ {settings(alone)} }}\n"
        )
        case = autotune("experiment", "race.toml", "--budget", "20s")["results"][0]["cases"][1]
        loss = f"{case['speedup']:.3f} ({case['speedup_low']:.3f} to {case['speedup_high']:.3f})"
        print(f"n={n}: {loss}; table [{settings(chosen)}], alone [{settings(alone)}]", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(prefix="autotune-") as name:
        main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) > 2 else 0, Path(name))
