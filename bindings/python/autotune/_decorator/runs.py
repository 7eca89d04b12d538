"""The folders of a decorated function's runs, which lie in the cache's folder."""

import hashlib
import json
import math
import platform
import re
import time
import uuid
from pathlib import Path

from .key import Key

# A budget that was too small is tried again after this long, since the machine may only have been busy.
RETRY_S = 24 * 3600


class Report(str):
    """The Markdown text of a run's report. `path` is its file, beside which are the plots and the CSV files."""

    path: Path

    @classmethod
    def of(cls, path: Path) -> "Report":
        report = cls(path.read_text("utf-8"))
        report.path = path
        return report

    def _repr_markdown_(self) -> str:
        return str(self)


class Runs:
    def __init__(self, cache: Path, name: str) -> None:
        self.folder = cache / "runs" / re.sub(r"[^\w.]+", "-", name).strip(".-")[-100:]

    def new(self) -> Path:
        return self.folder / f"{time.strftime('%Y-%m-%d-%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:6]}"

    def last(self) -> Path | None:
        return max(self.folder.glob("*/report.md"), key=lambda path: path.stat().st_mtime_ns, default=None)

    def _marks(self, attempt: object) -> Path:
        return self.folder / f"unconfirmed-{hashlib.sha256(repr((platform.node(), attempt)).encode()).hexdigest()[:16]}"

    def mark_unconfirmed(self, attempt: object, key: Key) -> None:
        self._marks(attempt).mkdir(parents=True, exist_ok=True)
        (self._marks(attempt) / uuid.uuid4().hex).write_text(json.dumps(key.problem))

    def was_unconfirmed(self, attempt: object, key: Key) -> bool:
        """Whether the same ``attempt`` lately ended without a verdict, near ``key``. It would only stall again."""
        recent = [mark for mark in self._marks(attempt).glob("*") if time.time() - mark.stat().st_mtime < RETRY_S]
        return any(key.distance(json.loads(mark.read_text() or "{}")) < math.inf for mark in recent)
