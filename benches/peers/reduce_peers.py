"""The reduction workloads, and how other libraries run them at their best.

Each peer returns a function that makes a number of calls. Times include Python's overhead for a call, except gcc's,
which loop in C. isum wraps in 32 bits (the data cannot overflow), except in numkong and numba-parallel.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from peers import THREADS, Array, aligned, uniform

OPS = ("sum", "dot", "max", "isum")
LENGTHS = (4096, 100_000, 1 << 20, 64 << 20)

Repeat = Callable[[int], Any]


class Skip(Exception):
    """The peer does not have this operation."""


def inputs(op: str, length: int) -> tuple[Array, Array]:
    if op == "isum":
        integers = aligned((length,), np.int32)
        integers[:] = np.random.default_rng(0).integers(-1000, 1001, length)
        return integers, integers
    a = of_both_signs(length, 0)
    return a, of_both_signs(length, 1) if op == "dot" else a


def of_both_signs(length: int, seed: int) -> Array:
    values = uniform((length,), seed)
    values *= 2
    values -= 1
    return values


def repeat(function: Callable[..., Any], *args: Any) -> Repeat:
    def run(calls: int) -> Any:
        for _ in itertools.repeat(None, calls):
            result = function(*args)
        return result

    return run


def reduce_numpy(op: str, a: Array, b: Array) -> Repeat:
    if op == "dot":
        return repeat(a.dot, b)
    return repeat((np.maximum if op == "max" else np.add).reduce, a, 0, a.dtype)


def reduce_numba(parallel: bool, op: str, a: Array, b: Array) -> Repeat:
    kernel = numba_reduction(parallel, op)
    return repeat(kernel, a, b) if op == "dot" else repeat(kernel, a)


@functools.cache
def numba_reduction(parallel: bool, op: str) -> Callable[..., Any]:
    import numba

    def total(a: Array) -> Any:
        acc = a.dtype.type(0)
        for i in numba.prange(a.size):
            acc += a[i]
        return acc

    def dot(a: Array, b: Array) -> Any:
        acc = np.float32(0)
        for i in numba.prange(a.size):
            acc += a[i] * b[i]
        return acc

    def largest(a: Array) -> Any:
        acc = a[0]
        for i in numba.prange(a.size):
            acc = max(acc, a[i])
        return acc

    types = {"acc": numba.int32} if op == "isum" and not parallel else {}  # prange rejects an i32 total
    body: Any = {"sum": total, "isum": total, "dot": dot, "max": largest}[op]
    return numba.njit(fastmath=True, parallel=parallel, locals=types)(body)


def reduce_simsimd(op: str, a: Array, b: Array) -> Repeat:
    import simsimd

    if op != "dot":
        raise Skip("only has dot")
    return repeat(simsimd.dot, a, b)


def reduce_numkong(op: str, a: Array, b: Array) -> Repeat:
    import numkong

    return repeat(numkong.dot, a, b) if op == "dot" else repeat(numkong.max if op == "max" else numkong.sum, a)


C_SOURCE = r"""
#include <omp.h>
#define ADD(s, v) ((s) + (v))
#define MAX(s, v) ((s) > (v) ? (s) : (v))
#define PRAGMA(text) _Pragma(#text)
/* LANES 1 is the plain loop; 64 gives eight independent AVX2 accumulators. */
#define KERNEL(NAME, T, INIT, FOLD, OP, TERM)                                     \
  __attribute__((noipa)) static T NAME##_part(const T *a, const T *b, long n) {   \
    T lanes[LANES], s = INIT;                                                     \
    long done = LANES > 1 ? n / LANES * LANES : 0;                                \
    for (int l = 0; l < LANES; l++) lanes[l] = INIT;                              \
    for (long base = 0; base < done; base += LANES)                               \
      for (long l = 0, i = base; l < LANES; l++, i++) lanes[l] = FOLD(lanes[l], TERM); \
    for (int l = 0; l < LANES; l++) s = FOLD(s, lanes[l]);                        \
    for (long i = done; i < n; i++) s = FOLD(s, TERM);                            \
    return s;                                                                     \
  }                                                                               \
  double run_##NAME(const T *a, const T *b, long n, int threads, long calls) {    \
    T s = INIT;                                                                   \
    while (calls--) {                                                             \
      if (threads == 1) { s = NAME##_part(a, b, n); continue; }                   \
      s = INIT;                                                                   \
      PRAGMA(omp parallel for num_threads(threads) reduction(OP : s))             \
      for (int t = 0; t < threads; t++) {                                         \
        long lo = n * t / threads, hi = n * (t + 1) / threads;                    \
        T part = NAME##_part(a + lo, b + lo, hi - lo);                            \
        s = FOLD(s, part);                                                        \
      }                                                                           \
    }                                                                             \
    return s;                                                                     \
  }
KERNEL(sum, float, 0, ADD, +, a[i])
KERNEL(dot, float, 0, ADD, +, a[i] * b[i])
KERNEL(max, float, a[0], MAX, max, a[i])
KERNEL(isum, int, 0, ADD, +, a[i])
"""


@functools.cache
def c_library(lanes: int) -> ctypes.CDLL:
    flags = ["-O3", "-march=native", "-ffast-math", "-fopenmp", "-fPIC", f"-DLANES={lanes}"]
    with tempfile.TemporaryDirectory() as folder:
        obj, library = f"{folder}/reduce.o", f"{folder}/reduce.so"
        subprocess.run(["gcc", *flags, "-c", "-xc", "-", "-o", obj], input=C_SOURCE, text=True, check=True)
        # Linked without -ffast-math, which would flush denormals in the whole process.
        subprocess.run(["gcc", "-shared", "-fopenmp", obj, "-o", library], check=True)
        return ctypes.CDLL(library)


def reduce_gcc(lanes: int, threads: int, op: str, a: Array, b: Array) -> Repeat:
    function = getattr(c_library(lanes), f"run_{op}")
    function.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long, ctypes.c_int, ctypes.c_long]
    function.restype = ctypes.c_double
    return functools.partial(function, a.ctypes.data, b.ctypes.data, a.size, threads)


REDUCE_PEERS: dict[str, Callable[[str, Array, Array], Repeat]] = {
    "numpy": reduce_numpy,
    "numba": functools.partial(reduce_numba, False),
    "numba-parallel": functools.partial(reduce_numba, True),
    "simsimd": reduce_simsimd,
    "numkong": reduce_numkong,
    "gcc": functools.partial(reduce_gcc, 1, 1),
    "gcc-omp": functools.partial(reduce_gcc, 1, THREADS),
    "gcc-lanes": functools.partial(reduce_gcc, 64, 1),
    "gcc-lanes-omp": functools.partial(reduce_gcc, 64, THREADS),
}
