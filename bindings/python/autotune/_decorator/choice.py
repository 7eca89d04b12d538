"""The configuration for one key: the stored one, a near key's, a newly tuned one, or the default."""

import functools
import itertools
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .. import _code, _native, _worker
from .._answers import Tolerance
from .._choice import Config, Folder, Query
from .._tune import Request
from . import memory
from .copies import Uncopyable
from .importing import check_import
from .kernel import Call, Kernel
from .key import Key
from .reference import Reference
from .runs import Runs
from .space import LISTED, Point
from .trial import Trial
from .turn import trying, turn

# The part of an entry's problem that stands for the function's code and space.
VERSION = "_version"
# This many configurations are tried in place of a default that fails.
MOST_DEFAULTS = 32


class Settings(NamedTuple):
    budget: float
    tolerance: Tolerance | None
    scratch: list[str]
    zeroed: list[str]
    workers: bool
    cache: Folder | None
    progress: bool


class NotTuned(Exception):
    """Why the default has to run."""


class NotYet(NotTuned):
    """Another call with the same key may do better."""


class Choice:
    def __init__(self, kernel: Kernel, settings: Settings, key: Key, call: Call | None) -> None:
        """There is no ``call`` while `torch.compile` traces."""
        self.kernel, self.space, self.settings, self.call = kernel, kernel.space, settings, call
        self.key = key._replace(problem=key.problem | {VERSION: kernel.version()})
        self.constraints = self.space.constraints_at(key, kernel.parameters.keys() - self.space.names)
        self.code = kernel.code()
        change = functools.partial(_code.change, now=self.code)
        self.query = Query(kernel.name, self.key.problem, kernel.revision, settings.cache, change)

    def config(self, point: Point, source: str, reason: str) -> Config:
        return Config(self.space.keywords(point), source, reason)

    def stored(self) -> Config | None:
        point, source, self.miss = _native.lookup(self.query)
        return None if source == "default" else self.config(point, source, self.miss)

    def default(self, reason: str) -> Config:
        return self.config(next(self._defaults()), "default", reason)

    def _allowed(self) -> Iterator[Point]:
        offered = self.kernel.offered(self.call) if self.call else self.space.points()
        return self.space.allowed(self.constraints, offered)

    def _defaults(self) -> Iterator[Point]:
        """The default, and then any that may take its place. There is at least one."""
        points = list(itertools.islice(self._allowed(), MOST_DEFAULTS if self.kernel.skips_defaults else 1))
        if not points:
            raise ValueError(f"no configuration of {self.kernel.name} meets {' and '.join(self.constraints)}")
        fitting = (each for each in points if not self.call or self.kernel.fits(self.call, self.space.keywords(each)))
        # If none fits, the first shows the caller why.
        yield next(fitting, points[0])
        yield from fitting

    def near(self) -> tuple[Point, str] | None:
        """The winner of the nearest key, with words for that key."""
        entries = [(self.key.distance(problem), problem, point) for problem, point in _native.entries(self.query)]
        for distance, problem, point in sorted(entries, key=lambda entry: entry[0]):
            is_near = distance < math.inf and problem[VERSION] == self.key.problem[VERSION]
            if is_near and point in (
                self._allowed() if self.space.prune else self.space.allowed(self.constraints, [point])
            ):
                return point, ", ".join(f"{name}={value}" for name, value in problem.items() if name != VERSION)
        return None

    def settle(self) -> Config:
        """Checks a near key's winner, or else tunes. The cache has nothing for this very key."""
        assert self.call
        next(self._defaults())
        try:
            with trying():
                refused = self.near()
                if config := self._borrowed(refused):
                    return config
                cache = _native.cache_folder(self.settings.cache)
                with turn(cache, self.settings.budget):
                    # Whoever had the turn before may have done the work.
                    near = self.near()
                    config = self.stored() or (self._borrowed(near) if near != refused else None)
                    return config or self._tuned(Runs(cache, self.kernel.name))
        except (NotTuned, Uncopyable):
            raise
        except Exception as error:
            is_memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
            raise NotTuned(f"copies of its arguments do not fit in memory ({error})" if is_memory else error) from error

    def _borrowed(self, near: tuple[Point, str] | None) -> Config | None:
        if near is None:
            return None
        point, title = near
        if point != next(self._defaults()) and self.settings.tolerance:
            reference = self._reference(self.call, is_repeated=False)
            try:
                with memory.on(reference.copies.device):
                    if reference.check(point, reference.run(point)):
                        return None
            except Exception:
                return None
        return self.config(point, "nearest", f"the winner for {title}, which agrees with the default here")

    def _reference(self, call: Call | None, is_repeated: bool) -> Reference:
        assert call
        settings = self.settings
        reference = Reference(self.kernel, call, settings.tolerance, settings.scratch)
        with memory.on(reference.copies.device):
            reference.learn(*self._first_result(reference))
            # The first call may have compiled, as it would have without us.
            self.end = time.monotonic() + settings.budget
            if is_repeated and (fault := reference.judge(reference.run(reference.default))):
                remedy = "it changes state that is not an argument, or needs a larger rtol"
                raise NotTuned(f"two calls on equal copies of its arguments differ ({fault}), so {remedy}")
            self._check_time()
            reference.poison(settings.zeroed, self._check_time)
        if settings.tolerance and not reference.has_answer():
            raise NotYet("this call's answer is nothing or all zeros, so a wrong configuration could not be caught")
        return reference

    def _first_result(self, reference: Reference) -> tuple[Point, object]:
        errors = []
        for default in self._defaults():
            try:
                return default, reference.run(default)
            except MemoryError:
                raise
            except Exception as error:
                errors.append(error)
        raise NotYet(f"on copies of its arguments, the default raised {errors[0]!r:.500}") from errors[0]

    def _check_time(self) -> None:
        if self.end - time.monotonic() < self.settings.budget / 2:
            raise TimeoutError

    def _tuned(self, runs: Runs) -> Config:
        assert self.call
        attempt = (self.key.problem, self.code, self.kernel.revision, self.settings.budget, self.settings.workers)
        too_small = f"its budget of {self.settings.budget:g} s was too small to reach a verdict; give it a larger one"
        if runs.was_unconfirmed(attempt):
            raise NotTuned(too_small)
        try:
            reference = self._reference(self.kernel.portable(self.call), is_repeated=True)
            with memory.on(reference.copies.device):
                self._search(Trial(reference), runs)
        except TimeoutError:
            pass
        if config := self.stored():
            return config
        runs.mark_unconfirmed(attempt)
        raise NotTuned(too_small)

    def _search(self, trial: Trial, runs: Runs) -> None:
        notes: tuple[str, ...] = ()
        if self.settings.workers:
            with tempfile.TemporaryDirectory(prefix="autotune-") as folder:
                try:
                    command = _worker.command(trial, Path(folder, "trial.pickle"), functools.cache(check_import))
                    return self._run(trial, command, runs, notes)
                except TimeoutError:
                    raise
                except Exception as error:
                    notes = (f"a worker could not run the function: {str(error).splitlines()[0]:.300}",)
        self._run(trial, trial, runs, notes)

    def _run(self, trial: Trial, place: list[str] | Trial, runs: Runs, notes: tuple[str, ...]) -> None:
        settings, parameters = self.settings, self.space.parameters()
        if (budget := self.end - time.monotonic()) < settings.budget / 10:
            raise TimeoutError
        if self.space.is_listed:
            parameters = {LISTED: [point[LISTED] for point in self._allowed()]}
        request = Request(
            name=self.kernel.name,
            parameters=list(parameters.items()),
            default=trial.reference.default,
            constraints=[] if self.space.is_listed else self.constraints,
            lists=[(name, [value]) for name, value in self.key.problem.items()],
            ranges=[],
            revision=self.kernel.revision,
            budget=f"{budget:.3f}",
            strategy=None,
            seed=None,
            out=runs.new(),
            resume=False,
            cache=None if settings.cache is None else Path(settings.cache),
            check=settings.tolerance is not None,
            progress=settings.progress,
            code=self.code,
            first_call_compilers=_native.usable_cpus() if self.kernel.compile else 1,
            notes=notes,
        )
        try:
            outcome = _native.tune(request, place)
        except KeyboardInterrupt:
            # Its advice on resuming is for `tune`.
            raise KeyboardInterrupt from None
        if settings.progress:
            print(outcome["_text"], file=sys.stderr)
