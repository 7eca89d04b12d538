"""The lists and ranges of sizes that a caller asks to tune."""

from collections.abc import Mapping
from typing import Any

from ._choice import Value, value, whole


def is_list(given: object) -> bool:
    return isinstance(given, list) or getattr(given, "ndim", None) == 1


def listed(problem: Mapping[str, Any]) -> list[tuple[str, list[Value]]]:
    """Each size with its values."""
    _check_names("problem", problem)
    for name, given in problem.items():
        if isinstance(given, tuple | range):
            raise TypeError(
                f"{name}={given!r} is ambiguous; give a list to tune each of its values, "
                f"or ranges={{{name!r}: (first, last)}} to serve every size between two"
            )
    return [
        (name, [value(name, each) for each in (given if is_list(given) else [given])])
        for name, given in problem.items()
    ]


def ranged(ranges: Mapping[str, Any]) -> list[tuple[str, int, int]]:
    """Each size with the ends of its range."""
    _check_names("ranges", ranges)
    for name, given in ranges.items():
        # A Python range leaves out its end, so it would be easy to lose the largest size.
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise TypeError(f"the range of {name} must be a pair (first, last), with both included, not {given!r:.80}")
    return [
        (name, whole(f"the start of {name}", first, least=1), whole(f"the end of {name}", last, least=1))
        for name, (first, last) in ranges.items()
    ]


def _check_names(argument: str, given: object) -> None:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(f"{argument} must be a dict whose keys are the names of sizes, not {given!r}")
