import re
import subprocess
import sys
from pathlib import Path

import autotune
import pytest
import subjects

PROBLEMS = [
    "gauss3d --shape 4x6x8x3 --sigma 1,1,2,0 --mode wrap --radius 2,2,3,0 --dtype f64",
    "conv3d --shape 8x9 --taps 3x5 --mode constant --cval 1.5",
    "reduce --op dot --len 5000 --dtype i32",
    "reduce-axis --op nanmax --shape 30x40 --axis 0",
]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_python_in_a_built_ins_report_loads_its_result(sandbox, few_rounds, problem):
    Path("space.toml").write_text("[parameters]\nthreads = [1]")
    sandbox.autotune(*problem.split(), "--space", "space.toml", "--out", "out")
    code = re.search(r"```python\n(.*?)```", Path("out/report.md").read_text("utf-8"), re.DOTALL)[1]
    shape, dtype = re.search(r"of shape (\[.*\]) and type (\w+)", code).groups()
    arrays = f"volume = values = a = b = np.ones({shape}, '{dtype}'); weights = np.random.default_rng(0).random((3, 5))"
    with sandbox.start(
        sys.executable, "-c", f"import autotune, numpy as np\n{arrays}\n{code}", AUTOTUNE_LOG="1"
    ) as run:
        assert ": tuned" in run.communicate()[1]


def test_advice_is_in_pythons_terms_and_works_as_given(sandbox, few_rounds):
    def tune(**settings):
        return autotune.tune(subjects.repeated, {"times": [8, 1]}, workers=False, progress=False, **settings)

    printed = str(tune(budget=1e-6, out="run"))
    report = Path("run/report.md").read_text("utf-8")
    assert "--budget" not in printed + report and "--resume" not in printed + report
    assert f"Python {sys.version.split()[0]}" in report and "subjects.py" in report
    with pytest.raises(ValueError, match='continue that run with out="run", resume=True'):
        tune(out="run")
    assert eval(f"tune({printed.splitlines()[-1]})").verdict == "faster"


def test_a_report_names_the_script_and_not_its_arguments(sandbox, few_rounds):
    call = "autotune.tune(lambda config: lambda: sum(range(9999)), {'v': [1]}, name='k', out='run', workers=False)"
    Path("train.py").write_text(f"import autotune\n{call}")
    subprocess.run([sys.executable, "train.py", "--token=hunter2"], check=True)
    assert "| Program | train.py |" in Path("run/report.md").read_text("utf-8")
    assert not any("hunter2" in file.read_text("utf-8") for file in Path("run").iterdir())
