"""Waiting for the work that PyTorch or CuPy has queued on a device. Nothing here imports or initialises either."""

import functools
import sys
from collections.abc import Callable
from typing import Any

Wait = Callable[[], object]

# PyTorch's back ends that can say whether they are in use. On ROCm it is `cuda` too.
BACK_ENDS = ("cuda", "xpu", "npu")


def waiter() -> Wait | None:
    """What waits for all the devices that are in use now, if any are."""
    waits = _of_torch(sys.modules.get("torch"))
    waits += [sys.modules["cupy"].cuda.runtime.deviceSynchronize] if is_cupy_in_use() else []
    if len(waits) > 1:
        return lambda: [each() for each in waits]
    return waits[0] if waits else None


def wait() -> None:
    if found := waiter():
        found()


def _of_torch(torch: Any) -> list[Wait]:
    waits: list[Wait] = []
    for back_end in (getattr(torch, name, None) for name in BACK_ENDS):
        if back_end is not None and hasattr(back_end, "is_initialized") and back_end.is_initialized():
            count = back_end.device_count() if hasattr(back_end, "memory_reserved") else 1
            # Waiting for a device that holds nothing would make a context on it.
            used = [index for index in range(count) if back_end.memory_reserved(index)] if count > 1 else []
            waits += [functools.partial(back_end.synchronize, index) for index in used] or [back_end.synchronize]
    return waits


def is_cupy_in_use() -> bool:
    if (cupy := sys.modules.get("cupy")) is None:
        return False
    try:
        return bool(cupy.cuda.driver.ctxGetCurrent())
    except RuntimeError:
        # The driver is missing, or has not been initialised.
        return False
    except AttributeError:
        # CuPy does not promise that function, and a needless wait does less harm than a missing one.
        return True
