"""Compresses a file or a folder with zlib. It prints the time, the size, and a checksum of what decompresses."""

import sys
import time
import zlib
from pathlib import Path

STRATEGIES = {"default": zlib.Z_DEFAULT_STRATEGY, "filtered": zlib.Z_FILTERED}


def main(path: str, level: str, window_bits: str, memory_level: str, strategy: str) -> None:
    files = sorted(Path(path).rglob("*")) if Path(path).is_dir() else [Path(path)]
    data = b"".join(file.read_bytes() for file in files if not file.is_dir())
    began = time.perf_counter()
    compressor = zlib.compressobj(int(level), zlib.DEFLATED, int(window_bits), int(memory_level), STRATEGIES[strategy])
    packed = compressor.compress(data) + compressor.flush()
    ms = 1e3 * (time.perf_counter() - began)
    print(f"ms={ms} size={len(packed)} ratio={len(data) / len(packed)} crc={zlib.crc32(zlib.decompress(packed))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
