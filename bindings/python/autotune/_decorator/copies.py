"""Copies of a call's arguments that keep their strides, alignment and aliasing, and can be restored.

Pickling finds the arrays, however deep they lie, and copies the objects around them. Arrays that overlap are copied as
one block of bytes.
"""

import dataclasses
import io
import pickle
from collections.abc import Iterable, Mapping
from typing import Any

from .. import _native
from .._answers import on_host
from . import memory
from .arguments import SCALARS, is_code, parts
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

    def __init__(self, arguments: Mapping[str, object], shared: Iterable[object] = ()) -> None:
        """Code, and the objects that are ``shared``, are not copied."""
        self.names: list[str] = []
        originals = self._pickle(arguments, shared)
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

    def _pickle(self, arguments: Mapping[str, object], shared: Iterable[object]) -> list[object]:
        stream, name = io.BytesIO(), ""
        pickler = _Pickler(stream, shared)
        paths = {id(part): path for name, value in arguments.items() for path, part in parts(name, value)}
        try:
            for name, value in arguments.items():
                pickler.dump((name, value))
                # A tensor's gradient and attributes follow it, and may bring more tensors.
                while len(self.names) < len(pickler.arrays):
                    array = pickler.arrays[len(self.names)]
                    self.names.append(paths.get(id(array), name))
                    for key, each in memory.attributes(array).items():
                        paths.setdefault(id(each), f"{self.names[-1]}.{key}")
                        pickler.dump(((array, key), each))
        except MemoryError:
            raise
        except Exception as error:
            remedy = "If the function does not change it, name it, or that attribute of it, in shared="
            raise Uncopyable(f"the argument {name} cannot be copied: {error}. {remedy}") from error
        self.skeleton, self.views, self.shared = stream.getvalue(), pickler.views, pickler.shared
        return pickler.arrays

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
        self.arguments: dict[str, object] = {}
        stream = io.BytesIO(self.skeleton)
        unpickler = _Unpickler(stream, self.given, self.shared)
        while stream.tell() < len(self.skeleton):
            place, value = unpickler.load()
            if isinstance(place, str):
                self.arguments[place] = value
            else:
                setattr(place[0], place[1], value)

    def changed_blocks(self) -> list[Block]:
        return [block for block in self.blocks if not (block.working == block.initial).all()]

    def changed_arrays(self) -> list[int]:
        members = [index for block in self.changed_blocks() for index in block.members]
        return [index for index in members if not memory.are_equal(self.working[index], self.initial[index])]


class Uncopyable(TypeError):
    pass


class _Pickler(pickle.Pickler):
    """It writes only an index for an array, or for what is shared."""

    def __init__(self, stream: io.BytesIO, shared: Iterable[object]) -> None:
        super().__init__(stream)
        self.arrays: list[object] = []
        self.views: list[View] = []
        self.shared = [each for each in shared if not isinstance(each, SCALARS)]
        self.places = {id(each): (False, index) for index, each in enumerate(self.shared)}

    def persistent_id(self, value: object) -> object:
        if isinstance(value, SCALARS) or id(value) in self.places:
            return self.places.get(id(value))
        if is_code(value):
            self.places[id(value)] = (False, len(self.shared))
            self.shared.append(value)
        elif view := View.of(value):
            self.places[id(value)] = (True, len(self.arrays))
            self.arrays.append(value)
            self.views.append(view)
        return self.places.get(id(value))


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, arrays: list[object], shared: list[object]) -> None:
        super().__init__(stream)
        self.arrays, self.shared = arrays, shared

    def persistent_load(self, place: tuple[bool, int]) -> object:
        return (self.arrays if place[0] else self.shared)[place[1]]


def _blocks(views: list[View]) -> list[Block]:
    blocks: list[Block] = []
    for index, view in sorted(enumerate(views), key=lambda pair: (repr(pair[1].device), pair[1].start)):
        last = blocks[-1] if blocks else None
        if not last or last.device != view.device or last.start + last.length - MARGIN <= view.start:
            blocks.append(last := Block(view.device, view.start - MARGIN, 0, []))
        last.length = max(last.length, view.end + MARGIN - last.start)
        last.members.append(index)
    return blocks
