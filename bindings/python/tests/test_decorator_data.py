"""`@tuned` leaves the caller's data alone, and lets no wrong variant through."""

import itertools
import threading
import time
from types import SimpleNamespace

import autotune
import numpy as np
import pytest
from autotune._decorator import copies
from autotune._decorator.kernel import Call
from autotune._decorator.reference import Reference
from hypothesis import given
from hypothesis import strategies as st

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("few_rounds")]


def fault(function, *args, **options):
    """What is wrong with the variant that has `cheats` set."""
    tuned, default = autotune.tuned({"cheats": [False, True]}, **options)(function), {"cheats": False}
    reference = Reference(tuned._autotune_kernel, Call(args, {}), tuned._settings)
    reference.learn(default, reference.run(default))
    reference.poison(lambda: None)
    assert reference.has_answer() and reference.check(default, reference.run(default)) is None
    return reference.check({"cheats": True}, reference.run({"cheats": True}))


slices = st.builds(slice, st.none() | st.integers(0, 5), st.none() | st.integers(0, 5), st.sampled_from([1, 2, -1, -3]))


@given(st.lists(st.tuples(slices, slices, st.booleans()), min_size=1, max_size=4))
def test_copies_keep_values_strides_alignment_and_overlap(cuts):
    base = np.arange(36.0).reshape(6, 6)
    views = [(base.T if turned else base)[rows, columns] for rows, columns, turned in cuts]
    copied = copies.Copies({"views": views}).arguments["views"]
    for view, copy in zip(views, copied):
        assert np.array_equal(view, copy) and not np.shares_memory(base, copy)
        assert not view.size or (view.strides, view.ctypes.data % 4096) == (copy.strides, copy.ctypes.data % 4096)
    for (a, own_a), (b, own_b) in itertools.combinations(zip(views, copied), 2):
        assert np.shares_memory(a, b) == np.shares_memory(own_a, own_b)


def test_the_callers_arrays_are_as_one_call_leaves_them(sandbox):
    @autotune.tuned({"pause": [0.004, 0.0]})
    def accumulate(total, parts, log, *, pause):
        time.sleep(pause)
        assert log == [] and not parts["x"].flags.writeable
        total += parts["x"]
        log.append(float(total[0]))
        return total

    memory, log = np.arange(1.0, 21), []
    x = memory[1::2]
    x.flags.writeable = False
    assert accumulate(total := memory[::2], {"x": x}, log) is total
    assert (list(memory[:4]), log, accumulate.config_for(total, {"x": x}, [])) == ([3, 2, 7, 4], [3], {"pause": 0.0})


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.complex64])
@pytest.mark.parametrize("is_stale", [False, True])
def test_a_variant_that_skips_an_element_is_caught_whatever_the_output_held(dtype, is_stale):
    def double(x, out, *, cheats):
        out[1 + cheats : -1] = 2 * x[1 + cheats : -1]

    x = np.arange(-1, 30).astype(dtype)
    assert "out[1] is" in fault(double, x, 2 * x if is_stale else np.zeros_like(x))


def test_a_variant_that_needs_an_output_of_zeros_is_caught():
    def double(x, out, *, cheats):
        out[...] = 2 * x + (out if cheats else 0)

    assert "out[0]" in fault(double, np.arange(1.0, 9), np.zeros(8))


def test_a_variant_that_overwrites_a_sum_is_caught_unless_that_starts_from_zero():
    def add(x, total, *, cheats):
        total[...] = x + (0 if cheats else total)

    assert "total[0]" in fault(add, np.ones(8), np.zeros(8))
    assert fault(add, np.ones(8), np.zeros(8), reset_to_zero=["total"]) is None


def test_no_whole_numbers_are_made_up():
    def scatter(cursor, out, *, cheats):
        assert list(cursor) == [0, 2] or calls.append(list(cursor))
        out[cursor] = [5, 6 + cheats]
        cursor += 1

    calls = []
    assert "out[2] is 7, not 6" in fault(scatter, np.array([0, 2]), np.zeros(4, int)) and not calls


def test_a_result_of_another_type_is_caught():
    narrow = fault(lambda x, cheats: x.astype("f4" if cheats else "f8"), np.arange(3.0))
    assert narrow == "the result has float32, not float64"


