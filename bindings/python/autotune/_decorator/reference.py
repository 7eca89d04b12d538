"""What the default configuration does to one call's arguments, and whether another does the same."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._answers import Tolerance, agreeing, answer, difference, is_all_zeros, is_array, on_host, parts
from .._arrays import Array
from .._poison import is_reused, poisoned
from .._subject import Variant
from . import memory
from .arguments import SCALARS, at_path, has_shape
from .copies import Copies
from .kernel import Call, Kernel
from .settings import Settings
from .space import Point
from .state import state

EXACTLY = Tolerance(0, 0)


class Reference:
    def __init__(self, kernel: Kernel, call: Call, settings: Settings) -> None:
        self.kernel, self.settings, self.tolerance = kernel, settings, settings.tolerance
        self.positional = len(call.args)
        self.launch = {name: each for name, each in call.kwargs.items() if name in kernel.launch_keywords}
        arguments = kernel.named(call)
        self.copies = Copies(arguments, [at_path(arguments, name) for name in settings.shared])
        self.scratch = self._arrays_of(settings.scratch)
        # The values of each array in the result that the default writes.
        self.written: dict[str, Array] = {}
        self.escaped_poison = False

    def _arrays_of(self, paths: list[str]) -> set[int]:
        """The arrays that are, or are part of, the arguments with these names."""
        starts = tuple(path + end for path in paths for end in ".[")
        return {index for index, name in enumerate(self.copies.names) if (name + ".").startswith(starts)}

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
        names = {id(array): f"an array of {name}" for array, name in zip(self.copies.given, self.copies.names)}
        scratch = [at_path(self.copies.arguments, path) for path in self.settings.scratch]
        ignored = [each for each in scratch + self.copies.shared if not isinstance(each, SCALARS)]
        return state(value, names | dict.fromkeys(map(id, ignored)))

    def _objects(self) -> dict[str, object]:
        """What the arguments hold besides the values of their arrays."""
        copies = self.copies
        if not self.kernel.can_change_objects:
            return {}
        held = {f"{copies.names[at]} ({at})": memory.attributes(array) for at, array in enumerate(copies.given)}
        return {name: self._state(each) for name, each in (copies.arguments | {"the tensors": held}).items()}

    def learn(self, default: Point, result: object, outputs: Iterable[int] = ()) -> None:
        """Takes the right answer from the call of the ``default`` that has just given ``result``.

        The arrays that it has changed are outputs, and so are those in ``outputs``.
        """
        copies, result = self.copies, result if self.tolerance else None
        self.default, self.first_result = default, self._state(result)
        self.result, self.types = answer(self.first_result), _types(self.first_result)
        self.outputs = {index: answer(copies.working[index]) for index in {*outputs, *copies.changed_arrays()}}
        self.objects = {name: answer(each) for name, each in self._objects().items()}
        returns_something = not is_all_zeros(answer(state(result, dict.fromkeys(map(id, copies.given)))))
        copies.restore_objects()
        self.changes_objects = any(
            difference(each, self.objects[name], EXACTLY) for name, each in self._objects().items()
        )
        self.has_other_answer = returns_something or self.changes_objects

    def has_answer(self) -> bool:
        """Whether a variant that does no work would be caught."""
        compared = [each for index, each in self.outputs.items() if index not in self.scratch]
        return self.has_other_answer or not all(map(is_all_zeros, compared))

    def restored(self) -> list[int]:
        """The arrays that a call may change."""
        return sorted({*self.outputs, *self.scratch})

    def poison(self, check_time: Callable[[], None]) -> None:
        """Spoils what the default writes without reading, so that no variant passes on what was there before."""
        copies, default, tolerance = self.copies, self.default, self.tolerance
        if tolerance is None:
            return
        spared = self._arrays_of(self.settings.zeroed) | self.scratch
        # Whole numbers may be indices, and made-up ones could crash or hang the caller's process.
        real = [i for i, view in enumerate(copies.views) if view.is_real and view.is_writable and i not in spared]
        self._find_right_outputs(default, [index for index in real if index not in self.outputs])
        for index in real:
            if index in self.outputs:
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
        initial, expected = self.copies.initial[index], self.outputs[index]
        original, right = np.array(on_host(initial)), expected.parts[""]
        # Unlike NaN, these are values that a kernel could well be given.
        spoilt = np.asarray(np.where(np.isfinite(right) & (right != 0), right / 2, 1), right.dtype)
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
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
            elif not original.any():
                # The default adds to this array. On zeros, a variant that overwrites it would pass.
                return self.learn(default, self.run(default), self.outputs)
        memory.write(initial, original)

    def judge(self, result: object) -> str | None:
        """How the call that has just given ``result`` differs from the default's. It restores the outputs."""
        copies, tolerance = self.copies, self.tolerance
        if tolerance is None:
            return None
        own, outputs = self._state(result), [index for index in self.outputs if index not in self.scratch]
        compared = [(own, self.result, "the result")]
        compared += [(copies.working[index], self.outputs[index], copies.names[index]) for index in outputs]
        compared += [(each, self.objects[name], name) for name, each in self._objects().items()]
        for actual, expected, name in compared:
            if fault := difference(actual, expected, tolerance, name):
                return fault
        if (types := _types(own)) != self.types:
            return f"the result has {', '.join(types)}, not {', '.join(self.types)}"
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
        return fault and f"after its earlier result was overwritten, {fault}"


def _types(result: object) -> list[str]:
    """What a caller relies on in a result's arrays, besides their values."""
    arrays = [part for _, part in sorted(parts(result), key=lambda part: part[0]) if has_shape(part)]
    return [f"{each.dtype}{' with gradient' if getattr(each, 'requires_grad', False) else ''}" for each in arrays]
