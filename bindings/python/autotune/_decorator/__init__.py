"""`@tuned`, which tunes a function during its first call with each new key.

A call goes from `function`, which remembers a configuration for each `key`, to a `choice` from the cache, or else to
`tuning`. That runs a `trial` on `copies` of the arguments, and judges by the default's `reference`. The
`kernel` says how to compile and call each variant.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any

from .. import _native
from .._answers import Tolerance
from .._choice import Folder
from .._tune import budget_text, listed_names
from .arguments import is_triton
from .function import TunedFunction, TunedTritonKernel
from .kernel import Kernel, TritonKernel
from .settings import Settings
from .space import Given, Space

# These keywords of `triton.autotune` tell it how to time, restore and store, which is worked out here.
NOT_NEEDED = {"restore_value", "pre_hook", "post_hook", "warmup", "rep", "use_cuda_graph", "do_bench", "cache_results"}


def tuned(
    space: Given | None = None,
    budget: float | str | timedelta = "30s",
    *,
    key: str | Iterable[str] = (),
    constraints: str | Iterable[str] = (),
    default: Mapping[str, object] | None = None,
    name: str | None = None,
    revision: str = "",
    check: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    scratch: str | Iterable[str] = (),
    shared: str | Iterable[str] = (),
    compile: Callable[..., object] | None = None,
    workers: bool = True,
    cache: Folder | None = None,
    progress: bool = False,
    **triton: Any,
) -> Callable[[Any], TunedFunction]:
    """Makes a function, or a ``@triton.jit`` kernel, tune itself on first use and load the result from then on.

    **The function will be called many times** while it is tuned, on copies of its arguments. It gets its parameters
    as keyword arguments, and must give the same answer for all their values.

    >>> import numpy as np
    >>> @tuned({"block": [4, 4096]})
    ... def double(x, out, *, block):
    ...     for at in range(0, len(x), block):
    ...         out[at : at + block] = 2 * x[at : at + block]
    >>> x, out = np.arange(4096.0), np.empty(4096)
    >>> double(x, out)
    >>> double.config_for(x, out), float(out[3])
    ({'block': 4096}, 6.0)

    Args:
        space: Each parameter's values, or a list of whole configurations as dicts or ``triton.Config``. The first is
            the default, unless ``default`` names another.
        budget: The most time to spend on one key: seconds, or text such as ``"10s"``.
        key: The other arguments, besides arrays, whose values call for tuning anew. ``"self.radius"`` works too.
        constraints: Expressions that a configuration must meet, such as ``"x.shape[0] % block == 0"``.
        name: The kernel's name in the cache. The default is the function's module and name.
        revision: Change it with what the function uses besides its Python code, such as a compiled library.
        check: Whether to compare answers. Without it, the report and the cache say ``unverified``.
        rtol, atol: As for `tune`.
        scratch: The arguments that are working memory, whose contents may depend on the configuration.
        shared: The arguments, or attributes such as ``"self.lock"``, that are not copied. It must not change them.
        compile: A function with the same arguments that only compiles. It is called from several threads at once.
        workers: Whether to time in a worker process, if one can import the function.
        cache: The cache's folder, in place of ``AUTOTUNE_CACHE`` or the user's data folder.
        progress: Whether to show progress on standard error.
        triton: The keywords of ``triton.autotune``, so that its decorator can be replaced as it stands.
    """
    space = triton.pop("configs", None) if space is None else space
    if space is None or callable(space):
        raise TypeError('tuned needs a space, as in @autotune.tuned({"block": [64, 256]})')
    prune = (triton.pop("prune_configs_by", None) or {}).get("early_config_prune")
    zeroed = listed_names("reset_to_zero", triton.pop("reset_to_zero", None) or ())
    if unknown := triton.keys() - NOT_NEEDED:
        raise TypeError(f"tuned() got an unexpected keyword argument {min(unknown)!r}")
    if not isinstance(revision, str):
        raise TypeError(f"revision must be a string, not {revision!r}")
    checked = Space(space, default or {}, listed_names("constraints", constraints), prune)
    settings = Settings(
        budget=_native.budget_seconds(budget_text(budget)),
        tolerance=Tolerance.checked(rtol, atol) if check else None,
        scratch=listed_names("scratch", scratch),
        zeroed=zeroed,
        shared=listed_names("shared", shared),
        workers=bool(workers),
        cache=cache,
        progress=bool(progress),
    )
    keyed = listed_names("key", key)

    def decorate(function: Any) -> TunedFunction:
        if is_triton(function):
            return TunedTritonKernel(TritonKernel(function, checked, name, revision, compile), keyed, settings)
        return TunedFunction(Kernel(function, checked, name, revision, compile), keyed, settings)

    return decorate
