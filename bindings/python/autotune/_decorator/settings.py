"""The decorator's options that say how to tune."""

from typing import NamedTuple

from .._answers import Tolerance
from .._choice import Folder


class Settings(NamedTuple):
    budget: float
    tolerance: Tolerance | None
    """Without one, nothing is checked."""
    scratch: list[str]
    zeroed: list[str]
    shared: list[str]
    workers: bool
    cache: Folder | None
    progress: bool
