import csv
import dataclasses
import functools
import json
import signal
import sys
import time
from pathlib import Path

import autotune
import numpy as np
import pytest
import subjects
from autotune._answers import Tolerance, answer, difference
from autotune._subject import Subject
from autotune._tune import default_of

SCRIPT = """
import sys, numpy as np, autotune
values = np.arange(2000.0)
def setup(config):
    return lambda: [np.sqrt(values) for _ in range(config["times"])][-1]
"""


def trials(tuned, parameter):
    with open(tuned.out / "trials.csv", encoding="utf-8") as file:
        return {row[parameter]: row for row in csv.DictReader(file)}


def was_in_process(out):
    return json.loads((out / "journal.jsonl").read_text().splitlines()[0]).get("in_process", False)


@pytest.mark.parametrize("is_importable", [True, False])
def test_the_variant_with_less_work_wins_and_is_found_again(sandbox, is_importable):
    setup = subjects.repeated if is_importable else lambda config: subjects.repeated(config)
    space, problem = {"times": np.array([1, 2, 8])}, {"n": 2000}
    options = {"default": {"times": 8}, "constraints": "times > 1", "revision": "a"}
    tuned = autotune.tune(setup, space, "1m", problem=problem, **options)

    assert (tuned.verdict, tuned.config, was_in_process(tuned.out)) == ("faster", {"times": 2}, not is_importable)
    assert 1 < tuned.speedup_low <= tuned.speedup <= tuned.speedup_high and str(tuned).startswith("Faster")
    assert "```python\nconfig = autotune.lookup(" in (tuned.out / "report.md").read_text()
    for name in [setup, tuned.name]:
        found = autotune.lookup(name, problem, default={"times": 8, "other": 1}, revision="a")
        assert (found, found.source) == ({"times": 2, "other": 1}, "tuned")
    missed = autotune.lookup(setup, {"n": 5}, default={"times": 8})
    assert (missed, missed.source) == ({"times": 8}, "default") and "n is 2000, not 5" in missed.reason
    assert autotune.lookup(setup, problem, revision="b") == {}


def test_no_variant_ends_a_run_in_workers(sandbox):
    expected = {
        "right": ("ok", ""),
        "chatty": ("ok", ""),
        "segfault": ("crashed", "subjects.py"),
        "hang": ("timed_out", ""),
        "raises": ("crashed", "ZeroDivisionError"),
        "exits": ("crashed", "SystemExit"),
        "unbuilt": ("build_failed", "no compiler"),
        "wrong": ("wrong", "the result[0] is 1.0, not 0.0; 2000 of 2000 values differ"),
    }
    tuned = autotune.tune(subjects.faulty, {"kind": list(expected)}, "1m")
    rows = trials(tuned, "kind")
    assert tuned.verdict == "tie" and rows.keys() == expected.keys()
    assert "6 of 8 trials failed" in str(tuned)
    for kind, (status, words) in expected.items():
        assert rows[kind]["status"] == status and words in rows[kind]["detail"], kind


@pytest.mark.parametrize("kind", ["half reused", "half fresh", "hoisted"])
def test_a_variant_cannot_pass_on_earlier_work(kind):
    subject = Subject(subjects.faulty, {"kind": "right"}, Tolerance(None, None))
    subject.take_reference()
    call, right = subject.build({"kind": kind}), subject.build({"kind": "right"})
    left_behind = [np.sqrt(subjects.VALUES) for _ in range(2)]
    del left_behind
    assert subject.fault(call, call.result()) and subject.fault(right, right.result()) is None


@pytest.mark.parametrize("finish", [np.copy, np.sum])
def test_a_variant_that_needs_the_defaults_leftovers_gives_way_to_the_next(sandbox, finish):
    tuned = autotune.tune(functools.partial(subjects.buffered, finish), {"way": ["plain", "good", "half"]}, "2m")
    assert (tuned.config, tuned.verified) == ({"way": "good"}, True)
    assert trials(tuned, "way")["half"]["detail"].startswith("alone in a fresh process: the result")


@pytest.mark.parametrize("finish, verified", [(np.copy, False), (np.sum, False), (np.asarray, True)])
def test_in_process_a_result_is_verified_only_if_poison_reaches_it(sandbox, finish, verified):
    setup = functools.partial(subjects.buffered, finish)
    tuned = autotune.tune(setup, {"way": ["plain", "good", "half"]}, "1m", workers=False)
    assert tuned.verified == verified and (tuned.config == {"way": "good"} or not verified)
    for said in [str(tuned), autotune.lookup(setup).reason]:
        assert ("unverified" in said) != verified


