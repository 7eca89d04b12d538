import json
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import autotune
import numpy as np
import pytest
import subjects

DEFAULT = {"tile": 1, "other": 0}


@pytest.fixture
def table(sandbox):
    """Turns one tuned entry into a table over n, whose tiles must divide n."""
    autotune.tune(subjects.repeated, {"times": [1]}, revision="a", workers=False)
    (file,) = sandbox.cache.glob("*.json")
    contents = json.loads(file.read_text())
    shared = contents["entries"][0] | {
        "range": [{"name": "n", "low": 16, "high": 1024}],
        "constraints": ["n % tile == 0"],
    }
    tiles = {16: 4, 64: 4, 1024: 32}
    contents["entries"] = [shared | {"problem": {"m": 7, "n": n}, "config": {"tile": tiles[n]}} for n in tiles]
    file.write_text(json.dumps(contents))
    return autotune.Table(subjects.repeated, ["n", "m"], default=DEFAULT, revision="a")


def test_a_choice_is_what_a_look_up_gives(table):
    cases = {(16, 7): 4, (128, 7): 4, (512, 7): 32, (516, 7): 4, (511, 7): 1, (0, 7): 1, (2**62, 7): 1, (512, 8): 1}
    for (n, m), tile in cases.items():
        found, own = autotune.lookup(subjects.repeated, {"n": n, "m": m}, default=DEFAULT), table.lookup(n, m)
        assert table.choose(n, m) == own == found == {"tile": tile, "other": 0}
        assert (own.source, own.reason) == (found.source, found.reason)
    assert "breaks a constraint" in table.lookup(511, 7).reason
    assert table.configs == [{"tile": 4, "other": 0}, {"tile": 32, "other": 0}]


def test_sizes_may_be_numpys_or_named(table):
    chosen = [table.choose(np.int32(512), np.uint64(7)), table.choose(512, m=7), table.choose(m=7, n=512)]
    assert chosen == [{"tile": 32, "other": 0}] * 3


def test_a_caller_cannot_change_the_table(table):
    for config in [table.choose(16, 7), table.choose(0, 0), table.lookup(0, 0), *table.configs]:
        config.clear()
    assert (table.choose(16, 7), table.choose(0, 0)) == ({"tile": 4, "other": 0}, {"tile": 1, "other": 0})


def test_another_revision_cache_or_code_is_a_miss(table, monkeypatch):
    def reason(**options):
        other = autotune.Table("subjects.repeated", ["n"], {"m": 7}, **options)
        assert (other.choose(16), other.configs) == ({}, [])
        return other.lookup(16).reason

    assert "revision" in reason(revision="b") and "elsewhere" in reason(cache="elsewhere")
    monkeypatch.setattr(subjects, "repeated", subjects.faulty)
    assert "subjects.repeated has changed" in reason()


def test_the_cache_is_read_once_and_again_after_pickling(table, sandbox):
    assert pickle.loads(pickle.dumps(table)).configs == table.configs
    next(sandbox.cache.glob("*.json")).unlink()
    assert table.lookup(16, 7).source == "tuned" and pickle.loads(pickle.dumps(table)).choose(16, 7) == DEFAULT


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_threads_and_a_forked_child_share_a_table(table):
    def tiles(_=None):
        return [table.choose(n, 7)["tile"] for n in range(1100)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tiles, range(8))) == [expected := tiles()] * 8
    if not (child := os.fork()):
        os._exit(int(tiles() != expected))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("method", ["choose", "lookup"])
@pytest.mark.parametrize(
    "sizes, named, error, words",
    [
        ((1,), {}, TypeError, r"takes the sizes \(m, n\), and was given \(1\)"),
        ((1, 2, 3), {}, TypeError, "takes the sizes"),
        ((1,), {"m": 2}, TypeError, r"given \(1, m=2\)"),
        ((1, 2), {"k": 2}, TypeError, "takes the sizes"),
        ((1, 2.0), {}, TypeError, "n must be a whole number"),
        ((-1, 2), {}, ValueError, "m must be from 0"),
        ((1,), {"n": 2**63}, ValueError, "n must be from 0"),
    ],
)
def test_bad_sizes_are_refused(method, sizes, named, error, words):
    with pytest.raises(error, match=words):
        getattr(autotune.Table("absent", ["m", "n"]), method)(*sizes, **named)


@pytest.mark.parametrize("sizes", ["n", {"n": 5}, [5], [], ["n", "n"], ["k"]])
def test_bad_names_are_refused(sizes):
    with pytest.raises((TypeError, ValueError), match="sizes must be"):
        autotune.Table("absent", sizes, {"k": 1})
