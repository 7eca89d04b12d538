"""Prints the best configuration that Kernel Tuner finds in some seconds: gpu_kernel_tuner.py T1.json SECONDS."""

import json
import sys
from pathlib import Path

from kernel_tuner import tune_kernel_T1

if __name__ == "__main__":
    path = Path(sys.argv[1])
    # Its own limit on evaluations would end the search long before the time is up.
    options = {"time_limit": float(sys.argv[2]), "max_fevals": 4000}
    results, _ = tune_kernel_T1(path, device=0, strategy="genetic_algorithm", strategy_options=options, output_T4=False)
    best = min((result for result in results if isinstance(result.get("time"), float)), key=lambda each: each["time"])
    parameters = json.loads(path.read_text())["ConfigurationSpace"]["TuningParameters"]
    print(json.dumps({parameter["Name"]: int(best[parameter["Name"]]) for parameter in parameters}))
