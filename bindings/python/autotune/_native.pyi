import os
from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from ._choice import Value, Options
from ._passes import Axis
from ._subject import Subject
from ._tune import Request

__all__ = ["Filter", "Reducer", "VERSION", "command", "lookup", "prepare", "serve", "tune"]

VERSION: str

def command(host: Sequence[str], arguments: Sequence[str]) -> int: ...
def prepare(array: object) -> None: ...
def lookup(
    name: str,
    problem: dict[str, Value],
    revision: str | None,
    cache: str | os.PathLike[str] | None,
    change: Callable[[dict[str, str]], str | None],
) -> tuple[dict[str, Value], str, str]: ...
def serve(load: Callable[[], Subject]) -> None: ...
def tune(request: Request, place: list[str] | Subject) -> dict[str, Any]: ...

@final
class Filter:
    def __new__(cls, axes: Sequence[Axis], cval: float, double: bool, options: Options) -> Filter: ...
    def choice(self) -> tuple[dict[str, Value], str, str]: ...
    def run(self, input: NDArray[Any], output: NDArray[Any]) -> bool: ...

@final
class Reducer:
    def __new__(cls, name: str, dtype: np.dtype[Any], plan: tuple[int, Options] | None) -> Reducer: ...
    @property
    def choice(self) -> tuple[dict[str, Value], str, str] | None: ...
    def run(self, a: NDArray[Any], b: NDArray[Any]) -> int | float | None: ...
