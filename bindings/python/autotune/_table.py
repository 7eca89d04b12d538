"""Choosing a configuration by size, quickly enough to do it before every call."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsIndex

from . import _native
from ._choice import Config, Folder, Query, Value, whole


class Table:
    """The configurations of a kernel of your own for all its sizes, read from the cache once.

    ``sizes`` has the names of the sizes to choose by, and ``problem`` has the values that do not vary. The other
    arguments are those of `lookup`, and a choice is what `lookup` would have given when the table was made.

    >>> table = Table("gemm", ["m", "n"], {"dtype": "f32"}, default={"tile": 16})
    >>> table.choose(100, 64)
    {'tile': 16}
    >>> table.lookup(m=100, n=64).source, table.configs
    ('default', [])
    """

    def __init__(
        self,
        name: str | Callable[..., object],
        sizes: Sequence[str],
        problem: Mapping[str, Value] | None = None,
        *,
        default: Mapping[str, Value] | None = None,
        revision: str | None = None,
        cache: Folder | None = None,
    ) -> None:
        if not isinstance(sizes, list | tuple) or not all(isinstance(size, str) for size in sizes):
            raise TypeError(f"sizes must be a list of names, such as ['m', 'n'], not {sizes!r}")
        query = Query.checked(name, problem, revision, None if cache is None else os.path.abspath(cache))
        if not sizes or len({*sizes} - query.problem.keys()) < len(sizes):
            raise ValueError(f"sizes must be one or more distinct names that are not in the problem, not {sizes!r}")
        self._name, self._query, self._sizes, self._default = name, query, tuple(sizes), {**(default or {})}
        self._table = _native.Table(query, self._sizes)
        # The last one is for a miss.
        self._configs = [self._default | config for config in [*self._table.configs(), {}]]

    def choose(self, /, *sizes: SupportsIndex, **named: SupportsIndex) -> dict[str, Any]:
        """The configuration for the sizes, given in order or by name, or the default on a miss. It is a new dict."""
        if named:
            sizes = self._in_order(sizes, named)
        index = self._table.index(sizes)
        # A look-up raises the error that says what is wrong with the sizes.
        return self.lookup(*sizes) if index is None else self._configs[index].copy()

    def lookup(self, /, *sizes: SupportsIndex, **named: SupportsIndex) -> Config:
        """The same configuration with its ``source`` and ``reason``. This is far slower than `choose`."""
        checked = list(map(whole, self._sizes, self._in_order(sizes, named)))
        found, source, reason = self._table.lookup(checked)
        return Config(self._default | found, source, reason)

    @property
    def configs(self) -> list[dict[str, Any]]:
        """Each stored configuration that may be chosen, once. Use it to prepare them all beforehand."""
        return [config.copy() for config in self._configs[:-1]]

    def _in_order(self, sizes: tuple[SupportsIndex, ...], named: dict[str, SupportsIndex]) -> tuple[SupportsIndex, ...]:
        if len(sizes) + len(named) == len(self._sizes):
            try:
                return (*sizes, *map(named.__getitem__, self._sizes[len(sizes) :]))
            except KeyError:
                pass
        given = [*map(repr, sizes), *(f"{name}={size!r}" for name, size in named.items())]
        raise TypeError(f"the table takes the sizes ({', '.join(self._sizes)}), and was given ({', '.join(given)})")

    def __reduce__(self) -> tuple[Any, ...]:
        query = self._query
        make = functools.partial(Table, default=self._default, revision=query.revision, cache=query.cache)
        return make, (self._name, self._sizes, query.problem)

    def __repr__(self) -> str:
        return f"<Table of {self._query.name} by {', '.join(self._sizes)}, configs: {len(self._configs) - 1}>"
