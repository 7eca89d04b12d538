"""What a call returned: keeping a copy, and comparing two."""

import copy
import dataclasses
import math
import numbers
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, readable
from ._rounding import Rounding, rounding

# Ends the path of a masked array's mask, which is a part of its own.
MASK = "'s mask"


class Tolerance(NamedTuple):
    """If neither is stated, real numbers may differ by their `Rounding`, and whole numbers not at all."""

    rtol: float | None
    atol: float | None

    @classmethod
    def checked(cls, rtol: float | None, atol: float | None) -> "Tolerance":
        for label, amount in {"rtol": rtol, "atol": atol}.items():
            if amount is not None and not 0 <= amount < math.inf:
                raise ValueError(f"{label} must be a finite number of at least 0, not {amount}")
        return cls(rtol, atol)


class Answer(NamedTuple):
    """A copy of a result that later calls cannot change. Both members go by the paths of its parts."""

    parts: dict[str, Any]
    roundings: dict[str, Rounding]


def answer(result: object) -> Answer:
    kept = Answer({}, {})
    for path, part in parts(result):
        kept.parts[path] = np.array(on_host(part)) if is_array(part) else copy.deepcopy(part)
        if is_array(part):
            kept.roundings[path] = rounding(part, kept.parts[path])
    return kept


def is_vacuous(expected: Answer) -> bool:
    """Whether it holds nothing that a wrong result could differ from."""

    def is_blank(part: object) -> bool:
        return part is None or isinstance(part, np.ndarray) and bool(np.all(part != part))

    return all(map(is_blank, expected.parts.values()))


def is_all_zeros(expected: Answer) -> bool:
    """Whether it holds nothing but what a call can give without doing the work."""

    def is_zero(part: object) -> bool:
        if isinstance(part, np.ndarray):
            return bool(np.all((part == np.zeros((), part.dtype)) | (part != part)))
        return not any(part) if isinstance(part, str | bytes | bytearray) else part is None

    return all(is_zero(part) for path, part in expected.parts.items() if not path.endswith(MASK))


def difference(result: object, expected: Answer, tolerance: Tolerance, name: str = "the result") -> str | None:
    """The first part of ``result``, which may be an `Answer`, that disagrees, in words."""
    actual = result.parts if isinstance(result, Answer) else dict(parts(result))
    for path in dict.fromkeys([*expected.parts, *actual]):
        if path not in actual or path not in expected.parts:
            return f"{name}{path} is {'missing' if path in expected.parts else 'not in the default'}"
        part, right = actual[path], expected.parts[path]
        if is_array(part) and isinstance(right, np.ndarray):
            stated = Tolerance(None, None) if path.endswith(MASK) else tolerance
            if fault := _numbers_differ(on_host(part), right, stated, expected.roundings[path]):
                return f"{name}{path}{fault}"
        elif is_array(part) or isinstance(right, np.ndarray) or not _equal(part, right):
            return f"{name}{path} is {part!r:.200}, not {right!r:.200}"
    return None


def largest_error(result: object, expected: Answer) -> float:
    """The largest relative error in a ``result`` that agrees. The crate's `answer/mod.rs` has the same rule."""
    largest = 0.0
    for path, part in result.parts.items() if isinstance(result, Answer) else parts(result):
        right = expected.parts[path]
        if isinstance(right, np.ndarray) and right.dtype.kind in "iufc":
            counted = np.isfinite(right)
            actual, right = (np.asarray(each)[counted] * np.float64(1) for each in (on_host(part), right))
            sizes = np.maximum(np.abs(right), expected.roundings[path].typical)
            errors = np.abs(actual - right) / np.where(sizes > 0, sizes, 1)
            largest = max(largest, float(errors.max(initial=0)))
    return largest


def agreeing(result: object, expected: Answer, tolerance: Tolerance) -> dict[str, Array]:
    """For each array of a ``result`` that has the expected shapes, which of its values agree."""
    return {
        path: np.asarray(_agree(on_host(part), expected.parts[path], tolerance, expected.roundings[path]))
        for path, part in parts(result)
        if is_array(part)
    }


