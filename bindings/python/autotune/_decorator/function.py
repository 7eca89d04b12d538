"""What the decorator returns. It remembers a configuration for each key, so that a warm call costs almost nothing."""

import dataclasses
import functools
import sys
import warnings
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from .. import _native
from .._choice import Config
from .arguments import Facts, facts, specialised
from .choice import Choice
from .kernel import Call, Kernel
from .key import Key
from .runs import Report, Runs
from .settings import Settings
from .signature import signer
from .space import Keywords
from .tuning import NotTuned, NotYet, Tuning
from .turn import is_compiling, why_not_now

# A program whose strides or shapes never repeat must not fill the memory.
MOST_REMEMBERED = 10_000


@dataclasses.dataclass
class Postponed:
    """A key that runs the default for now. Tuning is tried at its calls number 1, 2, 4, 8 and so on."""

    config: Config
    calls: int = 0


class TunedFunction:
    """A function that `tuned` has decorated. It is called as before, but without its parameters."""

    def __init__(self, kernel: Kernel, keyed: list[str], settings: Settings) -> None:
        functools.update_wrapper(self, kernel.written, updated=())
        self.__wrapped__ = kernel.function
        options = {
            "key": keyed,
            "scratch": settings.scratch,
            "shared": settings.shared,
            "reset_to_zero": settings.zeroed,
        }
        for what, names in options.items():
            kernel.check_names(what, names)
        self._autotune_kernel, self._run, self._settings = kernel, kernel.run, settings
        self._keyed = tuple(name for name in keyed if name not in kernel.space.names)
        roots = {name.partition(".")[0] for name in self._keyed}
        self._defaults = {name: each.default for name, each in kernel.parameters.items() if name in roots}
        self._axes = [list(axis.values()) for axis in kernel.space.axes.values()]
        self._sign = signer(self._keyed, kernel.positional, self._defaults)
        self._forget()
        # A notebook's cell may define anew what the function calls.
        if shell := "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
            forget = weakref.WeakMethod(self._forget)
            shell.events.register("pre_run_cell", lambda *_: (method := forget()) and method())

    def _forget(self) -> None:
        # The first two go by the signature, and the third by the key, which many signatures may share.
        self._warm: dict[Hashable, Keywords] = {}
        self._postponed: dict[Hashable, Postponed] = {}
        self._settled: dict[str, Config] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return self._run(*args, **kwargs, **self._while_compiling(Call(args, kwargs)))
        signature = self._sign(args, kwargs)
        if (keywords := self._warm.get(signature)) is None:
            keywords = self._first_call(signature, Call(args, kwargs))
        return self._run(*args, **kwargs, **keywords)

    def config_for(self, /, *args: Any, **kwargs: Any) -> Config:
        """The configuration that a call with these arguments would use, with its ``source`` and ``reason``.

        It never tunes, and never calls the function.
        """
        call = Call(args, kwargs)
        choice = self._choice(call)
        config = self._given(choice, call) or self._settled.get(repr(choice.key.problem)) or choice.stored()
        obstacle = why_not_now(choice.kernel)
        if not config and not obstacle and (near := choice.near()):
            return choice.config(near[0], "nearest", f"the winner for {near[1]}, if the first call's check passes")
        config = config or choice.default(f"{choice.miss}; {obstacle or 'the next call will try to tune'}")
        return Config(config, config.source, config.reason)

    def report(self) -> Report | None:
        """The Markdown of this function's last run in any process, if there was one. Its file is ``path``."""
        path = Runs(_native.cache_folder(self._settings.cache), self._autotune_kernel.name).last()
        return Report.of(path) if path else None

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        # `torch.compile` cannot trace a subclass of `partial`.
        return functools.partial(self, instance) if is_compiling() else Method(self, instance)

    def __reduce__(self) -> str:
        return str(getattr(self, "__qualname__", ""))

    def __repr__(self) -> str:
        return f"<tuned function {self._autotune_kernel.name}>"

    def _facts(self, call: Call, is_traced: bool = False) -> Facts:
        return facts(self._defaults | self._autotune_kernel.named(call), self._keyed, is_traced)

    def _choice(self, call: Call) -> Choice:
        kernel = self._autotune_kernel
        kernel.check_call(call)
        return Choice(kernel, self._settings, Key.of(self._facts(call)), kernel.pruned(call), call)

    def _given(self, choice: Choice, call: Call) -> Config | None:
        """A caller who names a parameter gets it, and the default for the others."""
        kernel = self._autotune_kernel
        given = {name: each for name, each in kernel.named(call).items() if name in kernel.space.names}
        return Config(choice.default("") | given, "given", f"the call gives {', '.join(given)}") if given else None

    def _first_call(self, signature: Hashable, call: Call, may_tune: bool = True) -> Keywords:
        postponed = self._postponed.get(signature)
        if len(self._warm) + len(self._postponed) > MOST_REMEMBERED:
            self._forget()
        obstacle = not may_tune or why_not_now(self._autotune_kernel)
        if postponed:
            postponed.calls += not obstacle
            if obstacle or postponed.calls.bit_count() > 1:
                return postponed.config
        choice = self._choice(call)
        if config := self._given(choice, call):
            named = self._autotune_kernel.named(call)
            return self._warm.setdefault(signature, {name: each for name, each in config.items() if name not in named})
        key = repr(choice.key.problem)
        config = self._settled.get(key) or choice.stored()
        try:
            config = config or (None if obstacle else Tuning(choice, call).settle())
        except NotTuned as why:
            if not (postponed and postponed.calls > 1 and isinstance(why, NotYet)):
                warnings.warn(f"{choice.kernel.name} runs its default, because {why}", RuntimeWarning, stacklevel=3)
            config = None if isinstance(why, NotYet) else choice.default(f"it was not tuned, because {why}")
        if config is None:
            return self._postponed.setdefault(signature, Postponed(choice.default(""), int(not obstacle))).config
        self._settled[key], self._warm[signature] = config, dict(config)
        return config

    def _while_compiling(self, call: Call) -> Keywords:
        named = self._autotune_kernel.named(call)
        found, pruned = specialised(self._facts(call, is_traced=True)), self._autotune_kernel.pruned(call)
        # The constant is only a place in the space, since a value such as a function could not be one.
        chosen = [self._axes[axis][place] for axis, place in enumerate(self._without_tuning(found, pruned))]
        return {name: specialised(each) for part in chosen for name, each in part.items() if name not in named}

    def _without_tuning(self, found: Facts, pruned: tuple[int, ...]) -> tuple[int, ...]:
        choice = Choice(self._autotune_kernel, self._settings, Key.of(found), pruned, None)
        return choice.space.places(self._settled.get(repr(choice.key.problem)) or choice.stored() or choice.default(""))

    # This is all that `torch.compiler.assume_constant_result` does, and calling that would import the compiler.
    _without_tuning._dynamo_marked_constant = True  # type: ignore[attr-defined]


