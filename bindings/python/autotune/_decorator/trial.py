"""A decorated function as the engine sees it. It has the methods of a `Subject`, and can be sent to a worker."""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .. import _devices
from .._globals import globals_of
from .._subject import Variant
from . import memory
from .gpu import Stopwatch
from .kernel import Call
from .reference import Reference
from .space import Point


class Built(Variant):
    point: Point


class Trial:
    waiter = staticmethod(_devices.waiter)
    # A call whose answer is all zeros is not tuned.
    is_all_zeros = False

    def __init__(self, reference: Reference) -> None:
        self.reference, self.kernel, self.copies = reference, reference.kernel, reference.copies
        self.stopwatch: Stopwatch | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (self.reference, _torch_settings())

    def facts(self) -> dict[str, str]:
        """What must be the same in a worker."""
        return globals_of(self.kernel.written) | {"the digest of the function and its space": self.kernel.version()}

    def for_problem(self, problem: object) -> "Trial":
        return self

    def compile(self, points: list[Point]) -> None:
        """A function may compile during its first call, so the first of the ``points`` is called too."""
        self.copies.restore()
        if self.kernel.compile:
            compilations = []
            with ThreadPoolExecutor(len(points)) as pool:
                for point in points:
                    # Each gets objects of its own, which its hook may change.
                    self.copies.restore_objects()
                    compilations.append(pool.submit(self._precompile, self.reference.call(), point))
            compilations[0].result()
        self.reference.run(points[0])

    def _precompile(self, call: Call, point: Point) -> None:
        with memory.on(self.copies.device):
            self.kernel.precompile(call, point)

    def take_reference(self) -> None:
        self.copies.restore()

    def build(self, point: Point) -> Built:
        reference, copies, restored = self.reference, self.copies, self.reference.restored()
        self.stopwatch = stopwatch = self.stopwatch or Stopwatch.of(copies.device)
        copies.restore()
        bound = self.kernel.bind(reference.call(), point)

        def reset() -> None:
            nonlocal bound
            copies.restore_arrays(restored)
            if reference.changes_objects:
                copies.restore_objects()
            bound = self.kernel.bind(reference.call(), point)

        built = (
            Built(lambda: stopwatch.time(bound), reset, stopwatch.seconds)
            if stopwatch
            else Built(lambda: bound(), reset)
        )
        built.point = point
        return built

    def fault(self, variant: Built, result: object) -> str | None:
        try:
            return self.reference.check(variant.point, result)
        finally:
            self.copies.restore()

    @property
    def escaped_poison(self) -> bool:
        return self.reference.escaped_poison


def _torch_settings() -> tuple[bool, int, str] | None:
    """Those that programs change as they run, and that change a call's speed."""
    if (torch := sys.modules.get("torch")) is None:
        return None
    if torch.is_autocast_enabled():
        raise ValueError("the call is under torch.autocast")
    return torch.is_grad_enabled(), torch.get_num_threads(), torch.get_float32_matmul_precision()


def _in_worker(reference: Reference, settings: tuple[bool, int, str] | None) -> Trial:
    if settings and (torch := sys.modules.get("torch")):
        torch.set_grad_enabled(settings[0])
        torch.set_num_threads(settings[1])
        torch.set_float32_matmul_precision(settings[2])
    memory.on(reference.copies.device).__enter__()
    return Trial(reference)
