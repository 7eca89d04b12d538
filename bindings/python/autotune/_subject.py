"""The code under test: building its variants, and judging what they return."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from . import _devices
from ._answers import Answer, Tolerance, agreeing, answer, difference, is_all_zeros, is_vacuous, largest_error
from ._arrays import Array
from ._choice import Value
from ._globals import globals_of
from ._poison import is_reused, poisoned

Call = Callable[[], object]
Setup = Callable[[dict[str, Any]], Call | tuple[Call, Call]]
ProblemSetup = Callable[[dict[str, Any], dict[str, Any]], Call | tuple[Call, Call]]

Metric = Callable[[Any], float]

# Every finite number is within this of any other.
ANY_ERROR = Tolerance(0, 1e300)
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

    def __init__(
        self,
        setup: Callable[..., Any],
        default: dict[str, Value],
        tolerance: Tolerance | None,
        metrics: Mapping[str, Metric] | None = None,
        decode: Callable[[Any], object] | None = None,
    ) -> None:
        """Without a ``tolerance``, nothing is checked. ``decode`` turns a result into the answer to compare."""
        self.setup, self.default, self.tolerance = setup, default, tolerance
        self.metrics, self.decode = metrics or {}, decode
        # Whether the tuner asks for metrics, and whether it judges the error itself.
        self.is_metered = self.allows_error = False
        # The error of the last variant that passed.
        self.error = 0.0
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
        return Subject(setup, self.default, self.tolerance, self.metrics, self.decode)

    def build(self, config: dict[str, Value]) -> Variant:
        if self.tolerance and self.expected and not self.unfit and config == self.default:
            # A worker is replaced after a failure, but the caller's own process cannot be.
            if fault := difference(self._decoded(self._made(config).result()), self.expected, self.tolerance):
                raise RuntimeError(f"a variant changed the inputs, one of {self.suspects!r:.500}: {fault}")
            self.suspects.clear()
        elif self.tolerance and config not in self.suspects:
            self.suspects.append(config)
        return self._made(config)

    def measure(self, result: object) -> dict[str, float]:
        self.is_metered = True
        values = {name: metric(result) for name, metric in self.metrics.items()}
        for name, value in values.items():
            if isinstance(value, str | bytes) or not hasattr(value, "__float__"):
                raise TypeError(f"the metric {name} gave {value!r:.200}, which is not a number")
        return {name: float(value) for name, value in values.items()}

    def accept_any_error(self) -> None:
        self.allows_error = True

    def fault(self, variant: Variant, result: object) -> str | None:
        """What is wrong with the ``result`` that ``variant`` gave."""
        if self.tolerance is None:
            return None
        tolerance = ANY_ERROR if self.allows_error and self.tolerance == (None, None) else self.tolerance
        # If the default has yet to run, it may write into this very result.
        given = self._decoded(result) if self.expected else answer(self._decoded(result))
        self.take_reference()
        if self.expected is None or self.unfit:
            return self.unfit
        if fault := difference(given, self.expected, tolerance):
            return fault
        self.error = largest_error(given, self.expected) if self.is_metered else 0.0
        with poisoned(result, self.written):
            later = variant.result()
            decoded = self._decoded(later)
            if not (fault := difference(decoded, self.expected, tolerance)) and self.is_metered:
                self.error = max(self.error, largest_error(decoded, self.expected))
            self.escaped_poison = not is_reused(result, later)
        causes = "it writes only a part, or returns its input or a stored result"
        return fault and f"after its earlier result was overwritten, {fault}; {causes}"

    def take_reference(self) -> None:
        """Runs the default for the right answer, unless that is known or not wanted."""
        tolerance = self.tolerance
        if tolerance is None or self.expected:
            return
        expected = answer(self._decoded(self._made(self.default).result()))
        variant = self._made(self.default)
        result = variant.result()
        if is_vacuous(expected):
            self.unfit = "the call returns nothing to compare; return its output, or pass check=False"
        elif fault := difference(self._decoded(result), expected, tolerance):
            self.unfit = f"the default disagrees with itself: {fault}. Seed the inputs. {IN_PLACE}"
        elif self.decode is None:
            with poisoned(result, {}):
                self.written = agreeing(variant.result(), expected, tolerance)
            with poisoned(result, self.written):
                fault = difference(variant.result(), expected, tolerance)
            if fault or any(mask.size and not mask.any() for mask in self.written.values()):
                self.unfit = f"the call reads what it returns, so later calls would do other work. {IN_PLACE}"
        self.expected, self.is_all_zeros = expected, is_all_zeros(expected)

    def _decoded(self, result: object) -> object:
        return result if self.decode is None else self.decode(result)

    def _made(self, config: dict[str, Value]) -> Variant:
        made = self.setup(dict(config))
        if callable(made):
            return Variant(made, None)
        if isinstance(made, tuple) and len(made) == 2 and all(map(callable, made)):
            return Variant(*made)
        raise TypeError(f"setup must return the callable to time, and it returned a {type(made).__name__}")
