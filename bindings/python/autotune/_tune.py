"""Tuning Python code."""

import itertools
import tempfile
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar, overload

from . import _code, _native, _sizes, _worker
from ._answers import Tolerance
from ._choice import Folder, Value, name_of, value, values, whole
from ._subject import Metric, ProblemSetup, Setup, Subject, takes_problem
from ._tuned import Tuned, TunedSizes

if TYPE_CHECKING:
    from typing_extensions import Unpack

MOST_VALUES = 100_000

T = TypeVar("T")


class Settings(TypedDict, total=False):
    """The keywords of `tune` that do not decide the type of its result."""

    name: str | None
    default: Mapping[str, Value] | None
    constraints: str | Iterable[str]
    metrics: Mapping[str, Metric] | None
    minimize: str | Iterable[str]
    maximize: str | Iterable[str]
    require: str | Iterable[str]
    decode: Callable[[Any], object] | None
    revision: str
    check: bool
    rtol: float | None
    atol: float | None
    workers: bool | None
    strategy: str | None
    seed: int | None
    out: Folder | None
    resume: bool
    cache: Folder | None
    progress: bool


class Request(NamedTuple):
    name: str
    parameters: list[tuple[str, list[Value]]]
    default: dict[str, Value]
    constraints: list[str]
    lists: list[tuple[str, list[Value]]]
    ranges: list[tuple[str, int, int]]
    revision: str
    budget: str | None
    strategy: str | None
    seed: int | None
    out: Path | None
    resume: bool
    cache: Path | None
    check: bool
    progress: bool
    code: dict[str, str]
    file: str | None
    metrics: tuple[str, ...] = ()
    goals: tuple[tuple[str, bool], ...] = ()
    require: tuple[str, ...] = ()
    first_call_compilers: int | None = None
    notes: tuple[str, ...] = ()


@overload
def tune(
    setup: Setup | ProblemSetup,
    space: Mapping[str, Iterable[Value]],
    budget: float | str | timedelta | None = None,
    *,
    problem: Mapping[str, Value] | None = None,
    **settings: "Unpack[Settings]",
) -> Tuned: ...
@overload
def tune(
    setup: ProblemSetup,
    space: Mapping[str, Iterable[Value]],
    budget: float | str | timedelta | None = None,
    *,
    problem: Mapping[str, Value | Iterable[Value]] | None = None,
    ranges: Mapping[str, tuple[int, int]] | None = None,
    **settings: "Unpack[Settings]",
) -> TunedSizes: ...
def tune(
    setup: Setup | ProblemSetup,
    space: Mapping[str, Iterable[Value]],
    budget: float | str | timedelta | None = None,
    *,
    name: str | None = None,
    problem: Mapping[str, Value | Iterable[Value]] | None = None,
    ranges: Mapping[str, tuple[int, int]] | None = None,
    default: Mapping[str, Value] | None = None,
    constraints: str | Iterable[str] = (),
    metrics: Mapping[str, Metric] | None = None,
    minimize: str | Iterable[str] = (),
    maximize: str | Iterable[str] = (),
    require: str | Iterable[str] = (),
    decode: Callable[[Any], object] | None = None,
    revision: str = "",
    check: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    workers: bool | None = None,
    strategy: str | None = None,
    seed: int | None = None,
    out: Folder | None = None,
    resume: bool = False,
    cache: Folder | None = None,
    progress: bool = True,
) -> Tuned | TunedSizes:
    """Finds the fastest configuration in ``space``, writes a report, and stores the winner for `lookup` to find.

    ``setup(config)`` is not timed. It returns the callable to time, whose result must agree with the default's. For a
    call that works in place, it returns ``(call, reset)``: ``reset`` restores the input before each call, untimed.

    If ``setup`` needs two arguments, it is called as ``setup(config, problem)``, with a dict of one value for each
    size. Lists and ranges of sizes need that form, and their result is a `TunedSizes`.

    >>> def setup(config):
    ...     return lambda: sum(sum(range(at, at + config["block"])) for at in range(0, 4096, config["block"]))
    >>> tuned = tune(setup, {"block": [1, 512]}, name="blocks", budget="1m", workers=False, progress=False)
    >>> tuned.verdict, tuned.config
    ('faster', {'block': 512})

    Args:
        space: Each parameter's values. The first is its default, unless ``default`` names another.
        budget: The time to spend in all: seconds, or text such as ``"10m"``. The default is a minute, or the
            resumed run's.
        name: The kernel's name in the cache. The default is ``setup``'s module and name.
        problem: Named sizes, which are part of the entry's key. Each value of a list is tuned, and several lists give
            every combination.
        ranges: For up to three sizes, the first and the last value that the kernel must serve. The tuner picks the
            ones to measure, and stores a `Table` for them all.
        constraints: Expressions that a configuration must meet, such as ``"unroll % accumulators == 0"``.
        metrics: For each name, a function that gets a call's result and gives a number. It is not timed.
        minimize, maximize: What to seek in place of the shortest time: an expression of the metrics, ``time``,
            ``cpu_time``, ``peak_memory``, ``error``, the parameters and the sizes. Several ask for the front, and
            the first decides what is stored. Those of ``minimize`` come first.
        require: Conditions that a variant's metrics must meet, such as ``"bytes <= 300_000"``.
        decode: Turns a result into the answer that is compared, as decompressing does. It is not timed.
        revision: Change it with what the kernel uses besides its Python code, such as a compiled library.
        check: Whether to compare results. Without it, the report and the cache say ``unverified``.
        rtol, atol: A number agrees if it is within ``atol + rtol * abs(expected)``. If neither is given, whole
            numbers must be equal, and real ones may differ as reordered sums of their type do.
        workers: Whether to measure in fresh interpreters, which survive a crash or a hang, and in which the winner
            is checked alone. The default is to, if they can import ``setup``.
        strategy, seed, out, resume, cache: As the command's flags of these names.
        progress: Whether to show progress on standard error.

    Raises:
        ValueError: If the description is not valid.
        RuntimeError: If the default configuration fails. Any other's failure is a row in the report.
    """
    if _worker.is_loading:
        raise RuntimeError('a worker that imported setup came to tune() again; put it under if __name__ == "__main__":')
    if not callable(setup):
        raise TypeError(f"setup must be a function of a configuration, not {setup!r}")
    if not isinstance(revision, str):
        raise TypeError(f"revision must be a string, not {revision!r}")
    if resume and out is None:
        raise ValueError("resume needs out, the folder of the run")
    metrics = {} if metrics is None else metrics
    if not isinstance(metrics, Mapping) or not all(isinstance(k, str) and callable(f) for k, f in metrics.items()):
        raise TypeError(f"metrics must be a dict from names to functions of a call's result, not {metrics!r}")
    if decode is not None and not callable(decode):
        raise TypeError(f"decode must be a function of a call's result, not {decode!r}")
    goals = [(each, False) for each in listed_names("minimize", minimize)]
    goals += [(each, True) for each in listed_names("maximize", maximize)]
    tolerance = Tolerance.checked(rtol, atol)
    name, parameters = name_of(setup if name is None else name), listed_values(space, value)
    request = Request(
        name=name,
        parameters=list(parameters.items()),
        default=default_of(parameters, values(default or {})),
        constraints=listed_names("constraints", constraints),
        lists=_sizes.listed(problem or {}),
        ranges=_sizes.ranged(ranges or {}),
        revision=revision,
        budget=None if budget is None else budget_text(budget),
        strategy=strategy,
        seed=None if seed is None else whole("seed", seed),
        out=None if out is None else Path(out),
        resume=bool(resume),
        cache=None if cache is None else Path(cache),
        check=bool(check),
        progress=bool(progress),
        code=_code.with_metrics(setup, metrics),
        file=_code.file_of(setup),
        metrics=tuple(metrics),
        goals=tuple(goals),
        require=tuple(listed_names("require", require)),
    )
    has_several_sizes = ranges is not None or any(map(_sizes.is_list, (problem or {}).values()))
    if has_several_sizes and not takes_problem(setup):
        raise TypeError("with a list or a range of sizes, setup must take two required arguments: (config, problem)")
    subject = Subject(setup, request.default, tolerance if check else None, metrics, decode)
    with tempfile.TemporaryDirectory(prefix="autotune-") as folder:
        outcome = _native.tune(request, _place(subject, workers, Path(folder)))
    results = [Tuned(name=name, **result) for result in outcome.pop("results")]
    return TunedSizes(name=name, results=results, out=results[0].out, **outcome) if has_several_sizes else results[0]