def test_a_winner_that_escapes_the_poison_is_unverified_though_the_default_does_not(sandbox):
    def setup(config):
        return subjects.buffered(np.copy if config["way"] == "half" else np.asarray, config)

    assert not autotune.tune(setup, {"way": ["plain", "half"]}, "1m").verified


def test_a_default_of_zeros_is_unverified(sandbox):
    tuned = autotune.tune(functools.partial(subjects.buffered, np.zeros_like), {"way": ["plain"]}, "1m")
    assert not tuned.verified and "all zeros" in str(tuned) and "unverified" in sandbox.autotune("cache", "list")


@pytest.mark.parametrize("dtype", [float, int])
def test_a_default_that_leaves_a_border_alone_still_catches_a_lazy_variant(dtype):
    values, output = np.arange(99, dtype=dtype), np.zeros(99, dtype)

    def setup(config):
        n = config["n"]
        return lambda: np.add(values[: n - 2], values[2:n], out=output[1 : n - 1]).base

    subject = Subject(setup, {"n": 99}, Tolerance(None, None))
    right, lazy = subject.build({"n": 99}), subject.build({"n": 50})
    assert subject.fault(right, right.result()) is None and "the result[49]" in subject.fault(lazy, lazy.result())


def test_a_call_in_place_is_reset_outside_the_clock(sandbox):
    def setup(config):
        values = np.zeros(3)

        def call():
            time.sleep(config["call"])
            return np.add(values, 1, out=values)

        return call, lambda: values.fill(0) or time.sleep(0.006 - 2 * config["call"])

    tuned = autotune.tune(setup, {"call": [0.003, 0.0]}, 20)
    assert (tuned.verdict, tuned.config) == ("faster", {"call": 0.0})


def test_a_variant_that_spoils_the_inputs_of_this_process_stops_the_run(sandbox):
    values = np.ones(5000)

    def setup(config):
        return lambda: np.add(values, config["k"] == 1, out=values if config["k"] == 1 else None)

    with pytest.raises(RuntimeError, match="changed the inputs, one of .*{'k': 1}"):
        autotune.tune(setup, {"k": [0, 1, 2]})


@dataclasses.dataclass
class Pair:
    total: float
    label: str


@pytest.mark.parametrize(
    "actual, expected, tolerance, fault",
    [
        ({"a": [1.0000001, np.nan]}, {"a": (1.0, np.nan)}, (None, None), None),
        ({"a": [1.0, 3.0]}, {"a": [1.0, 2.0]}, (None, None), "the result['a'][1] is 3.0, not 2.0"),
        (np.eye(2), np.ones((2, 2)), (None, None), "the result[0, 1] is 0.0, not 1.0; 2 of 4 values differ"),
        (np.ones(3), np.ones((3, 1)), (None, None), "the result has shape (3,), not (3, 1)"),
        (10**9 + 1, 10**9, (None, None), "the result is 1000000001, not 1000000000"),
        (10**30 + 1, 10**30, (None, None), "the result is"),
        (np.uint8(3), np.uint8(5), (None, 1), "the result is 3, not 5 (by up to 2.0e+00"),
        (1.01, 1.0, (0.02, None), None),
        (np.nan, 1.0, (1, 1), "the result is nan"),
        ([1], [1, 2], (None, None), "the result[1] is missing"),
        (None, 1.0, (None, None), "the result is None"),
        (Pair(1.0, "x"), Pair(1.0, "y"), (None, None), "the result.label is 'x', not 'y'"),
    ],
)
def test_the_first_difference_is_named(actual, expected, tolerance, fault):
    found = difference(actual, answer(expected), Tolerance(*tolerance))
    assert found is None if fault is None else found.startswith(fault)


@pytest.mark.parametrize(
    "setup, words",
    [
        (lambda config: lambda: None, "check=False"),
        (lambda config: np.random.default_rng().random(5).copy, "Seed the inputs"),
        (lambda config: lambda values=np.ones(3): np.abs(values, out=values), "reads what it returns"),
        (lambda config: lambda values=np.ones(3): np.add(values, 1, out=values), r"\(call, reset\)"),
        (lambda config: object, "type object cannot be compared"),
        (lambda config: np.ones(3), "setup must return the callable"),
        (lambda config: lambda: map(abs, [1]), "lazy"),
    ],
)
def test_a_default_that_cannot_be_judged_stops_the_run(sandbox, setup, words):
    with pytest.raises(RuntimeError, match=words):
        autotune.tune(setup, {"a": [1, 2]}, 5)


