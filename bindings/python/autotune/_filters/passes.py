"""A separable filter as calls of the native engine. There is one, unless the axes need an order of their own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _native
from .._choice import Options
from .arguments import mode_name
from .recipe import NATIVE_AXES, Recipe, Strides

# SciPy leaves an axis alone up to this sigma.
NEGLIGIBLE_SIGMA = 1e-15


class Axis(NamedTuple):
    length: int
    mode: str
    sigma: float = 0.0
    order: int = 0
    radius: int = 0
    taps: Sequence[float | None] | None = None
    """An odd number of taps to convolve with, in place of a Gaussian. ``None`` leaves a tap out."""


class Separable(Recipe):
    """The ``filters`` of some axes, in the order in which SciPy applies them."""

    takes_views = True

    def __init__(
        self, shape: tuple[int, ...], filters: dict[int, Axis], mode: Any, cval: complex, options: Options
    ) -> None:
        # The mode is part of the cache's key, so the other axes take it too, as with the command's --mode.
        usual = mode_name(mode) if isinstance(mode, str) else "reflect"
        self.axes = [filters.get(index, Axis(length, usual)) for index, length in enumerate(shape or (1,))]
        self.filtered = [index for index, axis in filters.items() if axis.taps or axis.sigma > NEGLIGIBLE_SIGMA]
        self.is_derivative = any(self.axes[index].order for index in self.filtered)
        has_negative_taps = any(tap and tap < 0 for axis in self.axes for tap in axis.taps or ())
        # Integers would lose the fractions of a slope, and unsigned ones every negative result.
        widened = "biu" if self.is_derivative else "bu" if has_negative_taps else ""
        super().__init__(shape, cval, options, widened, is_identity=not self.filtered)

    def plan(
        self, cval: float, double: bool, reverse: bool, strides: Strides | None, gpu: int | None = None
    ) -> list[_native.Filter]:
        axes = self.axes[::-1] if reverse else self.axes
        sequence = [len(axes) - 1 - index if reverse else index for index in self.filtered]
        # SciPy pads each pass with the constant, so the order matters once a pass changes constants.
        filters = [axes[index] for index in sequence]
        is_padded = self.cval and any(axis.mode == "constant" for axis in filters)
        # Between two trips through the array, another order than SciPy's could also overflow where that does not.
        if not ((is_padded or len(filters) > NATIVE_AXES) and any(axis.order or axis.taps for axis in filters)):
            sequence.sort()
        groups: list[list[int]] = [[]]
        for index in sequence:
            if groups[-1] and index < groups[-1][-1]:
                groups.append([])
            groups[-1].append(index)
        return [
            _native.Filter.separable(_only(axes, group), cval, double, self.options, strides, gpu) for group in groups
        ]


def _only(axes: list[Axis], group: list[int]) -> list[Axis]:
    return [axis if index in group else Axis(axis.length, axis.mode) for index, axis in enumerate(axes)]
