"""Timing on the GPU, and the moments in which nothing may be timed."""

import sys
from collections.abc import Callable
from typing import Any

from .._devices import is_cupy_in_use
from . import memory
from .memory import Device

# More than any GPU's L2 cache. Writing it also keeps the GPU busy while the host launches the call.
FLUSH_BYTES = 256 << 20


class Stopwatch:
    """Two events on the current stream of ``device``."""

    def __init__(self, device: Device, library: Any) -> None:
        self.library, self.is_cupy = library, isinstance(device, int)
        self.flush = memory.allocate(device, FLUSH_BYTES, 0)
        self.start, self.end = (library.Event() if self.is_cupy else library.Event(enable_timing=True) for _ in "12")

    @classmethod
    def of(cls, device: Device) -> "Stopwatch | None":
        if device is None:
            return None
        library = __import__("cupy").cuda if isinstance(device, int) else memory.back_end(device)
        return cls(device, library) if hasattr(library, "Event") and hasattr(library, "Stream") else None

    def time(self, call: Callable[[], object]) -> object:
        self.flush.fill(0) if self.is_cupy else self.flush.zero_()
        self.start.record()
        result = call()
        self.end.record()
        return result

    def seconds(self) -> float:
        self.end.synchronize()
        ms = self.library.get_elapsed_time(self.start, self.end) if self.is_cupy else self.start.elapsed_time(self.end)
        return float(ms) / 1e3


def is_recording() -> bool:
    """Whether calls are being captured into a CUDA graph or a trace. Tuning would spoil that."""
    torch: Any = sys.modules.get("torch")
    if torch and (torch.jit.is_tracing() or torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()):
        return True
    stream = sys.modules["cupy"].cuda.get_current_stream() if is_cupy_in_use() else None
    # The default stream cannot be captured.
    return bool(stream and stream.ptr and stream.is_capturing())
