"""Ratios with intervals, and Markdown tables."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass

from scipy import stats


@dataclass(frozen=True)
class Ratio:
    """A mean log ratio, with its standard error and degrees of freedom."""

    log: float
    error: float
    freedom: int

    @classmethod
    def of(cls, logs: list[float]) -> Ratio:
        return cls(statistics.fmean(logs), statistics.stdev(logs) / math.sqrt(len(logs)), len(logs) - 1)

    @classmethod
    def geometric_mean(cls, ratios: list[Ratio]) -> Ratio:
        error = math.hypot(*(ratio.error for ratio in ratios)) / len(ratios)
        return cls(statistics.fmean(ratio.log for ratio in ratios), error, min(ratio.freedom for ratio in ratios))

    def __str__(self) -> str:
        margin = self.error * stats.t.ppf(0.975, self.freedom)
        return f"{math.exp(self.log):.2f} ({math.exp(self.log - margin):.2f}-{math.exp(self.log + margin):.2f})"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")
    print()
