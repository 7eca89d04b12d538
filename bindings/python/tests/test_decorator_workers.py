"""`@tuned` in programs of their own: workers, scripts, ranks and edits."""

import csv
import sys

import pytest

pytestmark = pytest.mark.usefixtures("few_rounds")

KERNEL = """
import ctypes, os, time
import autotune, numpy as np

FACTOR = 2

def factor():
    return FACTOR

@autotune.tuned({"how": HOW}, budget="12s")
def scale(x, out, *, how):
    time.sleep({"slow": 0.005, "hangs": 1000}.get(how, 0))
    if how == "crashes":
        ctypes.string_at(0)
    out[...] = x * (3 if how == "lies" else factor()) / (how != "raises" or None)

def main():
    x, out = np.arange(1.0, 100), np.zeros(99)
    before = scale.config_for(x, out)
    scale(x, out)
    assert (out == FACTOR * x).all()
    print(before.source, scale.config_for(x, out)["how"], "caller's process" not in scale.report(), before.reason)
"""
QUICK = KERNEL.replace("HOW", '["slow", "fast"]')
GUARD = 'if __name__ == "__main__":\n    main()\n'


def test_no_variant_ends_a_run(sandbox):
    code = KERNEL.replace("HOW", '["slow", "crashes", "hangs", "lies", "raises", "fast"]')
    (sandbox.folder / "kernel.py").write_text(code)
    assert sandbox.python("import kernel; kernel.main()").startswith("default fast True")
    (trials,) = sandbox.cache.glob("runs/*/*/trials.csv")
    statuses = {row["how"]: row["status"] for row in csv.DictReader(trials.read_text().splitlines())}
    failures = {"crashes": "crashed", "hangs": "timed_out", "lies": "wrong", "raises": "build_failed"}
    assert statuses == {"slow": "ok", "fast": "ok", **failures}


@pytest.mark.parametrize(
    "ending, is_isolated", [(GUARD, True), ("main()\n", False), ("main()\n" + GUARD.replace("main()", "pass"), False)]
)
def test_only_a_guarded_script_is_imported(sandbox, ending, is_isolated):
    (sandbox.folder / "script.py").write_text(QUICK + "open('starts', 'a').write('x')\n" + ending)
    assert sandbox.run(sys.executable, "script.py").startswith(f"default fast {is_isolated}")
    # One worker searches, and another confirms.
    assert len((sandbox.folder / "starts").read_text()) == (3 if is_isolated else 1)


def test_a_worker_empties_no_file(sandbox):
    (sandbox.folder / "script.py").write_text(
        QUICK + "log = open('log', 'w')\n" + GUARD.replace("main()", "print(1, file=log, flush=True); main()")
    )
    assert sandbox.run(sys.executable, "script.py").startswith("default fast False")
    assert (sandbox.folder / "log").read_text() == "1\n"


def test_a_module_that_is_being_imported_is_not_imported_again(sandbox):
    (sandbox.folder / "kernel.py").write_text(QUICK + "main()")
    assert sandbox.python("import kernel").startswith("default fast False")


def test_a_worker_that_would_give_another_answer_is_not_used(sandbox):
    (sandbox.folder / "kernel.py").write_text(QUICK.replace("return FACTOR", "return TABLE[0]") + "TABLE = [0]")
    assert sandbox.python("import kernel; kernel.TABLE[0] = 2; kernel.main()").startswith("default fast False")


def test_ranks_that_start_together_tune_once_and_an_edit_is_tuned_again(sandbox):
    (sandbox.folder / "script.py").write_text(QUICK + GUARD)
    ranks = [sandbox.start(sys.executable, "script.py") for _ in range(3)]
    assert [rank.communicate()[0].split()[1] for rank in ranks] == ["fast"] * 3
    assert len(list(sandbox.cache.glob("runs/*/*/report.md"))) == 1
    assert sandbox.run(sys.executable, "script.py").startswith("tuned fast")
    (sandbox.folder / "script.py").write_text(QUICK.replace("return FACTOR", "return abs(FACTOR)") + GUARD)
    printed = sandbox.run(sys.executable, "script.py")
    assert printed.startswith("default fast") and "script.factor has changed" in printed
