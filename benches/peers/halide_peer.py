"""A fused Halide pipeline, scheduled by hand for each workload."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import halide as hl
import numpy as np

from peers import BLURS, THREADS, Array, Blur, Run, fastest


def halide_mirror(i: Any, n: int) -> Any:
    return hl.clamp(hl.min(hl.max(i, -1 - i), 2 * n - 1 - i), 0, n - 1)


def shifted(at: tuple[Any, ...], axis: int, offset: Any) -> tuple[Any, ...]:
    return (*at[:axis], at[axis] + offset, *at[axis + 1 :])


def halide_folded(k: Array, f: Callable[..., Any], axis: int, at: tuple[Any, ...]) -> Any:
    """One pass as a single expression, with mirrored taps added before the multiply."""
    r = len(k) // 2
    total = f(*at) * hl.f32(float(k[r]))
    for t in range(1, r + 1):
        total += (f(*shifted(at, axis, -t)) + f(*shifted(at, axis, t))) * hl.f32(float(k[r + t]))
    return total


@dataclass(frozen=True)
class Tile:
    """Register tile of one pass: `rows` outputs along its axis by `vectors` along x.

    "expr" is one folded expression, "fold" loops over folded taps, and "gemm" loads
    each input row once and adds it to all `rows` outputs.
    """

    style: str
    rows: int
    vectors: int
    unroll: bool = True  # unroll the loop over taps


@dataclass(frozen=True)
class Schedule:
    """With `strip`: passes y, x, z over strips of rows, sliding in z. Without: z, y, x, sliding in y."""

    strip: int | None
    x: Tile
    y: Tile
    z: Tile
    stage: bool = False  # copy each input strip into a padded buffer first
    lanes: int = 8


# The best found for each workload on Zen 3 (AVX2), Zen 5 and Ice Lake. Tiles must divide width and height.
SCHEDULES = {
    "W1": [
        Schedule(72, Tile("fold", 1, 9), Tile("gemm", 8, 1), Tile("gemm", 8, 1), stage=True),
        Schedule(72, Tile("fold", 1, 9), Tile("gemm", 4, 3), Tile("gemm", 4, 3), stage=True, lanes=16),
        Schedule(72, Tile("fold", 1, 9), Tile("gemm", 4, 3), Tile("gemm", 8, 1), stage=True, lanes=16),
    ],
    "W2": [
        Schedule(None, Tile("expr", 1, 2), Tile("expr", 4, 1), Tile("expr", 4, 2)),
        Schedule(None, Tile("expr", 1, 2), Tile("expr", 4, 1), Tile("expr", 4, 2), lanes=16),
        Schedule(None, Tile("fold", 1, 8), Tile("expr", 4, 2), Tile("expr", 8, 1), lanes=16),
    ],
    "W3": [
        Schedule(None, Tile("fold", 1, 8, False), Tile("gemm", 4, 2), Tile("gemm", 4, 2)),
        Schedule(64, Tile("expr", 1, 4), Tile("gemm", 4, 2), Tile("gemm", 4, 2), stage=True, lanes=16),
        Schedule(None, Tile("fold", 1, 2), Tile("expr", 8, 1), Tile("gemm", 8, 2), lanes=16),
    ],
    "W4": [
        Schedule(32, Tile("expr", 1, 4), Tile("expr", 4, 1), Tile("expr", 4, 1)),
        Schedule(None, Tile("expr", 1, 4), Tile("expr", 4, 2), Tile("expr", 4, 2), lanes=16),
        Schedule(None, Tile("expr", 1, 4), Tile("expr", 8, 1), Tile("expr", 8, 1), lanes=16),
    ],
    "W5": [
        Schedule(None, Tile("fold", 1, 8, False), Tile("gemm", 4, 2), Tile("expr", 4, 1)),
        Schedule(None, Tile("fold", 1, 8, False), Tile("gemm", 4, 2), Tile("expr", 4, 1), lanes=16),
        Schedule(None, Tile("expr", 1, 2), Tile("gemm", 4, 2), Tile("expr", 4, 1), lanes=16),
    ],
}


def halide_pass(
    k: Array, f: Callable[..., Any], axis: int, tile: Tile, at: tuple[Any, ...], lanes: int
) -> tuple[Any, Any]:
    """Return one pass evaluated at `at`, and the accumulator to place (or None)."""
    if tile.style == "expr":
        return halide_folded(k, f, axis, at), None
    r, acc = len(k) // 2, hl.Func()
    x, y, z, j = (hl.Var(n) for n in "xyzj")
    if tile.style == "fold":
        weights, t = hl.Buffer(k), hl.RDom([(1, r)]).x
        acc[x, y, z] = f(x, y, z) * hl.f32(float(k[r]))
        acc[x, y, z] += weights[r + t] * (f(*shifted((x, y, z), axis, -t)) + f(*shifted((x, y, z), axis, t)))
        update, value = acc.update().reorder(x, y, z, t), acc[at]
    else:
        weights, t = hl.Buffer(np.pad(k, tile.rows - 1)), hl.RDom([(0, 2 * r + tile.rows)]).x
        source, group = [x, y, z], list(at)
        source[axis] = source[axis] * tile.rows + t - r
        group[axis] = at[axis] / tile.rows
        acc[x, y, z, j] = hl.f32(0)
        acc[x, y, z, j] += weights[t - j + tile.rows - 1] * f(*source)
        acc.bound(j, 0, tile.rows).unroll(j)
        update, value = acc.update().reorder(x, j, t).unroll(j), acc[(*group, at[axis] % tile.rows)]
    acc.vectorize(x, lanes).unroll(x)
    update.vectorize(x, lanes).unroll(x)
    if tile.unroll:
        update.unroll(t)
    return value, acc


def blur(w: Blur, src: Array, out: Array) -> Run:
    """Whichever of the workload's schedules is fastest on this machine."""
    plans = next(SCHEDULES[name] for name, known in BLURS.items() if known == w)
    return fastest([compiled(w, src, out, plan, slabs) for plan in plans for slabs in slab_counts(w, plan)])


