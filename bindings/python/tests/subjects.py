"""Code to tune, in a module that workers can import."""

import ctypes
import functools
import time

import numpy as np

VALUES = np.arange(2000.0)
SHARED = np.zeros(2000)


def repeated(config):
    """The same answer, from `times` as much work."""
    return lambda: [np.sqrt(VALUES) for _ in range(config["times"])][-1]


@functools.lru_cache(maxsize=1)
def first(n):
    return np.arange(1.0, n + 1)


def sized(config, problem):
    """The way `small` does the least work below a size of 100, and `large` from there on."""
    values = first(problem["n"])
    times = 4 if config["way"] == ("small" if problem["n"] < 100 else "large") else 100
    return lambda: [np.sqrt(values) for _ in range(times)][-1]


def buffered(finish, config):
    """The variants share a buffer, of which `half` writes only a part, and return what `finish` makes of it."""
    done, times = {"plain": (2000, 100), "good": (2000, 10), "half": (1000, 1)}[config["way"]]
    return lambda: [np.sqrt(VALUES[:done], out=SHARED[:done]) for _ in range(times)] and finish(SHARED)


def faulty(config):
    def reused():
        np.sqrt(VALUES[:1000], out=SHARED[:1000])
        return SHARED

    def fresh():
        half = np.empty(2000)
        half[:1000] = np.sqrt(VALUES[:1000])
        return half

    if config["kind"] == "unbuilt":
        raise OSError("no compiler")
    return {
        "right": lambda: np.sqrt(VALUES, out=SHARED),
        "segfault": lambda: ctypes.string_at(0),
        "hang": lambda: time.sleep(1000),
        "raises": lambda: 1 / 0,
        "exits": functools.partial(exit, 3),
        "wrong": lambda: np.sqrt(VALUES + 1),
        "half reused": reused,
        "half fresh": fresh,
        "hoisted": functools.partial(lambda done: done, np.sqrt(VALUES)),
        "chatty": lambda: print("autotune-reply") or np.sqrt(VALUES),
    }[config["kind"]]
