"""Filters a volume chunk by chunk with Dask, which need never hold all of it."""

import autotune
import dask.array as da
import numpy as np

SIGMA, RADIUS = 2.0, 8

volume = da.random.default_rng(0).random((120, 150, 180), dtype=np.float32, chunks=64)

smoothed = volume.map_overlap(
    autotune.gaussian_filter,
    # Each chunk gets a radius of its neighbours. At the volume's own edges the filter's mode applies; for
    # mode="wrap", use boundary="periodic".
    depth=RADIUS,
    boundary="none",
    dtype=volume.dtype,
    sigma=SIGMA,
    radius=RADIUS,
    # Dask already runs a chunk on each core.
    max_threads=1,
)

whole = autotune.gaussian_filter(volume.compute(), SIGMA, radius=RADIUS)
print(f"{smoothed.npartitions} chunks, equal to the one-piece result: {np.array_equal(smoothed.compute(), whole)}")