def slab_counts(w: Blur, plan: Schedule) -> set[int]:
    """Into how many parts to cut z: the fewest that give each thread a task, and that give all equally many."""
    strips = w.shape[1] // plan.strip if plan.strip else 1
    return {math.ceil(THREADS / strips), THREADS // math.gcd(THREADS, strips)}


def compiled(w: Blur, src: Array, out: Array, plan: Schedule, slabs: int) -> Run:
    """All three passes fused; shape, strides and weights are compile-time constants."""
    (depth, height, width), (kz, ky, kx), (rz, _, rx) = w.shape, w.kernels, w.radii
    x, y, z, xo, xi, yo, yb, yi, zo, zi, part = (hl.Var(n) for n in "x y z xo xi yo yb yi zo zi part".split())
    image = hl.ImageParam(hl.Float(32), 3)
    source, line, mid, result = (hl.Func() for _ in range(4))
    row, edge, ro, ri = hl.RDom([(0, width)]).x, hl.RDom([(0, rx)]).x, hl.RVar("ro"), hl.RVar("ri")
    guard, lanes = hl.TailStrategy.GuardWithIf, plan.lanes

    def read(func: Any) -> Callable[..., Any]:
        return lambda *at: func[at]

    source[x, y, z] = image[x, halide_mirror(y, height), halide_mirror(z, depth)]
    if not plan.strip:
        mid[x, y, z], acc_z = halide_pass(kz, read(source), 2, plan.z, (x, y, z), lanes)
    # The y pass fills a few rows, whose ends are then mirrored in place for the x pass.
    line[x, y, z] = hl.undef(hl.Float(32))
    line[row, y, z], acc_y = halide_pass(ky, read(source if plan.strip else mid), 1, plan.y, (row, y, z), lanes)
    line[-1 - edge, y, z] = line[edge, y, z]
    line[width + edge, y, z] = line[width - 1 - edge, y, z]
    line.bound(x, -16, width + 32).store_in(hl.MemoryType.Stack)
    line.update(0).split(row, ro, ri, lanes * plan.y.vectors).split(y, yo, yi, plan.y.rows, guard)
    line.update(0).reorder(ri, yi, ro, yo).vectorize(ri, lanes).unroll(ri).unroll(yi)
    line.update(1).unroll(edge)
    line.update(2).unroll(edge)
    along_x, along_z = (mid, result) if plan.strip else (result, mid)
    along_x[x, y, z], acc_x = halide_pass(kx, read(line), 0, plan.x, (x, y, z), lanes)
    if plan.strip:
        result[x, y, z], acc_z = halide_pass(kz, read(mid), 2, plan.z, (x, y, z), lanes)

    along_x.split(x, xo, xi, lanes * plan.x.vectors).split(y, yb, yi, plan.y.rows).vectorize(xi, lanes).unroll(xi)
    along_z.split(x, xo, xi, lanes * plan.z.vectors)
    along_z.split(z, zo, zi, plan.z.rows, guard if plan.strip else hl.TailStrategy.RoundUp)
    along_z.reorder(xi, zi, xo, y, zo).vectorize(xi, lanes).unroll(xi).unroll(zi)
    mid.bound_storage(x, width + 16)  # padded against cache-set conflicts
    groups = math.ceil(depth / plan.z.rows / slabs)
    if plan.strip:
        result.split(y, yo, yi, plan.strip).reorder(yi, zo, yo)
        if slabs > 1:
            result.split(zo, part, zo, groups, guard).fuse(part, yo, yo)
        result.parallel(yo)
        mid.store_at(result, yo).compute_at(result, zo).fold_storage(z, 2 * rz + plan.z.rows)
        line.compute_at(mid, yb)
        if plan.stage:
            source.compute_at(mid, z).bound_storage(x, width + 16).vectorize(x, 2 * lanes)
    else:
        result.split(z, zo, zi, plan.z.rows, guard).reorder(yi, zi, yb, zo)
        result.split(zo, part, zo, groups, guard).parallel(part)
        mid.store_at(result, zo).compute_at(result, yb)
        line.compute_at(result, zi)
    for acc, func, loop in ((acc_x, along_x, xo), (acc_y, line, ro), (acc_z, along_z, xo)):
        if acc is not None:
            acc.compute_at(func, loop)

    for buffer in (image, result.output_buffer()):
        buffer.set_host_alignment(64)
        for d, (extent, stride) in enumerate(((width, 1), (height, width), (depth, width * height))):
            buffer.dim(d).set_bounds(0, extent).set_stride(stride)
    target = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
    call = result.compile_to_callable([image], target.with_feature(hl.TargetFeature.NoBoundsQuery))
    return lambda: call(src, out)
