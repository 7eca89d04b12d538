"""Taking turns to tune, so that the threads and processes that share a cache do not time against each other."""

import contextlib
import os
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from .. import _native, _worker
from .gpu import is_recording
from .kernel import Kernel

POLL_S = 0.1
# A turn may last this much longer than its budget, for its first call. After that its holder is taken to be stuck.
GRACE_S = 120

# What each thread is tuning or checking.
_trying: dict[int, Kernel] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_trying.clear)


def why_not_now(kernel: Kernel) -> str | None:
    """Why this thread must not tune ``kernel`` at this moment, if it must not."""
    if os.environ.get("AUTOTUNE_TUNE", "").strip().lower() in ("0", "false", "no", "off"):
        return "AUTOTUNE_TUNE is 0"
    # A function may call another from a pool's thread, which would wait for the turn of its own caller.
    is_nested = any(thread == threading.get_ident() or outer.calls(kernel) for thread, outer in list(_trying.items()))
    if is_nested or _worker.is_loading or "AUTOTUNE_WORKER_OF" in os.environ:
        return "the call is part of another function's tuning"
    return "the call is being captured or traced" if is_recording() else None


def is_compiling() -> bool:
    try:
        return "torch" in sys.modules and sys.modules["torch"].compiler.is_compiling()
    except AttributeError:
        # PyTorch has had that function since 2.3.
        return False


@contextlib.contextmanager
def trying(kernel: Kernel) -> Iterator[None]:
    """Marks this thread's calls as trials. A decorated function that they call does not tune meanwhile."""
    _trying[threading.get_ident()] = kernel
    try:
        yield
    finally:
        _trying.pop(threading.get_ident(), None)


@contextlib.contextmanager
def turn(cache: Path, budget: float) -> Iterator[None]:
    """Waits until nobody else is tuning. The lock's file says who is, and for how long at most."""
    cache.mkdir(parents=True, exist_ok=True)
    path, holder, since = cache / ".tuning", None, time.monotonic()
    while (lock := _native.Lock.try_take(path)) is None:
        with contextlib.suppress(PermissionError, ValueError):
            if (note := path.read_text()) != holder:
                holder, since = note, time.monotonic()
            if time.monotonic() > since + float(note.partition(" ")[0] or 0) + GRACE_S:
                raise TimeoutError(f"another thread or process has held {path} far beyond its budget; end that process")
        time.sleep(POLL_S)
    try:
        # Windows lets nobody write to a locked file.
        with contextlib.suppress(PermissionError), open(path, "r+") as file:
            file.write(f"{budget} {uuid.uuid4()}".ljust(80))
        yield
    finally:
        lock.release()
