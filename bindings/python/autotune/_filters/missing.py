"""Smoothing that leaves missing values out."""

import copy
from typing import Any

import numpy as np

from .._arrays import Array, is_fortran, plain
from .passes import Separable
from .recipe import arithmetic, as_native, prepared


def smooth(recipe: Separable, source: Array, mask: Array | None, omits_nan: bool, output: Any) -> Any:
    """The weighted mean of the values that are neither in ``mask`` nor, if it says so, NaN."""
    if recipe.is_derivative:
        raise TypeError("a derivative cannot leave values out; smooth with order 0 first, which fills them in")
    # A result that no value reaches is NaN, which integers cannot hold.
    usual = source.dtype if source.dtype.kind in "fc" else arithmetic(source.dtype)
    output, source, target = prepared(source, output, usual)
    reverse, work = is_fortran(source), arithmetic(source.dtype, target.dtype)
    passes = recipe.passes(source.dtype, target.dtype, reverse)
    if len(passes) == 1 and source.dtype.kind != "c":
        flipped = np.transpose if reverse else np.asarray
        flags = None if mask is None else plain(flipped(mask), np.dtype(bool)).view(np.uint8)
        if passes[0].run_omitting(as_native(flipped(source), work), flags, omits_nan, flipped(target)):
            return output

    is_missing = (omits_nan & np.isnan(source)) | (False if mask is None else mask)
    is_constant_missing = omits_nan and np.isnan(recipe.cval)
    values, weights = copy.copy(recipe), copy.copy(recipe)
    values.cval, weights.cval = (0, 0) if is_constant_missing else (recipe.cval, 1)
    means = values.apply(np.where(is_missing, 0, source), work)
    with np.errstate(invalid="ignore"):
        means /= weights.apply(np.asarray(~is_missing), work)
    Separable(recipe.shape, {}, None, 0, recipe.options).apply(means, target)
    return output