def _place(subject: Subject, workers: bool | None, folder: Path) -> list[str] | Subject:
    try:
        return subject if workers is False else _worker.command(subject, folder / "subject.pickle")
    except Exception as error:
        if workers:
            raise ValueError(f"workers cannot import setup: {error}") from error
        return subject


def budget_text(budget: float | str | timedelta) -> str:
    return str(budget.total_seconds() if isinstance(budget, timedelta) else budget)


def listed_names(argument: str, given: str | Iterable[str]) -> list[str]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(each, str) for each in listed):
        raise TypeError(f"{argument} must be a string or a list of strings, not {given!r}")
    return listed


def default_of(parameters: dict[str, list[Value]], given: dict[str, Value]) -> dict[str, Value]:
    for name, each in given.items():
        if each not in parameters.get(name, []):
            raise ValueError(f"the default {name}={each!r} is not in the space")
    return {name: _listed(given.get(name, listed[0]), listed) for name, listed in parameters.items()}


def _listed(wanted: Value, listed: list[Value]) -> Value:
    # Python holds 1, 1.0 and True to be equal, and a space may have them all.
    equal = [each for each in listed if each == wanted]
    return next((each for each in equal if type(each) is type(wanted)), equal[0])


def listed_values(space: object, convert: Callable[[str, object], T]) -> dict[str, list[T]]:
    if not isinstance(space, Mapping) or not all(isinstance(name, str) for name in space):
        raise TypeError(f"the space must be a dict from names to lists of values, not {space!r}")
    parameters = {}
    for name, given in space.items():
        # A set has no first value to be the default.
        if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
            raise TypeError(f"the values of {name} must be a list, not {given!r}")
        listed = [convert(name, each) for each in itertools.islice(given, MOST_VALUES + 1)]
        if not 0 < len(listed) <= MOST_VALUES:
            raise ValueError(f"{name} must have 1 to {MOST_VALUES} values")
        parameters[name] = listed
    return parameters
