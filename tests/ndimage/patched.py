"""A pytest plugin that runs SciPy's own tests of its filters on ours. The bed `scipy` of .ci/full uses it.

The run passes if the tests that fail are exactly those of `differences.toml`.
"""

import fnmatch
import functools
import tomllib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import autotune
import pytest
from scipy import ndimage
from scipy._lib._array_api import xp_capabilities_table

DIFFERENCES = tomllib.loads(Path(__file__).with_name("differences.toml").read_text())["difference"]
called: set[str] = set()
outcomes: dict[str, bool] = {}


def noting(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        called.add(function.__name__)
        return function(*args, **kwargs)

    return wrapped


for name in set(autotune.__all__) & set(ndimage._filters.__all__):
    ours = noting(getattr(autotune, name))
    # The tests look up which array libraries each function supports.
    xp_capabilities_table[ours] = xp_capabilities_table[getattr(ndimage, name)]
    setattr(ndimage, name, ours)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" and (called or report.failed):
        outcomes[report.nodeid.rpartition("::")[2]] = report.passed
    called.clear()


def pytest_sessionfinish(session: pytest.Session) -> None:
    failed = {test for test, passed in outcomes.items() if not passed}
    print(f"\n{len(outcomes) - len(failed)} of the {len(outcomes)} tests that call these filters pass.")
    explained: Counter[str] = Counter()
    faults = [] if outcomes else ["no test called them"]
    for difference in DIFFERENCES:
        matches = {pattern: fnmatch.filter(failed, pattern.replace("[", "[[]")) for pattern in difference["tests"]}
        faults += [f"{pattern} is listed, and does not fail" for pattern, tests in matches.items() if not tests]
        tests = {test for tests in matches.values() for test in tests}
        print(f"{len(tests):5} fail: {difference['reason']}")
        explained.update(tests)
    faults += [f"{test} fails, and is not listed" for test in sorted(failed - set(explained))]
    print(*faults, sep="\n")
    session.exitstatus = int(bool(faults))