def parts(result: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(result, Mapping):
        members = [(f"[{key!r}]", member) for key, member in result.items()]
    elif isinstance(result, list | tuple):
        members = [(f"[{index}]", member) for index, member in enumerate(result)]
    elif dataclasses.is_dataclass(result) and not isinstance(result, type):
        members = [(f".{field.name}", getattr(result, field.name)) for field in dataclasses.fields(result)]
    elif isinstance(result, Iterator):
        raise TypeError(f"the result{path} is lazy, so its work would not be timed; return a list")
    else:
        if isinstance(result, np.ma.MaskedArray):
            # The view is read-only, and so is not poisoned: a result may share its mask with an input.
            yield path + MASK, np.broadcast_to(np.ma.getmaskarray(result), result.shape)
        yield path, result
        return
    for step, member in members:
        yield from parts(member, path + step)


def is_tensor(part: object) -> bool:
    return hasattr(part, "detach") and hasattr(part, "is_floating_point")


def is_cupy(part: object) -> bool:
    return isinstance(part, getattr(sys.modules.get("cupy"), "ndarray", ()))


def is_array(part: object) -> bool:
    kinds = ("__array__", "__array_interface__", "__dlpack__")
    return isinstance(part, numbers.Number) or is_cupy(part) or any(hasattr(part, kind) for kind in kinds)


def on_host(part: Any) -> Array:
    if is_tensor(part):
        part = part.detach().cpu().resolve_conj().resolve_neg()
        # NumPy lacks bfloat16 and the smaller types.
        part = part.float() if part.is_floating_point() and part.element_size() < 4 else part
    elif is_cupy(part):
        part = part.get()
    elif isinstance(part, np.ma.MaskedArray):
        # What lies under the mask is no part of the answer.
        part = part.filled(np.zeros(1, part.dtype)[0])
    return readable(part)


def _equal(part: object, right: object) -> bool:
    equal = part == right
    if not isinstance(equal, bool | np.bool_) or type(part).__eq__ is object.__eq__ and part is not None and not equal:
        raise TypeError(f"results of type {type(part).__name__} cannot be compared; return arrays or numbers")
    return bool(equal)


def _agree(actual: Array, expected: Array, tolerance: Tolerance, usual: Rounding) -> Any:
    kinds = {actual.dtype.kind, expected.dtype.kind}
    if not kinds <= set("biufc") or kinds <= set("biu") and tolerance == (None, None):
        return actual == expected
    if tolerance != (None, None):
        return np.isclose(actual, expected, tolerance.rtol or 0, tolerance.atol or 0, equal_nan=True)
    close = np.isclose(actual, expected, usual.relative, 0, equal_nan=True)
    return close if np.all(close) else close | np.isclose(actual, expected, 0, usual.absolute)


def _numbers_differ(actual: Array, expected: Array, tolerance: Tolerance, usual: Rounding) -> str | None:
    if actual.shape != expected.shape:
        return f" has shape {actual.shape}, not {expected.shape}"
    agree = _agree(actual, expected, tolerance, usual)
    if np.all(agree):
        return None
    first = np.unravel_index(np.argmin(agree), actual.shape)
    fault = f"{[*map(int, first)] or ''} is {actual[first]}, not {expected[first]}"
    if actual.size > 1:
        fault += f"; {actual.size - np.count_nonzero(agree)} of {actual.size} values differ"
    is_real = actual.dtype.kind in "iufc" and (expected.dtype.kind in "fc" or tolerance != (None, None))
    if is_real and np.isfinite(actual[first]) and np.isfinite(expected[first]):
        wrong = np.logical_not(agree)
        fault += f" (by up to {np.nanmax(np.abs(actual[wrong] * 1.0 - expected[wrong])):.1e}; see rtol and atol)"
    return fault
