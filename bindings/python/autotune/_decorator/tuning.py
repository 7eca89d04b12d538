"""Settling a key that the cache lacks: checking a near key's winner, or else tuning."""

import contextlib
import functools
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .. import _code, _native, _worker
from .._choice import Config
from .._tune import Request
from . import memory
from .choice import Choice
from .copies import Uncopyable
from .importing import check_import, sparing_files
from .kernel import Call
from .reference import Reference
from .runs import Runs
from .space import LISTED, Point
from .trial import Trial
from .turn import trying, turn


class NotTuned(Exception):
    """Why the default has to run."""


class NotYet(NotTuned):
    """Another call with the same key may do better."""


class TooSlow(NotTuned):
    def __init__(self, budget: float) -> None:
        super().__init__(
            f"its budget of {budget:g} s was too small to reach a verdict; pass a larger budget= to @autotune.tuned"
        )


class Tuning:
    def __init__(self, choice: Choice, call: Call) -> None:
        self.choice, self.call, self.kernel, self.settings = choice, call, choice.kernel, choice.settings

    def settle(self) -> Config:
        choice = self.choice
        default = next(choice.defaults())
        try:
            with trying(self.kernel), _outside_autograd():
                if config := self._borrowed(tried := choice.near(), default):
                    return config
                cache = _native.cache_folder(self.settings.cache)
                with turn(cache, self.settings.budget):
                    # Whoever had the turn before may have done the work.
                    near = choice.near()
                    config = choice.stored() or (self._borrowed(near, default) if near != tried else None)
                    return config or self._tuned(Runs(cache, self.kernel.name))
        except (NotTuned, Uncopyable):
            raise
        except Exception as error:
            is_memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
            raise NotTuned(f"copies of its arguments do not fit in memory ({error})" if is_memory else error) from error

    def _borrowed(self, near: tuple[Point, str] | None, default: Point) -> Config | None:
        if near is None:
            return None
        point, title = near
        if point != default and self.settings.tolerance:
            reference = self._reference(self.call, is_repeated=False)
            try:
                with memory.on(reference.copies.device):
                    if reference.check(point, reference.run(point)):
                        return None
            except Exception:
                return None
        verdict = "agrees with the default here" if self.settings.tolerance else "is unverified"
        return self.choice.config(point, "nearest", f"the winner for {title}, which {verdict}")

    def _reference(self, call: Call, is_repeated: bool) -> Reference:
        settings, began = self.settings, time.monotonic()
        reference = Reference(self.kernel, call, settings)
        copying = time.monotonic() - began
        with memory.on(reference.copies.device), _same_random_numbers(reference.copies.device):
            first = self._first_result(reference)
            # The first call does not count. It may have compiled, as it would have without us.
            self.end = time.monotonic() + settings.budget - copying
            reference.learn(*first)
            self._check_time()
            if is_repeated and (fault := reference.judge(reference.run(reference.default))):
                remedy = "it changes state that is not an argument, or needs a larger rtol"
                raise NotTuned(f"two calls on equal copies of its arguments differ ({fault}), so {remedy}")
            reference.poison(self._check_time)
        if settings.tolerance and not reference.has_answer():
            raise NotYet("this call's answer is nothing or all zeros, so a wrong configuration could not be caught")
        return reference

    def _first_result(self, reference: Reference) -> tuple[Point, object]:
        errors = []
        for default in self.choice.defaults():
            try:
                return default, reference.run(default)
            except MemoryError:
                raise
            except Exception as error:
                errors.append(f"{error!r:.500}")
        raise NotYet(f"on copies of its arguments, the default raised {errors[0]}")

    def _check_time(self) -> None:
        if self.end - time.monotonic() < self.settings.budget / 2:
            raise TooSlow(self.settings.budget)

    def _tuned(self, runs: Runs) -> Config:
        choice, settings = self.choice, self.settings
        attempt = (sorted(choice.code.items()), self.kernel.revision, settings.budget, settings.workers)
        if runs.was_unconfirmed(attempt, choice.key):
            raise TooSlow(settings.budget)
        with contextlib.suppress(TooSlow):
            reference = self._reference(self.kernel.portable(self.call), is_repeated=True)
            with memory.on(reference.copies.device):
                self._search(Trial(reference), runs)
        if config := choice.stored():
            return config
        runs.mark_unconfirmed(attempt, choice.key)
        raise TooSlow(settings.budget)

    def _search(self, trial: Trial, runs: Runs) -> None:
        notes: tuple[str, ...] = ()
        if self.settings.workers:
            with tempfile.TemporaryDirectory(prefix="autotune-") as folder:
                try:
                    file = Path(folder, "trial.pickle")
                    command = _worker.command(trial, file, functools.cache(check_import), sparing_files)
                    return self._run(trial, command, runs, notes)
                except TooSlow:
                    raise
                except Exception as error:
                    notes = ("a worker could not run the function: " + str(error).partition("\n")[0][:300],)
        self._run(trial, trial, runs, notes)

    def _run(self, trial: Trial, place: list[str] | Trial, runs: Runs, notes: tuple[str, ...]) -> None:
        settings, parameters = self.settings, self.choice.space.parameters()
        if (budget := self.end - time.monotonic()) < settings.budget / 10:
            raise TooSlow(settings.budget)
        if self.choice.space.is_listed:
            parameters = {LISTED: [point[LISTED] for point in self.choice.allowed()]}
        request = Request(
            name=self.kernel.name,
            parameters=list(parameters.items()),
            default=trial.reference.default,
            constraints=[] if self.choice.space.is_listed else self.choice.constraints,
            lists=[(name, [value]) for name, value in self.choice.key.problem.items()],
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
            code=self.choice.code,
            file=_code.file_of(self.kernel.function),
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


@contextlib.contextmanager
def _outside_autograd() -> Iterator[None]:
    """Hides trials from the caller's hooks on saved tensors. Activation checkpointing counts what they see."""
    torch = sys.modules.get("torch")
    hooks = torch and torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda tensor: tensor)
    with hooks or contextlib.nullcontext():
        yield


@contextlib.contextmanager
def _same_random_numbers(device: memory.Device) -> Iterator[None]:
    """Puts the global generators back afterwards, so that the real call draws what it would have drawn untuned."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        if generator := sys.modules.get("numpy.random"):
            stack.callback(generator.set_state, generator.get_state())
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
        if isinstance(device, str) and hasattr(back_end := memory.back_end(device), "get_rng_state"):
            stack.callback(back_end.set_rng_state, back_end.get_rng_state(device), device)
        yield
