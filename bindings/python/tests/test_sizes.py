import functools
import re

import autotune
import numpy as np
import pytest
import subjects
from test_tune import was_in_process

SPACE = {"way": ["small", "large"]}


def usage(tuned):
    return re.search(r"```python\n(.*?)```", (tuned.out / "report.md").read_text("utf-8"), re.DOTALL)[1]


@pytest.mark.parametrize("workers", [True, False])
def test_each_size_of_a_list_gets_its_own_winner(sandbox, workers):
    tuned = autotune.tune(subjects.sized, SPACE, "2m", problem={"n": np.array([500, 20]), "on": True}, workers=workers)
    assert [(each.problem, each.config, each.verdict) for each in tuned.results] == [
        ({"n": 20, "on": True}, {"way": "small"}, "tie"),
        ({"n": 500, "on": True}, {"way": "large"}, "faster"),
    ]
    assert (tuned.table_configs, tuned.worst_loss, was_in_process(tuned.out)) == (None, None, not workers)
    table = autotune.Table(subjects.sized, ["n"], {"on": True})
    assert [table.choose(n) for n in (20, 21, 500)] == [{"way": "small"}, {}, {"way": "large"}]
    exec(usage(tuned), scope := {"autotune": autotune})
    assert scope["config"].source == "tuned"


@pytest.mark.parametrize("workers", [True, False])
def test_a_range_gives_a_table_that_the_reports_code_loads(sandbox, workers):
    tuned = autotune.tune(subjects.sized, SPACE, "2m", problem={"kind": "a"}, ranges={"n": (99, 101)}, workers=workers)
    assert tuned.table_configs == 2 and tuned.worst_loss >= 1 and "Report:" in str(tuned)
    assert {each.config["way"] for each in tuned.results} == {"small", "large"}
    for n, expected in {99: {"way": "small"}, 101: {"way": "large"}, 102: {}}.items():
        exec(usage(tuned), scope := {"autotune": autotune, "n": n})
        assert scope["config"] == expected


def test_the_type_of_the_result_follows_the_form_of_the_problem(sandbox):
    run = functools.partial(autotune.tune, subjects.sized, {"way": ["small"]}, workers=False)
    assert run(problem={"n": 5}).problem == run(problem={"n": [5]}).results[0].problem == {"n": 5}


def test_an_optional_second_argument_is_not_given_the_problem(sandbox):
    def setup(config, answer=7):
        return lambda: np.arange(answer + 1)

    assert autotune.tune(setup, {"a": [1]}, problem={"n": 5}).config == {"a": 1}
    with pytest.raises(TypeError, match=r"\(config, problem\)"):
        autotune.tune(setup, {"a": [1]}, problem={"n": [5, 6]})


@pytest.mark.parametrize(
    "arguments, error, words",
    [
        ({"problem": {"n": []}}, ValueError, "list of `n` is empty"),
        ({"problem": {"n": list(range(1, 5000))}}, ValueError, "problems above 1000"),
        ({"problem": {"n": [[1, 2]]}}, TypeError, "a value of n must be"),
        ({"problem": {"n": (16, 64)}}, TypeError, "ambiguous"),
        ({"problem": {"n": range(10**12)}}, TypeError, "ambiguous"),
        ({"ranges": {"n": range(16, 18)}}, TypeError, "both included"),
        ({"ranges": {"n": (16, 32, 64)}}, TypeError, "must be a pair"),
        ({"ranges": {"n": (16, 1e3)}}, TypeError, "the end of n must be a whole number"),
        ({"ranges": {"n": (0, 16)}}, ValueError, "the start of n must be from 1"),
        ({"ranges": {"n": (64, 16)}}, ValueError, "reversed"),
        ({"ranges": {"n": (16, 16)}}, ValueError, "only one size"),
        ({"ranges": {"n": (16, 2**62)}}, ValueError, "too large"),
        ({"ranges": dict.fromkeys("klmn", (1, 9))}, ValueError, "1 to 3 sizes"),
        ({"ranges": {"n": (1, 9)}, "problem": {"n": 5}}, ValueError, "`n`"),
        ({"ranges": (1, 9)}, TypeError, "ranges must be a dict"),
    ],
)
def test_bad_sizes_are_refused_before_anything_is_written(sandbox, arguments, error, words):
    with pytest.raises(error, match=words):
        autotune.tune(subjects.sized, SPACE, **arguments)
    assert not list(sandbox.folder.iterdir())
