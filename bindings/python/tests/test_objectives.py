import math
import zlib

import autotune
import numpy as np
import pytest

DATA = b"".join(b"%d\n" % number for number in range(3000))


def packer(config):
    return lambda: zlib.compress(DATA[: -1 if config["level"] == 2 else None], config["level"])


def test_a_metric_is_a_function_of_the_result_and_the_decoded_answers_are_compared(sandbox):
    settings = {"metrics": {"bytes": len}, "decode": zlib.decompress, "minimize": ["bytes", "level"]}
    tuned = autotune.tune(packer, {"level": [0, 1, 2]}, "2m", workers=True, **settings)
    assert (tuned.config, tuned.verdict, tuned.verified) == ({"level": 1}, "faster", True)
    sizes = [(config["level"], metrics["bytes"]) for config, metrics in tuned.front]
    assert sizes == [(level, len(zlib.compress(DATA, level))) for level in (1, 0)]
    assert tuned.metrics["error"] == 0 and autotune.lookup(packer) == {"level": 1}


def test_the_error_is_a_metric_that_a_requirement_can_limit(sandbox):
    def setup(config):
        return lambda: np.full(5, 100 + config["off"])

    settings = {"maximize": "off", "require": "error <= 0.02"}
    tuned = autotune.tune(setup, {"off": [0.0, 1.0, 5.0]}, "2m", **settings)
    assert (tuned.config, tuned.metrics["error"], tuned.speedup) == ({"off": 1.0}, 0.01, None)
    assert autotune.tune(setup, {"off": [0.0, 1.0]}, "2m", maximize="off").config == {"off": 0.0}


def test_a_metric_that_is_no_number_fails_its_trial_and_nothing_may_be_feasible(sandbox):
    def setup(config):
        return lambda: [config["a"]]

    metrics = {"m": lambda result: {0: 1, 1: math.nan, 2: "3"}[result[0]]}
    tuned = autotune.tune(setup, {"a": [0, 1, 2]}, "2m", metrics=metrics, require="m < 1", check=False)
    trials = (tuned.out / "trials.csv").read_text("utf-8")
    assert tuned.verdict == "infeasible" and "`m` is NaN" in trials and "gave '3', which is not a number" in trials


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"minimize": "byts", "metrics": {"bytes": len}}, ValueError, "bytes"),
        ({"require": "error < 1", "check": False}, ValueError, "error"),
        ({"metrics": {"time": len}}, ValueError, "taken"),
        ({"metrics": ["bytes"]}, TypeError, "dict"),
        ({"maximize": len}, TypeError, "string"),
    ],
)
def test_a_mistake_is_refused(sandbox, settings, error, words):
    with pytest.raises(error, match=words):
        autotune.tune(packer, {"level": [1]}, **settings)
