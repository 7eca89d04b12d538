"""The configurations that one key can have without running anything: the stored one, a near key's, and the default."""

import functools
import itertools
import math
from collections.abc import Iterator

from .. import _code, _native
from .._choice import Config, Query
from .kernel import Call, Kernel
from .key import Key
from .settings import Settings
from .space import Point

# The part of an entry's problem that stands for the function's code and space.
VERSION = "_version"
# This many configurations are tried in place of a default that fails.
MOST_DEFAULTS = 32


class Choice:
    def __init__(
        self, kernel: Kernel, settings: Settings, key: Key, pruned: tuple[int, ...], call: Call | None
    ) -> None:
        """There is no ``call`` while `torch.compile` traces."""
        self.kernel, self.space, self.settings, self.pruned, self.call = kernel, kernel.space, settings, pruned, call
        self.key = key._replace(problem=key.problem | {VERSION: kernel.version()})
        self.constraints = self.space.constraints_at(key, kernel.parameters.keys() - self.space.names)
        self.code = kernel.code(kernel.named(call).values() if call else ())
        change = functools.partial(_code.change, now=self.code)
        self.query = Query(kernel.name, self.key.problem, kernel.revision, settings.cache, change)

    def config(self, point: Point, source: str, reason: str) -> Config:
        return Config(self.space.keywords(point), source, reason)

    def stored(self) -> Config | None:
        """If there is none, `miss` says why."""
        point, source, self.miss = _native.lookup(self.query)
        return None if source == "default" else self.config(point, source, self.miss)

    def default(self, reason: str) -> Config:
        return self.config(next(self.defaults()), "default", reason)

    def allowed(self) -> Iterator[Point]:
        offered = (point for place, point in enumerate(self.space.points()) if place not in self.pruned)
        return self.space.allowed(self.constraints, offered)

    def defaults(self) -> Iterator[Point]:
        """The default, and then any that may take its place. There is at least one."""
        points = list(itertools.islice(self.allowed(), MOST_DEFAULTS if self.kernel.skips_defaults else 1))
        if not points:
            rules = [
                *self.constraints,
                *(["early_config_prune, which must choose from the list"] if self.pruned else []),
            ]
            raise ValueError(f"no configuration of {self.kernel.name} meets {' and '.join(rules)}")
        fitting = (each for each in points if not self.call or self.kernel.fits(self.call, self.space.keywords(each)))
        # If none fits, the first shows the caller why.
        yield next(fitting, points[0])
        yield from fitting

    def near(self) -> tuple[Point, str] | None:
        """The winner of the nearest key, with words for that key."""
        entries = [(self.key.distance(problem), problem, point) for problem, point in _native.entries(self.query)]
        for distance, problem, point in sorted(entries, key=lambda entry: entry[0]):
            allowed = self.allowed() if self.pruned else self.space.allowed(self.constraints, [point])
            if distance < math.inf and point in allowed:
                return point, ", ".join(f"{name}={value}" for name, value in problem.items() if name != VERSION)
        return None