def test_an_unchecked_kernel_is_marked_unverified(sandbox):
    tuned = autotune.tune(lambda config: lambda: time.sleep(1e-4), {"a": [1, 2]}, 60, check=False, name="nap")
    assert not tuned.verified and "unverified" in str(tuned)
    assert "unverified" in (tuned.out / "report.md").read_text().lower()
    assert "unverified" in sandbox.autotune("cache", "list")


def test_a_default_of_true_is_not_taken_for_one():
    chosen = [default_of({"a": [1, True, 1.0, 2]}, {"a": each})["a"] for each in [True, 1.0, 1, 2.0]]
    assert list(map(repr, chosen)) == ["True", "1.0", "1", "2"]


@pytest.mark.parametrize(
    "arguments, error, words",
    [
        ({"space": {"times": "12"}}, TypeError, "must be a list"),
        ({"space": {"times": [(1, 2)]}}, TypeError, "a value of times must be"),
        ({"space": {"times": range(10**12)}}, ValueError, "1 to 100000 values"),
        ({"default": {"times": 3}}, ValueError, "times=3 is not in the space"),
        ({"constraints": ["time > 1"]}, ValueError, "did you mean `times`"),
        ({"budget": "soon"}, ValueError, "budget"),
        ({"revision": 2}, TypeError, "revision must be a string"),
        ({"strategy": "luck"}, ValueError, "strategy"),
        ({"name": "gauss3d"}, ValueError, "built-in"),
        ({"setup": functools.partial(print, np.ones(9)[::3]), "workers": True}, ValueError, "strided"),
        ({"resume": True}, ValueError, "resume needs out"),
        ({"setup": lambda config: abs, "workers": True}, ValueError, "workers cannot import setup"),
    ],
)
def test_a_bad_description_is_refused_before_anything_is_written(sandbox, arguments, error, words):
    with pytest.raises(error, match=words):
        autotune.tune(**{"setup": subjects.repeated, "space": {"times": [1, 2]}, **arguments})
    assert not list(sandbox.folder.iterdir())


def test_a_script_without_a_guard_is_told_to_add_one(sandbox):
    Path("script.py").write_text(SCRIPT + "autotune.tune(setup, {'times': [4, 1]})")
    assert 'put it under if __name__ == "__main__"' in sandbox.run(sys.executable, "script.py", status=1)


def test_a_global_that_workers_would_see_otherwise_is_named(sandbox):
    guarded = "if __name__ == '__main__':\n    values = np.arange(5.0)\n    autotune.tune(setup, {'times': [4, 1]})"
    Path("script.py").write_text(SCRIPT + guarded)
    assert "values is float64 of shape (5,) where tune()" in sandbox.run(sys.executable, "script.py", status=1)


def test_a_module_that_is_run_with_dash_m_gets_workers(sandbox):
    guarded = "if __name__ == '__main__':\n    print(autotune.tune(setup, {'times': [8, 1]}, out='run').name)"
    Path("script.py").write_text(SCRIPT + guarded)
    assert sandbox.run(sys.executable, "-m", "script") == "script.setup\n" and not was_in_process(Path("run"))


def test_a_resumed_run_keeps_its_budget_and_its_check(sandbox):
    run = functools.partial(autotune.tune, subjects.repeated, {"times": [1]}, out="run", resume=True, workers=False)
    run(budget="10m", check=False)
    run(check=False)
    assert Path("run/journal.jsonl").read_text().count('"budget_s":600.0') == 2
    with pytest.raises(ValueError, match="its check is"):
        run()


def test_a_notebooks_function_is_tuned_in_process(sandbox):
    sandbox.python(SCRIPT + "assert autotune.tune(setup, {'times': [8, 1]}, 60, out='run').verdict == 'faster'")
    assert was_in_process(Path("run"))


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
@pytest.mark.parametrize("workers", [True, False])
def test_ctrl_c_keeps_the_run_and_it_can_be_resumed(sandbox, workers):
    Path("script.py").write_text(f"""{SCRIPT}
if __name__ == "__main__":
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print(autotune.tune(setup, {{"times": [32, 1]}}, 60, out="run", resume=True, workers={workers}).verdict)
""")
    journal = Path("run/journal.jsonl")
    with sandbox.start(sys.executable, "script.py") as process:
        while process.poll() is None and not (journal.exists() and journal.read_text().count("\n") > 3):
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        assert "resume=True" in process.communicate()[1]
    assert Path("run/report.md").exists() and was_in_process(Path("run")) != workers
    assert sandbox.run(sys.executable, "script.py") == "faster\n"
