"""Configurations: what a caller may ask for, and what the cache gave."""

import functools
import math
import numbers
import operator
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, SupportsIndex

from . import _code, _native
from ._digest import digest

Value = bool | int | float | str
Folder = str | os.PathLike[str]


class Config(dict[str, Any]):
    """A configuration, as a dict, that knows where it came from.

    ``source`` is ``"tuned"``, ``"nearest"``, ``"default"`` or ``"given"``. ``reason`` names the entry, or what made
    the look-up miss; it is for people, and its wording may change. Only look-ups and the plans make one.

    >>> config = lookup("my-sum", {"n": 1000}, default={"unroll": 1})
    >>> config["unroll"], config.source
    (1, 'default')
    """

    def __init__(self, values: Mapping[str, Any], source: str, reason: str) -> None:
        super().__init__(values)
        self.source = source
        self.reason = reason


class Options(NamedTuple):
    max_threads: int | None
    cache: Folder | None
    config: dict[str, Value] | None

    @classmethod
    def checked(cls, max_threads: int | None, cache: Folder | None, config: Mapping[str, Value] | None) -> "Options":
        return cls(
            None if max_threads is None else whole("max_threads", max_threads, least=1),
            None if cache is None else os.path.abspath(cache),
            None if config is None else values(config),
        )


class Query(NamedTuple):
    """The arguments of a look-up or a table."""

    name: str
    problem: dict[str, Value]
    revision: str | None
    cache: Folder | None
    change: Callable[[dict[str, str]], str | None]

    @classmethod
    def checked(
        cls,
        name: str | Callable[..., object],
        problem: Mapping[str, Value] | None,
        revision: str | None,
        cache: Folder | None,
    ) -> "Query":
        if not isinstance(revision, str | None):
            raise TypeError(f"revision must be a string, not {revision!r}")
        kernel, now = name_of(name), {} if isinstance(name, str) else _code.digests(name)
        folder = None if cache is None else os.fspath(cache)
        return cls(kernel, values(problem or {}), revision, folder, functools.partial(_code.change, now=now))


def lookup(
    name: str | Callable[..., object],
    problem: Mapping[str, Value] | None = None,
    *,
    default: Mapping[str, Value] | None = None,
    revision: str | None = None,
    cache: Folder | None = None,
) -> Config:
    """The configuration that was tuned for a kernel of your own on ``problem``, or ``default`` on a miss.

    ``name`` is the kernel's name, or the ``setup`` that was tuned without one. With ``revision``, only an entry that
    was tuned with the same serves. Nor does one serve whose Python code has been edited since: all that ``setup``
    calls is compared or, given a name, what has been imported of it. This reads a file, so call it once and keep the
    result. If the sizes change from call to call, use a `Table`.

    >>> lookup("my-sum", {"n": 1_000_000}, default={"unroll": 1})
    {'unroll': 1}
    """
    found, source, reason = _native.lookup(Query.checked(name, problem, revision, cache))
    return Config({**(default or {}), **found}, source, reason)


def name_of(kernel: str | Callable[..., object]) -> str:
    """A function's name is the same whether its file is run or imported."""
    if isinstance(kernel, str):
        return kernel
    while isinstance(kernel, functools.partial):
        kernel = kernel.func
    if not callable(kernel):
        raise TypeError(f"a kernel is named by a string or by its setup function, not by {kernel!r}")
    named: Any = kernel if hasattr(kernel, "__qualname__") else type(kernel)
    module = sys.modules.get(named.__module__)
    name = f"{_code.module_name(vars(module)) if module else named.__module__}.{named.__qualname__}"
    return f"{name}-{digest(named)[:8]}" if name.endswith("<lambda>") else name


def whole(name: str, number: SupportsIndex, least: int = 0) -> int:
    try:
        checked = operator.index(number)
    except TypeError as error:
        raise TypeError(f"{name} must be a whole number, not {number!r}: {error}") from None
    if not least <= checked <= sys.maxsize:
        raise ValueError(f"{name} must be from {least} to {sys.maxsize}, not {checked}")
    return checked


def value(name: str, given: object) -> Value:
    """NumPy's scalars become Python's."""
    plain = given.item() if hasattr(given, "item") and getattr(given, "shape", None) == () else given
    if isinstance(plain, bool | str):
        return plain
    if isinstance(plain, numbers.Integral):
        return whole(name, plain, least=-sys.maxsize - 1)
    if isinstance(plain, float) and math.isfinite(plain):
        return plain
    raise TypeError(f"a value of {name} must be a bool, an int, a finite float or a str, not {given!r}")


def values(given: Mapping[str, object]) -> dict[str, Value]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(f"expected a dict from names to values, not {given!r}")
    return {name: value(name, each) for name, each in given.items()}
