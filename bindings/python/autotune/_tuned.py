"""The results of tuning Python code."""

import dataclasses
from pathlib import Path
from typing import Any, Literal


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tuned:
    """The result of `tune`. It prints as the command's result does.

    Only `tune` makes one, and a later release may add fields. Its docstring has an example.
    """

    name: str
    """The kernel's name in the cache."""
    problem: dict[str, Any]
    """The sizes that it was tuned for."""
    verdict: Literal["faster", "tie", "unconfirmed", "feasible", "infeasible"]
    """With an objective, ``faster`` means better by it. The last two need a requirement that the default breaks."""
    verified: bool
    """Whether the checks could show that the variants are right. If not, it prints why."""
    config: dict[str, Any]
    """What is stored or, if unconfirmed, what looked best."""
    speedup: float | None
    """The default's time over that configuration's, with its 95% interval in the next two.

    With another objective it is the factor by which that improved, or None if that has values of 0 or less.
    """
    speedup_low: float | None
    speedup_high: float | None
    median_ms: float | None
    metrics: dict[str, float]
    """The median of each metric with that configuration."""
    front: list[tuple[dict[str, Any], dict[str, float]]]
    """With several objectives, each configuration that no other beats in all of them, and its metrics."""
    out: Path
    """The folder that holds the journal and the reports."""
    _text: str = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return self._text


@dataclasses.dataclass(frozen=True, kw_only=True)
class TunedSizes:
    """The result of `tune` for lists or ranges of sizes. It prints as the command's result does.

    Only `tune` makes one, and a later release may add fields.
    """

    name: str
    """The kernel's name in the cache."""
    results: list[Tuned]
    """One for each problem that was tuned, from the smallest. One that the budget left out is unconfirmed."""
    table_configs: int | None
    """The number of configurations in a range's table, if one was stored. Of several, it is the one that loses most."""
    worst_loss: float | None
    """That table's time over the best time, on the worst of the sizes that it was raced on but not tuned for."""
    out: Path
    """The folder that holds the journal and the reports."""
    _text: str = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return self._text