class TunedTritonKernel(TunedFunction):
    """It is launched as ``kernel[grid](...)``, and has what Triton's own wrappers look for in what they wrap."""

    def __init__(self, kernel: Kernel, keyed: list[str], settings: Settings) -> None:
        super().__init__(kernel, keyed, settings)
        self.fn, self.arg_names = kernel.function, kernel.function.arg_names
        self.configs = list(kernel.space.configs.values())

    def __getitem__(self, grid: object) -> Callable[..., Any]:
        return functools.partial(self._launch, (grid, False))

    def run(self, *args: Any, grid: object, warmup: bool, **kwargs: Any) -> Any:
        return self._launch((grid, warmup), *args, **kwargs)

    def warmup(self, *args: Any, grid: object, **kwargs: Any) -> Any:
        """Compiles the configuration that a launch would use, as far as that is known without tuning."""
        stand_in = sys.modules["triton"].MockTensor.wrap_dtype
        return self._launch((grid, True), *map(stand_in, args), **kwargs)

    @property
    def best_config(self) -> Any:
        """The ``triton.Config`` of the last launch."""
        make = sys.modules["triton"].Config
        options = {name: each for name, each in self._last.items() if name in vars(make({}))}
        return make({name: each for name, each in self._last.items() if name not in options}, **options)

    def _launch(self, how: tuple[object, bool], /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            kwargs |= self._while_compiling(Call(args, kwargs))
            if hook := kwargs.pop("pre_hook", None):
                hook(self._autotune_kernel.named(Call(args, kwargs)))
            return self.fn[how[0]](*args, **kwargs)
        signature = self._sign(args, kwargs)
        kwargs["grid"], kwargs["warmup"] = how
        if (keywords := self._warm.get(signature)) is None:
            # A warm-up only compiles, and may be given stand-ins for tensors.
            keywords = self._first_call(signature, Call(args, kwargs), may_tune=not how[1])
        self._last = keywords
        return self._run(*args, **kwargs, **keywords)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("a Triton kernel is launched as kernel[grid](...)")

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self


class Method(functools.partial[Any]):
    """A `TunedFunction` that is bound to an object."""

    def config_for(self, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self.func, "config_for")(*self.args, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name not in ("report", "__name__", "__qualname__"):
            raise AttributeError(name)
        return getattr(self.func, name)

    __doc__ = property(lambda self: self.func.__doc__)
