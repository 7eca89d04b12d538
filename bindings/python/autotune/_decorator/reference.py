"""What the default configuration does to one call's arguments, and whether another does the same."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .._answers import Tolerance, agreeing, answer, difference, is_all_zeros, is_array, on_host, parts
from .._arrays import Array
from .._poison import is_reused, poisoned
from .._subject import Variant
from . import memory
from .copies import Copies
from .kernel import Call, Kernel
from .space import Point
from .state import state

EXACTLY = Tolerance(0, 0)


class Reference:
    def __init__(self, kernel: Kernel, call: Call, tolerance: Tolerance | None, scratch: list[str]) -> None:
        """Without a ``tolerance``, nothing is checked."""
        self.kernel, self.tolerance, self.scratch = kernel, tolerance, scratch
        self.positional = len(call.args)
        self.launch = {name: each for name, each in call.kwargs.items() if name in kernel.launch_keywords}
        self.copies = Copies({name: each for name, each in kernel.named(call).items() if name not in self.launch})
        # The values of each array in the result that the default writes.
        self.written: dict[str, Array] = {}
        self.escaped_poison = False

    def call(self) -> Call:
        """The call on the copies."""
        named = list(self.copies.arguments.items())
        args = tuple(each for _, each in named[: self.positional])
        return Call(args, dict(named[self.positional :]) | self.launch)

    def run(self, point: Point) -> object:
        self.copies.restore()
        return self._run_as_they_are(point)

    def _run_as_they_are(self, point: Point) -> object:
        return Variant(self.kernel.bind(self.call(), point), None).result()

    def _state(self, value: object) -> object:
        given = zip(self.copies.given, self.copies.names)
        return state(value, {id(array): f"an array of {name}" for array, name in given})

    def _objects(self) -> dict[str, object]:
        return {name: self._state(each) for name, each in self.copies.arguments.items()}

    def learn(self, default: Point, result: object) -> None:
        """Takes the right answer from the call of the ``default`` that has just given ``result``."""
        copies, result = self.copies, result if self.tolerance else None
        self.default, self.first_result = default, self._state(result)
        self.result = answer(self.first_result)
        self.outputs = {index: answer(copies.working[index]) for index in copies.changed_arrays()}
        self.objects = {name: answer(each) for name, each in self._objects().items()}
        returns_something = not is_all_zeros(answer(state(result, dict.fromkeys(map(id, copies.given)))))
        copies.restore_objects()
        self.changes_objects = any(
            difference(each, self.objects[name], EXACTLY) for name, each in self._objects().items()
        )
        self.has_other_answer = returns_something or self.changes_objects

    def has_answer(self) -> bool:
        """Whether a variant that does no work would be caught."""
        compared = [each for index, each in self.outputs.items() if self.copies.names[index] not in self.scratch]
        return self.has_other_answer or not all(map(is_all_zeros, compared))

    def restored(self) -> list[int]:
        """The arrays that a call may change."""
        return [index for index, name in enumerate(self.copies.names) if index in self.outputs or name in self.scratch]

    def poison(self, zeroed: list[str], check_time: Callable[[], None]) -> None:
        """Spoils what the default writes without reading, so that no variant passes on what was there before."""
        copies, default, tolerance = self.copies, self.default, self.tolerance
        if tolerance is None:
            return
        spared = zeroed + self.scratch
        writable = [i for i, view in enumerate(copies.views) if view.is_writable and copies.names[i] not in spared]
        self._find_right_outputs(default, [i for i in writable if copies.views[i].is_real and i not in self.outputs])
        for index in reversed(writable):
            # An array of whole numbers may hold indices, so one that was not seen to change is the last resort.
            if index in self.outputs or not (self.has_other_answer or self.outputs or copies.views[index].is_real):
                check_time()
                self._poison_array(default, index, tolerance)
        if any(getattr(part, "ndim", 0) for _, part in parts(self.first_result)):
            with poisoned(self.first_result, {}):
                self.written = agreeing(self._state(self.run(default)), self.result, tolerance)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"first_result": None}

    def _find_right_outputs(self, default: Point, unchanged: list[int]) -> None:
        """An output may have held the right answer already. Once its values are nudged, writing them shows."""
        copies = self.copies
        # Factors that differ keep a linear kernel from nudging its output just as it was.
        steps = {index: 2.0**-7 if copies.views[index].itemsize == 2 else 2.0**-22 for index in unchanged}
        factors = {i: 1 + step * (1 + i % 5) for i, step in steps.items() if copies.views[i].itemsize > 1}
        if not factors:
            return
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            copies.restore()
            for index, factor in factors.items():
                copies.working[index][...] = copies.initial[index] * factor
            self._run_as_they_are(default)
            for index, factor in factors.items():
                if not memory.are_equal(copies.working[index], copies.initial[index] * factor):
                    self.outputs[index] = answer(copies.initial[index])

    def _poison_array(self, default: Point, index: int, tolerance: Tolerance) -> None:
        """Tries other first values for one array, and keeps those with which the default still gives its answer."""
        initial, was_output = self.copies.initial[index], index in self.outputs
        expected = self.outputs.setdefault(index, answer(initial))
        original, spoilt = np.array(on_host(initial)), _unlike(expected.parts[""])
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            if spoilt is not None:
                memory.write(initial, spoilt)
                result = self.run(default)
                is_written = agreeing(self.copies.working[index], expected, tolerance)[""]
                is_left_alone = on_host(self.copies.working[index]) == spoilt
                if not self.judge(result):
                    return
                if is_written.any() and (is_written | is_left_alone).all():
                    memory.write(initial, np.where(is_written, spoilt, original))
                    if not self.judge(self.run(default)):
                        return
        memory.write(initial, original)
        if not was_output:
            del self.outputs[index]

    def judge(self, result: object) -> str | None:
        """How the call that has just given ``result`` differs from the default's. It restores the outputs."""
        copies, tolerance = self.copies, self.tolerance
        if tolerance is None:
            return None
        compared = [(copies.working[index], each, copies.names[index]) for index, each in self.outputs.items()]
        compared += [(each, self.objects[name], name) for name, each in self._objects().items()]
        for actual, expected, name in [(self._state(result), self.result, "the result"), *compared]:
            if name not in self.scratch and (fault := difference(actual, expected, tolerance, name)):
                return fault
        copies.restore_arrays(self.restored())
        if changed := copies.changed_arrays():
            return f"it changed {copies.names[changed[0]]}, which the default leaves alone"
        if blocks := copies.changed_blocks():
            return f"it wrote outside the elements of {copies.names[blocks[0].members[0]]}"
        return None

    def check(self, point: Point, result: object) -> str | None:
        """Like `judge`, but a result that has arrays must also be right when they have been poisoned."""
        if (fault := self.judge(result)) or self.tolerance is None:
            return fault
        own = self._state(result)
        self.escaped_poison = any(is_array(part) for _, part in parts(own))
        if not self.written:
            return None
        with poisoned(own, self.written):
            later = self.run(point)
            self.escaped_poison = not is_reused(own, self._state(later))
            fault = self.judge(later)
        return fault and f"called again on poisoned outputs, {fault}"


def _unlike(values: Array) -> Array | None:
    """Values that differ from these, but that a kernel could well be given. Whole numbers stay within their range."""
    if values.dtype.kind in "fc":
        return np.asarray(np.where(np.isfinite(values) & (values != 0), values / 2, 1), values.dtype)
    if values.dtype.kind not in "biu" or (low := values.min()) == (high := values.max()):
        return None
    return np.where(values == high, low, high)
