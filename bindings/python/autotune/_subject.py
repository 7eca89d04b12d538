"""The code under test: building its variants, and judging what they return."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _devices
from ._answers import Answer, Tolerance, agreeing, answer, difference, is_all_zeros, is_vacuous
from ._arrays import Array
from ._choice import Value
from ._globals import globals_of
from ._poison import is_reused, poisoned

Call = Callable[[], object]
Setup = Callable[[dict[str, Any]], Call | tuple[Call, Call]]
ProblemSetup = Callable[[dict[str, Any], dict[str, Any]], Call | tuple[Call, Call]]

IN_PLACE = "If the call changes its input, have setup return (call, reset), where reset restores it"


def takes_problem(setup: Callable[..., object]) -> bool:
    """Whether ``setup`` needs a second argument. An optional one may be meant for something else."""
    try:
        parameters = inspect.signature(setup).parameters.values()
    except (TypeError, ValueError):
        return False
    return sum(each.kind <= each.POSITIONAL_OR_KEYWORD and each.default is each.empty for each in parameters) == 2


class Variant(NamedTuple):
    call: Call
    """What is timed."""
    reset: Call | None
    """What comes before each call, outside the clock."""
    seconds: Callable[[], float] | None = None
    """What gives the time of the last call, if the host's clock cannot."""

    def result(self) -> object:
        # A call may use other streams than what fills its buffers, or reads them.
        _devices.wait()
        if self.reset is not None:
            self.reset()
            _devices.wait()
        result = self.call()
        _devices.wait()
        return result


class Subject:
    waiter = staticmethod(_devices.waiter)

    def __init__(self, setup: Callable[..., Any], default: dict[str, Value], tolerance: Tolerance | None) -> None:
        """Without a ``tolerance``, nothing is checked."""
        self.setup, self.default, self.tolerance = setup, default, tolerance
        self.expected: Answer | None = None
        # Why nothing can be judged by the default.
        self.unfit: str | None = None
        # The values of each array that the default writes, where it leaves some alone.
        self.written: dict[str, Array] = {}
        # The variants that have run since the default was last seen to be right.
        self.suspects: list[dict[str, Value]] = []
        self.is_all_zeros = False
        # Whether the last variant that passed gave a result that poison could not reach.
        self.escaped_poison = False

    def facts(self) -> dict[str, str]:
        """What must be the same in a worker."""
        return globals_of(self.setup)

    def for_problem(self, problem: dict[str, Value]) -> "Subject":
        """A new subject, since each problem has its own right answer."""
        setup = (lambda config: self.setup(config, dict(problem))) if takes_problem(self.setup) else self.setup
        return Subject(setup, self.default, self.tolerance)

    def build(self, config: dict[str, Value]) -> Variant:
        if self.tolerance and self.expected and not self.unfit and config == self.default:
            # A worker is replaced after a failure, but the caller's own process cannot be.
            if fault := difference(self._made(config).result(), self.expected, self.tolerance):
                raise RuntimeError(f"a variant changed the inputs, one of {self.suspects!r:.500}: {fault}")
            self.suspects.clear()
        elif self.tolerance and config not in self.suspects:
            self.suspects.append(config)
        return self._made(config)

    def fault(self, variant: Variant, result: object) -> str | None:
        """What is wrong with the ``result`` that ``variant`` gave."""
        if self.tolerance is None:
            return None
        # If the default has yet to run, it may write into this very result.
        given = result if self.expected else answer(result)
        self.take_reference()
        if self.expected is None or self.unfit:
            return self.unfit
        if fault := difference(given, self.expected, self.tolerance):
            return fault
        with poisoned(result, self.written):
            later = variant.result()
            fault = difference(later, self.expected, self.tolerance)
            self.escaped_poison = not is_reused(result, later)
        causes = "it writes only a part, or returns its input or a stored result"
        return fault and f"called again on poisoned outputs, {fault}; {causes}"

    def take_reference(self) -> None:
        """Runs the default for the right answer, unless that is known or not wanted."""
        tolerance = self.tolerance
        if tolerance is None or self.expected:
            return
        expected = answer(self._made(self.default).result())
        variant = self._made(self.default)
        result = variant.result()
        if is_vacuous(expected):
            self.unfit = "the call returns nothing to compare; return its output, or pass check=False"
        elif fault := difference(result, expected, tolerance):
            self.unfit = f"the default disagrees with itself: {fault}. Seed the inputs. {IN_PLACE}"
        else:
            with poisoned(result, {}):
                self.written = agreeing(variant.result(), expected, tolerance)
            with poisoned(result, self.written):
                fault = difference(variant.result(), expected, tolerance)
            if fault or any(mask.size and not mask.any() for mask in self.written.values()):
                self.unfit = f"the call reads what it returns, so later calls would do other work. {IN_PLACE}"
        self.expected, self.is_all_zeros = expected, is_all_zeros(expected)

    def _made(self, config: dict[str, Value]) -> Variant:
        made = self.setup(dict(config))
        if callable(made):
            return Variant(made, None)
        if isinstance(made, tuple) and len(made) == 2 and all(map(callable, made)):
            return Variant(*made)
        raise TypeError(f"setup must return the callable to time, and it returned a {type(made).__name__}")
