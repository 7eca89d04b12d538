import doctest
import importlib
import json
import re
import sys
import textwrap
from pathlib import Path

import autotune
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
ROOT = Path(__file__).parents[3]
FILTERS = [f"._filters.{name}" for name in ("convolution", "derivatives", "gaussian", "separable")]
MANUAL = {
    f"{page.name}-{number}": textwrap.dedent(code)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if not page.name.startswith("tutorial-")  # Their files depend on each other, so .ci/manual runs them.
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL), 1)
}


def test_python_loads_what_the_command_stored(sandbox, few_rounds):
    (sandbox.folder / "autotune.py").write_text("raise SystemExit('a file of the user was imported')")
    (sandbox.folder / "space.toml").write_text("[parameters]\nschedule = ['guided', 'static']")
    flags = ["--budget", "1m", "--space", "space.toml", "--json"]
    blur = sandbox.autotune("gauss3d", "--shape", "8x20x30", "--sigma", "0,2,2", "--mode", "nearest", *flags)
    total = sandbox.autotune("reduce", "--op", "sum", "--len", "5000", *flags)
    plans = [
        (blur, autotune.GaussianFilter((8, 20, 30), 2, mode="nearest", axes=(1, 2))),
        (blur, autotune.GaussianFilter((30, 20, 8), (2, 2, 0), mode="nearest", dtype="u2", layout="F")),
        (total, autotune.Reduction("sum", 5000)),
    ]
    for printed, plan in plans:
        assert (plan.config.source, plan.config) == ("tuned", json.loads(printed)["results"][0]["config"])
    assert autotune.Reduction("sum", 5000, cache=sandbox.folder / "other").config.source == "default"


def test_the_command_has_its_name_version_and_exit_statuses(sandbox):
    assert sandbox.autotune("--version").split() == ["autotune", autotune.__version__]
    assert "Usage: autotune" in sandbox.run(sys.executable, "-m", "autotune", "--help")
    assert "missing.toml" in sandbox.autotune("tune", "missing.toml", status=2)


def test_the_command_needs_no_numpy_and_every_name_is_there(sandbox):
    sandbox.python("import sys, autotune.__main__; assert 'numpy' not in sys.modules")
    assert all(getattr(autotune, name).__doc__ for name in autotune.__all__)


@pytest.mark.parametrize("module", ["", "._choice", "._decorator", "._reduce", "._table", "._tune", *FILTERS])
def test_the_docstrings_examples_hold(sandbox, module):
    failed, attempted = doctest.testmod(importlib.import_module("autotune" + module))
    assert attempted and not failed


@pytest.mark.parametrize("block", MANUAL)
def test_the_manuals_examples_run(sandbox, few_rounds, block):
    (sandbox.folder / "example.py").write_text(MANUAL[block], "utf-8")
    sandbox.run(sys.executable, "example.py")


def test_nothing_but_the_documented_names_is_public():
    def public(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    assert public(autotune) == set(autotune.__all__) >= {name for name in vars(autotune) if not name.startswith("_")}
    assert public(autotune.GaussianFilter((4,), 1)) == public(autotune.Reduction("sum", 4)) == {"config"}
    assert public(autotune.Table("absent", ["n"])) == {"choose", "configs", "lookup"}
    assert public(autotune.lookup("absent")) - public({}) == {"source", "reason"}


def test_the_dask_example_matches_the_one_piece_result(sandbox):
    pytest.importorskip("dask")
    assert "equal to the one-piece result: True" in sandbox.run(sys.executable, EXAMPLES / "dask_overlap.py")


def test_the_tuning_example_finds_its_result_again(sandbox):
    printed = sandbox.run(sys.executable, EXAMPLES / "tune_function.py", "2m")
    assert "Faster" in printed and "tuned" in printed.splitlines()[-1]
