"""The decorated function with its space: what it is called, and how a variant is compiled and run."""

import functools
import hashlib
import inspect
import itertools
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, SupportsIndex

from .. import _code
from .._choice import name_of
from .._digest import digest, functions
from .arguments import is_code, is_triton
from .importing import reference_to
from .space import Keywords, Point, Space

# A grid that is a function is worked out for at most this many configurations.
MOST_GRIDS = 20_000


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Kernel:
    # Whether a default that fails gives way to the next configuration.
    skips_defaults = False
    can_change_objects = True
    # The keywords of a call that are not arguments of the function.
    launch_keywords: tuple[str, ...] = ()

    def __init__(
        self, function: Any, space: Space, name: str | None, revision: str, compile: Callable[..., Any] | None
    ) -> None:
        if not callable(function) and not is_triton(function):
            raise TypeError(f"tuned decorates a function, and goes below @classmethod; it was given {function!r}")
        self.function, self.space, self.revision, self.compile = function, space, revision, compile
        self.run: Callable[..., Any] = function
        self.written = layers(function)[-1] if is_triton(function) else getattr(function, "py_func", function)
        self.name = name_of(self.written if name is None else name)
        self.parameters = inspect.signature(self.written).parameters
        self.positional = [each.name for each in self.parameters.values() if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self.takes_any = any(each.kind is each.VAR_KEYWORD for each in self.parameters.values())
        if not self.takes_any and not is_triton(function):
            self.check_names("the space", space.names)

    def check_names(self, what: str, names: Any) -> None:
        if not self.takes_any and (unknown := {name.partition(".")[0] for name in names} - self.parameters.keys()):
            raise ValueError(f"{what} names {min(unknown)}, and {self.name} takes only {', '.join(self.parameters)}")

    def check_call(self, call: Call) -> None:
        """Raises as Python would if the arguments do not suit the function, and before anything is tuned for them."""
        named = self.named(call)
        for name, each in self.parameters.items():
            is_needed = each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            if is_needed and name not in named and name not in self.space.names and not is_triton(self.function):
                raise TypeError(f"{self.name}() is missing its argument {name}")

    def named(self, call: Call) -> dict[str, Any]:
        """The arguments that were given, by name and in order."""
        extra = [f"args[{index}]" for index in range(len(call.args) - len(self.positional))]
        kwargs = {name: each for name, each in call.kwargs.items() if name not in self.launch_keywords}
        return dict(zip(self.positional + extra, call.args)) | kwargs

    def version(self) -> str:
        """It tells apart functions of one name. What they call is compared by an entry's own digests."""
        wrappers = [sys.modules.get(type(each).__module__.partition(".")[0]) for each in layers(self.function)]
        libraries = [getattr(library, "__version__", None) for library in wrappers]
        kinds = [type(each).__name__ for each in layers(self.function)]
        facts = (digest(self.function), self.space.parameters(), self.space.constraints, kinds, libraries)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A decorated function cannot be pickled by its name, since that now stands for what the decorator made."""
        return reference_to(self, self.written) or super().__reduce_ex__(protocol)

    def code(self, arguments: Iterable[object] = ()) -> dict[str, str]:
        """The digests of all that a call may run: the function, its space, and the code among its ``arguments``."""
        values = [each for axis in self.space.axes.values() for keywords in axis.values() for each in keywords.values()]
        values += [each for layer in layers(self.function)[:-1] for each in getattr(layer, "values", {}).values()]
        values += [self.space.prune, *(each if is_code(each) else type(each) for each in arguments)]
        reached = _code.digests(
            functools.partial(self.written, *{id(each): each for each in values if callable(each)}.values())
        )
        # That digest is of the list above, which differs from call to call.
        return {name: each for name, each in reached.items() if name != _code.ARGUMENTS}

    def calls(self, other: "Kernel") -> bool:
        """Whether this function's code names the ``other``."""
        written = other.written
        root = getattr(written, "__qualname__", "").partition(".")[0]
        name = f"{_code.module_name(getattr(written, '__globals__', {}))}:{root}"
        return other is not self and (name in self.code() or written in functions(self.function, with_state=True))

    def pruned(self, call: Call) -> tuple[int, ...]:
        """The places of the listed configurations that are ruled out for this call."""
        if not self.space.prune:
            return ()
        listed = [*self.space.configs.values()]
        kept = self.space.prune([*listed], dict(zip(self.positional, call.args)), **call.kwargs)
        titles = [(config.all_kwargs(), config.pre_hook) for config in kept]
        return tuple([at for at, config in enumerate(listed) if (config.all_kwargs(), config.pre_hook) not in titles])

    def fits(self, call: Call, keywords: Keywords) -> bool:
        """Whether a configuration may be the default, as far as that is known without running it."""
        return True

    def portable(self, call: Call) -> Call:
        """The same call, in a form that a worker can be sent."""
        return call

    def bind(self, call: Call, point: Point) -> Callable[[], object]:
        """The call that is timed. Its result is compared."""
        return functools.partial(self.run, *call.args, **call.kwargs, **self.space.keywords(point))

    def precompile(self, call: Call, point: Point) -> None:
        if self.compile:
            self.compile(*call.args, **call.kwargs, **self.space.keywords(point))


class Grids(dict[str, Any]):
    """A grid's value for each configuration. The grid itself is a local function, which cannot be pickled."""


class TritonKernel(Kernel):
    """It is called as its ``run`` is, with the keywords ``grid`` and ``warmup``."""

    # A list of configurations is written for many GPUs, and its first may not fit this one.
    skips_defaults = True
    # Only a hook can, as when it gives a tensor descriptor the configuration's block shape.
    can_change_objects = False
    launch_keywords = ("grid", "warmup")

    def __init__(
        self, function: Any, space: Space, name: str | None, revision: str, compile: Callable[..., Any] | None
    ) -> None:
        super().__init__(function, space, name, revision, compile)
        self.run = self._run_with_hook if "pre_hook" in space.names else function.run
        # The interpreter has nothing to compile, and must not be used from several threads.
        self.compile = None if type(layers(function)[-2]).__name__ == "InterpretedFunction" else self._compile

    def _run_with_hook(self, *args: Any, pre_hook: Callable[[Keywords], object] | None = None, **kwargs: Any) -> Any:
        if pre_hook:
            pre_hook(self.named(Call(args, kwargs)))
        return self.function.run(*args, **kwargs)

    def _compile(self, *args: Any, **kwargs: Any) -> Any:
        return self.run(*args, **kwargs | {"grid": None, "warmup": True})

    def fits(self, call: Call, keywords: Keywords) -> bool:
        # Compiling needs the hook, which must not touch the caller's arguments.
        if not self.compile or "pre_hook" in keywords:
            return True
        try:
            # Asking for the launcher loads the kernel, which checks its threads and shared memory. Once that has
            # failed, Triton gives a partial function that raises.
            return not isinstance(self.compile(*call.args, **call.kwargs, **keywords).run, functools.partial)
        except Exception:
            return False

    def portable(self, call: Call) -> Call:
        points = list(itertools.islice(self.space.points(), MOST_GRIDS + 1))
        if not callable(grid := call.kwargs["grid"]) or len(points) > MOST_GRIDS:
            return call
        given = {name: each.default for name, each in self.parameters.items()} | self.named(call)
        grids = Grids()
        for point in points:
            meta = given | self.space.keywords(point)
            try:
                for layer in layers(self.function):
                    for name, heuristic in getattr(layer, "values", {}).items():
                        meta[name] = heuristic(meta)
                grids[_sorted(point)] = tuple(map(int, grid(meta)))
            except Exception as error:
                grids[_sorted(point)] = f"its grid raised {error!r}"
        return Call(call.args, call.kwargs | {"grid": grids})

    def bind(self, call: Call, point: Point) -> Callable[[], object]:
        if isinstance(grids := call.kwargs["grid"], Grids):
            if isinstance(grid := grids[_sorted(point)], str):
                raise ValueError(grid)
            call = Call(call.args, call.kwargs | {"grid": grid})
        launch = super().bind(call, point)

        def without_result() -> None:
            launch()

        return without_result


def _sorted(point: Point) -> str:
    return repr(sorted(point.items()))


def layers(function: Any) -> list[Any]:
    """Triton's wrappers from the outside in, and then the function that they wrap."""
    return [function, *layers(function.fn)] if is_triton(function) else [function]
