"""Copies of a call's arguments that keep their strides, alignment and aliasing, and can be restored.

Pickling finds the arrays, however deep they lie, and copies the objects around them. Arrays that overlap are copied as
one block of bytes.
"""

import dataclasses
import io
import pickle
import types
from collections.abc import Iterable, Mapping
from typing import Any

from .. import _native
from .._answers import on_host
from . import memory
from .kernel import is_triton
from .memory import Device, View

# A variant that runs a little past an array's end then harms nothing, and is caught.
MARGIN = 1 << 16
# The host holds two copies here and two in a worker, the right answer, and what comparing with it takes.
TIMES_THE_ARGUMENTS = 6


@dataclasses.dataclass
class Block:
    device: Device
    start: int
    """The address that its first byte stands for."""
    length: int
    members: list[int]
    initial: Any = None
    working: Any = None

    def allocate(self) -> Any:
        return memory.allocate(self.device, self.length, self.start)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"initial": on_host(self.initial), "working": None}


class Copies:
    """An array is known by its index in `names`, `views`, `initial` and `working`."""

    def __init__(self, arguments: Mapping[str, object]) -> None:
        self.names: list[str] = []
        self.views: list[View] = []
        # Functions and classes, which are not copied.
        self.shared: list[object] = []
        self.argument_names = list(arguments)
        originals = self._pickle(arguments)
        self.blocks = _blocks(self.views)
        self.device = next((view.device for view in self.views if view.device is not None), None)
        size = sum(block.length for block in self.blocks if block.device is None) + len(self.skeleton)
        _native.require_memory("tuning on copies of the arguments", TIMES_THE_ARGUMENTS * size)
        for block in self.blocks:
            with memory.on(block.device):
                block.initial = block.allocate()
                for index in block.members:
                    view = self.views[index]
                    where = slice(view.start - block.start, view.end - block.start)
                    block.initial[where] = memory.bytes_of(originals[index], view)
        self._make_arrays()

    def _pickle(self, arguments: Mapping[str, object]) -> list[object]:
        originals: list[object] = []
        places: dict[int, tuple[bool, int]] = {}

        class Pickler(pickle.Pickler):
            def persistent_id(_, value: object) -> object:
                if id(value) not in places and is_shared(value):
                    places[id(value)] = (False, len(self.shared))
                    self.shared.append(value)
                elif id(value) not in places and (view := View.of(value)):
                    places[id(value)] = (True, len(originals))
                    originals.append(value)
                    self.views.append(view)
                    self.names.append(name)
                return places.get(id(value))

        stream = io.BytesIO()
        pickler = Pickler(stream)
        for name, value in arguments.items():
            try:
                pickler.dump(value)
            except MemoryError:
                raise
            except Exception as error:
                raise Uncopyable(f"the argument {name} cannot be copied, so tuning could harm it: {error}") from error
        self.skeleton = stream.getvalue()
        return originals

    def _make_arrays(self) -> None:
        self.initial: dict[int, Any] = {}
        self.working: dict[int, Any] = {}
        for block in self.blocks:
            block.working = block.allocate()
            for index in block.members:
                offset = self.views[index].address - block.start
                self.initial[index] = self.views[index].within(block.initial, offset)
                self.working[index] = self.views[index].within(block.working, offset)
        self.restore()

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: each for name, each in vars(self).items() if name not in ("initial", "working", "arguments", "given")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for block in self.blocks:
            values, block.initial = block.initial, block.allocate()
            with memory.on(block.device):
                memory.write(block.initial, values)
        self._make_arrays()

    def restore(self) -> None:
        for block in self.blocks:
            block.working[...] = block.initial
        self.restore_objects()

    def restore_arrays(self, indices: Iterable[int]) -> None:
        for index in indices:
            self.working[index][...] = self.initial[index]

    def restore_objects(self) -> None:
        """Makes new `arguments` around the working arrays. `given` has the arrays among them."""
        self.given = [view.as_argument(self.working[index]) for index, view in enumerate(self.views)]

        class Unpickler(pickle.Unpickler):
            def persistent_load(_, place: tuple[bool, int]) -> object:
                return (self.given if place[0] else self.shared)[place[1]]

        unpickler = Unpickler(io.BytesIO(self.skeleton))
        self.arguments = {name: unpickler.load() for name in self.argument_names}

    def changed_blocks(self) -> list[Block]:
        return [block for block in self.blocks if not (block.working == block.initial).all()]

    def changed_arrays(self) -> list[int]:
        members = [index for block in self.changed_blocks() for index in block.members]
        return [index for index in members if not memory.are_equal(self.working[index], self.initial[index])]


class Uncopyable(TypeError):
    pass


def is_shared(value: object) -> bool:
    """Whether ``value`` is code, and so has no need of a copy."""
    is_code = isinstance(value, type | types.FunctionType | types.ModuleType) or is_triton(value)
    # Such as numba's dispatchers. A bound method shows its function's attributes, but has an object to copy.
    is_wrapper = callable(value) and "__wrapped__" in getattr(value, "__dict__", ())
    return is_code or is_wrapper and not isinstance(value, types.MethodType)


def _blocks(views: list[View]) -> list[Block]:
    blocks: list[Block] = []
    for index, view in sorted(enumerate(views), key=lambda pair: (repr(pair[1].device), pair[1].start)):
        last = blocks[-1] if blocks else None
        if not last or last.device != view.device or last.start + last.length - MARGIN <= view.start:
            blocks.append(last := Block(view.device, view.start - MARGIN, 0, []))
        last.length = max(last.length, view.end + MARGIN - last.start)
        last.members.append(index)
    return blocks
