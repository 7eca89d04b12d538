"""How far a real number may be off when no tolerance is stated. The crate's `answer.rs` has the same rule."""

from typing import NamedTuple

import numpy as np

from ._arrays import Array

# For each type, the share of a number's own magnitude, and of its array's typical one. Reordering 4,096 terms in
# float32 moves a sum by up to about 1e-5, and dropping one moves it by 2.4e-4.
SHARES = {"bfloat16": (1e-1, 1e-1), "float16": (3e-2, 3e-2), "float32": (5e-5, 5e-5), "float64": (1e-6, 1e-10)}
# The typical magnitude is taken from at most this many values.
SAMPLE = 4096


class Rounding(NamedTuple):
    """A number may be off by the larger of these two errors."""

    relative: float
    absolute: float
    typical: float
    """The magnitude that the absolute error is a share of."""


def rounding(part: object, values: Array) -> Rounding:
    """For a ``part`` of the default's result, which has these ``values``.

    A sum that cancels keeps the rounding errors of its terms, so the absolute part follows the typical magnitude.
    """
    relative, of_typical = SHARES.get(_type_name(part, values), SHARES["float64"])
    typical = _typical(values) if values.dtype.kind in "fc" else 0.0
    return Rounding(relative, of_typical * typical, typical)


def _type_name(part: object, values: Array) -> str:
    # The values of these tensors have been widened.
    if (name := str(getattr(part, "dtype", ""))) in ("torch.bfloat16", "torch.float16"):
        return name.removeprefix("torch.")
    # `float(total)` and `total.item()` lose the type, but few other fractions fit it exactly.
    if type(part) is float and abs(part) < 2**24 and not part.is_integer() and float(np.float32(part)) == part:
        return "float32"
    return str(values.real.dtype.name)


def _typical(values: Array) -> float:
    """The lower median of the distinct magnitudes, zero among them.

    Neither a huge element nor a much repeated value that stands for missing data can raise it.
    """
    counted = values[np.isfinite(values) & (values != 0)]
    # An odd step does not keep to one column of a matrix whose width is a power of two.
    step = -(-counted.size // SAMPLE) | 1
    sample = np.unique(np.append(np.abs(counted[::step]), 0))
    return float(sample[(sample.size - 1) // 2])
