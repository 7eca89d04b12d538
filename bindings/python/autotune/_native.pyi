from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, SupportsIndex, final

import numpy as np
from numpy.typing import NDArray

from ._choice import Folder, Options, Query, Value
from ._filters.convolution import Side
from ._filters.passes import Axis
from ._filters.recipe import Strides
from ._tune import Request
from ._worker import Portable

__all__ = [
    "AxisReducer",
    "DeviceArray",
    "Filter",
    "GpuReducer",
    "Lock",
    "Reducer",
    "Signer",
    "Table",
    "VERSION",
    "allowed",
    "budget_seconds",
    "cache_folder",
    "command",
    "entries",
    "lookup",
    "prepare",
    "require_memory",
    "serve",
    "tune",
    "usable_cpus",
]

VERSION: str

def command(host: Sequence[str], arguments: Sequence[str]) -> int: ...
def prepare(array: object) -> None: ...
def lookup(query: Query) -> tuple[dict[str, Value], str, str]: ...
def serve(load: Callable[[], Portable]) -> None: ...
def tune(request: Request, place: list[str] | Portable) -> dict[str, Any]: ...
def entries(query: Query) -> list[tuple[dict[str, Value], dict[str, Value]]]: ...
def allowed(constraints: Sequence[str], configs: Sequence[dict[str, Value]]) -> list[bool]: ...
def budget_seconds(text: str) -> float: ...
def cache_folder(given: Folder | None) -> Path: ...
def require_memory(what: str, bytes: int) -> None: ...
def usable_cpus() -> int: ...

@final
class Lock:
    @staticmethod
    def try_take(path: Path) -> Lock | None: ...
    def release(self) -> None: ...

@final
class Signer:
    def __new__(
        cls,
        keyed: Sequence[tuple[int, str, object, Sequence[str]]],
        arrays: Callable[[Any], object],
        values: Callable[[Any], object],
    ) -> Signer: ...
    def sign(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Hashable: ...

@final
class Filter:
    @staticmethod
    def separable(
        axes: Sequence[Axis],
        cval: float,
        double: bool,
        options: Options,
        strides: Strides | None = None,
        gpu: int | None = None,
    ) -> Filter: ...
    @staticmethod
    def convolution(
        sides: Sequence[Side],
        weights: NDArray[Any],
        reverses: bool,
        cval: float,
        method: str | None,
        double: bool,
        options: Options,
        gpu: int | None,
    ) -> Filter: ...
    @property
    def scratch_bytes(self) -> int: ...
    def enqueue(self, handle: int, input: DeviceArray, output: DeviceArray, scratch: DeviceArray) -> None: ...
    def choice(self) -> tuple[dict[str, Value], str, str]: ...
    def run(self, input: NDArray[Any], output: NDArray[Any]) -> bool: ...
    def run_omitting(self, input: NDArray[Any], mask: NDArray[Any] | None, nan: bool, output: NDArray[Any]) -> bool: ...

@final
class DeviceArray:
    def __new__(cls, capsule: object) -> DeviceArray: ...
    @property
    def address(self) -> int: ...
    @property
    def nbytes(self) -> int: ...

@final
class GpuReducer:
    def __new__(cls, name: str, values: DeviceArray, len: int) -> GpuReducer: ...
    @property
    def scratch_bytes(self) -> int: ...
    def enqueue(
        self, handle: int, a: DeviceArray, b: DeviceArray, result: DeviceArray, scratch: DeviceArray
    ) -> None: ...

@final
class AxisReducer:
    def __new__(cls, name: str, dtype: np.dtype[Any], shape: Sequence[int], options: Options) -> AxisReducer: ...
    def run(self, values: NDArray[Any], results: NDArray[Any]) -> None: ...

@final
class Reducer:
    def __new__(cls, name: str, dtype: np.dtype[Any], plan: tuple[int, Options] | None) -> Reducer: ...
    @property
    def choice(self) -> tuple[dict[str, Value], str, str] | None: ...
    def run(self, a: NDArray[Any], b: NDArray[Any]) -> int | float | None: ...

@final
class Table:
    def __new__(cls, query: Query, names: Sequence[str]) -> Table: ...
    def configs(self) -> list[dict[str, Value]]: ...
    def index(self, sizes: tuple[SupportsIndex, ...]) -> int | None: ...
    def lookup(self, sizes: Sequence[int]) -> tuple[dict[str, Value], str, str]: ...
