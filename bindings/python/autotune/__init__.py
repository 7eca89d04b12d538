"""Tuned filters and reductions for NumPy arrays, and an autotuner for kernels of your own.

Tune once with the command, ``autotune gauss3d --budget 10m``. From then on a call loads the result:

>>> import numpy as np, autotune
>>> smoothed = autotune.gaussian_filter(np.ones((64, 64, 64), np.float32), sigma=1.5)

Only the names in ``__all__``, and ``__version__``, are public.
"""

import os as _os
from importlib import import_module as _import
from threading import RLock as _RLock
from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import _native

__version__ = _native.VERSION
__all__ = [
    "Config",
    "GaussianFilter",
    "Reduction",
    "Table",
    "Tuned",
    "TunedFunction",
    "TunedSizes",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "dot",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "laplace",
    "lookup",
    "max",
    "mean",
    "min",
    "nanmax",
    "nanmean",
    "nanmin",
    "nansum",
    "prewitt",
    "sobel",
    "sum",
    "tune",
    "tuned",
    "uniform_filter",
    "uniform_filter1d",
]

if _TYPE_CHECKING:
    from ._choice import Config, lookup
    from ._decorator import tuned
    from ._decorator.function import TunedFunction
    from ._filters import (
        GaussianFilter,
        convolve,
        convolve1d,
        correlate,
        correlate1d,
        gaussian_filter,
        gaussian_filter1d,
        gaussian_gradient_magnitude,
        gaussian_laplace,
        laplace,
        prewitt,
        sobel,
        uniform_filter,
        uniform_filter1d,
    )
    from ._reduce import Reduction, dot, max, mean, min, nanmax, nanmean, nanmin, nansum, sum
    from ._table import Table
    from ._tune import tune
    from ._tuned import Tuned, TunedSizes
else:
    # A fork waits for an import in another thread. The child would otherwise wait for ever for it to finish.
    _importing = _RLock()
    if hasattr(_os, "register_at_fork"):
        _os.register_at_fork(
            before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
        )

    # The command's workers import this package too. NumPy would slow their start, and run threads while they time.
    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in ("._choice", "._filters", "._table", "._reduce", "._tuned", "._tune", "._decorator"):
                with _importing:
                    members = vars(_import(module, __name__))
                if name in members:
                    return globals().setdefault(name, members[name])
        raise AttributeError(f"module 'autotune' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