def test_an_array_that_is_read_and_written_keeps_its_values():
    def root(x, *, cheats):
        x[...] = np.sqrt(x) if cheats else x**0.5

    assert fault(root, np.arange(9.0)) is None


def test_writes_to_an_input_or_beside_an_array_are_caught():
    def spoil(x, out, step, *, cheats):
        out[...] = x
        if cheats and step:
            np.lib.stride_tricks.as_strided(out, [step + 1], [8])[step] = 5
        elif cheats:
            x[3] = 0

    assert fault(spoil, np.ones(8), np.zeros(8), 0) == "it changed x, which the default leaves alone"
    assert fault(spoil, np.ones(8), np.zeros(8), 100) == "it wrote outside the elements of out"
    assert fault(spoil, np.ones(8), np.zeros(16)[::2], 1) == "it wrote outside the elements of out"


def test_results_and_objects_are_compared():
    class Box:
        __slots__ = ["value"]

    def fill(box, items, which, *, cheats):
        box.value, items[0] = np.full(3, 1.0 + (cheats and which == 0)), 1 + (cheats and which == 1)
        return {"sum": 1 + (cheats and which == 2)}

    faults = [fault(fill, Box(), [0, 0], which) for which in range(4)]
    assert [each and each.split(" ")[0] for each in faults] == ["box['value'][0]", "items[0]", "the", None]


def test_a_result_that_the_default_left_in_a_buffer_is_caught():
    buffer = np.zeros(8)

    def double(x, *, cheats):
        return buffer if cheats else np.multiply(x, 2, out=buffer)

    assert "was overwritten" in fault(double, np.arange(8.0))


def test_scratch_is_not_compared():
    def total(x, partial, *, cheats):
        partial[: 1 + cheats] = x.reshape(1 + cheats, -1).sum(1)
        return partial[: 1 + cheats].sum()

    assert "partial[0]" in fault(total, np.arange(8.0), np.zeros(2))
    assert fault(total, np.arange(8.0), np.zeros(2), scratch=["partial"]) is None
    box = SimpleNamespace(partial=np.zeros(2), lock=threading.Lock(), log=[].append)
    method = lambda x, box, cheats: total(x, box.partial, cheats=cheats)  # noqa: E731
    assert fault(method, np.arange(8.0), box, scratch="box.partial", shared="box.lock") is None
    remembering = lambda x, box, cheats: box.seen.setdefault(cheats, x.sum())  # noqa: E731
    assert fault(remembering, np.arange(8.0), SimpleNamespace(seen={}), scratch="box.seen") is None


def test_a_function_with_state_runs_its_default(sandbox):
    counter = itertools.count(1)

    @autotune.tuned({"block": [1, 2]})
    def stamp(out, *, block):
        out[...] = next(counter)

    with pytest.warns(RuntimeWarning, match="two calls on equal copies"):
        stamp(out := np.zeros(3))
    stamp(out)
    assert out[0] == 4 and "two calls" in stamp.config_for(out).reason


def test_a_random_function_draws_what_it_would_have_drawn(sandbox):
    np.random.seed(1)
    with pytest.warns(RuntimeWarning, match="two calls"):
        drawn = autotune.tuned({"block": [1, 2]})(lambda n, block: np.random.random(n))(3)
    assert list(drawn) == list(np.random.RandomState(1).random(3))


def test_a_warm_up_on_zeros_is_not_tuned_and_real_data_is(sandbox):
    @autotune.tuned({"factor": [2, 3]})
    def scale(x, out, *, factor):
        time.sleep(0.002 * (factor == 2))
        out[...] = factor * x

    with pytest.warns(RuntimeWarning, match="all zeros"):
        scale(np.zeros(9), out := np.ones(9))
    scale(np.ones(9), out)
    assert (set(out), scale.config_for(np.ones(9), out).source) == ({2}, "tuned") and "wrong" in scale.report()


def test_arguments_that_cannot_be_copied_or_do_not_fit(sandbox):
    @autotune.tuned({"block": [1, 2]})
    def first(x, guard=None, *, block):
        return x[0]

    with pytest.raises(TypeError, match="the argument guard cannot be copied"):
        first(np.ones(3), threading.Lock())
    # It spans a petabyte, of which only the first element is read.
    huge = np.lib.stride_tricks.as_strided(np.ones(1), [2], [1 << 50])
    with pytest.warns(RuntimeWarning, match="do not fit in memory"):
        assert first(huge) == 1
