import pickle

import autotune
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_filter import DTYPES, LAYOUTS, noise, with_peak_bytes

dtypes, layouts = st.sampled_from(DTYPES + ["f4", "f8", "i4", "i8"] * 3), st.sampled_from([*LAYOUTS])
threads = st.sampled_from([None, 1, 3])


def assert_like(actual, expected, scale):
    assert type(actual) is type(expected)
    if expected.dtype.kind in "fc":
        np.testing.assert_allclose(actual, expected, 0, 50 * float(np.finfo(expected.dtype).eps) * scale)
    else:
        assert actual == expected


@given(st.sampled_from(["sum", "min", "max"]), st.lists(st.integers(1, 30), max_size=3), dtypes, layouts, threads)
def test_reductions_give_numpys_values_and_types(op, shape, dtype, layout, threads):
    values = LAYOUTS[layout](noise(shape, dtype))
    scale = 100 * values.size if op == "sum" else 0
    assert_like(getattr(autotune, op)(values, max_threads=threads), getattr(np, op)(values), scale)


@pytest.mark.filterwarnings("ignore:overflow")
@given(st.integers(0, 300), dtypes, dtypes, layouts, layouts, threads)
def test_dot_gives_numpys_values_and_types(length, one, other, first, second, threads):
    a, b = LAYOUTS[first](noise([length], one)), LAYOUTS[second](noise([length], other, seed=1))
    assert_like(autotune.dot(a, b, max_threads=threads), np.dot(a, b), 1e4 * length)


def test_integers_widen_and_wrap_as_in_numpy():
    values = np.arange(100_000, dtype=np.int32)
    assert_like(autotune.sum(values), np.int64(4_999_950_000), 0)
    assert_like(autotune.dot(values, values), np.dot(values, values), 0)
    assert_like(autotune.sum(np.full(3, 2**62)), np.int64(-(2**62)), 0)


@pytest.mark.parametrize("dtype", ["f4", "f2", "u2"])
def test_a_view_is_not_copied_and_gives_the_bits_of_its_copy(dtype):
    for view in (noise([60_000], dtype)[::-2], noise([50, 40, 30], dtype)[1:, 2:, 3:].T):
        total, peak = with_peak_bytes(lambda view=view: autotune.sum(view))
        assert total == autotune.sum(view.copy("K")) and peak < 0.2 * view.nbytes


def test_a_long_sum_is_accurate_and_has_the_same_bits_on_any_threads():
    values = np.full(1_000_000, 1 / 255, np.float32)
    assert autotune.sum(values) == pytest.approx(3921.5689, rel=1e-6)
    values = noise([1_000_003])
    plan = autotune.Reduction("sum", 1, config={"threads": 3, "block": 4096})
    assert autotune.sum(values) == autotune.sum(values, max_threads=1) == pickle.loads(pickle.dumps(plan))(values)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16"])
def test_a_result_in_range_survives_an_overflow_on_the_way(dtype):
    unit = 1 + 1j if np.dtype(dtype).kind == "c" else 1
    most, rest = float(np.finfo(dtype).max), 2.0 ** (np.finfo(dtype).maxexp - 4)
    values = np.array([most * unit] * 64 + [-most * unit] * 64 + [rest * unit], dtype)
    assert_like(autotune.sum(values), values[-1], 0)
    assert_like(autotune.dot(values, np.full(129, 2 * unit, dtype)), values.dtype.type(2 * rest * unit * unit), 0)


def test_nan_and_empty_arrays():
    assert np.isnan(autotune.min([1.0, np.nan])) and np.isnan(autotune.max([np.nan, 1.0]))
    assert autotune.sum([]) == autotune.dot([], []) == 0
    with pytest.raises(ValueError, match="empty"):
        autotune.max([])


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: autotune.dot([1.0], [1.0, 2.0]), ValueError, r"not shapes \(1,\) and \(2,\)"),
        (lambda: autotune.dot(np.eye(2), np.eye(2)), ValueError, "two vectors"),
        (lambda: autotune.sum(np.ma.array([1.0, 2.0], mask=[0, 1])), TypeError, "mask"),
        (lambda: autotune.Reduction("mean", 5), ValueError, "sum, dot, min or max"),
        (lambda: autotune.Reduction("sum", 5, dtype="c8"), ValueError, "not complex64"),
        (lambda: autotune.Reduction("sum", 5)(np.ones(5)), TypeError, "are float64, and the plan is for float32"),
        (lambda: autotune.Reduction("dot", 5)(np.ones(5, "f4")), TypeError, "two arrays"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_broadcast_array_far_larger_than_memory_is_refused():
    with pytest.raises(ValueError, match="repeats its values"):
        autotune.max(np.broadcast_to(np.float32(1), (2**25, 2**25)))
