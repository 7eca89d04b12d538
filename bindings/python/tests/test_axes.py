import tracemalloc

import autotune
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_filter import LAYOUTS, noise

OPS = ["sum", "mean", "min", "max", "nansum", "nanmean", "nanmin", "nanmax"]
dtypes = st.sampled_from(["f4", "f8", "i4", "i8"] * 3 + ["u1", "i1", "u2", "i2", "u4", "u8", "?", "c8"])


@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Mean of empty", "ignore:invalid value")
@given(st.sampled_from(OPS), st.lists(st.sampled_from([1, 2, 3, 5, 30]), max_size=4), dtypes, st.booleans(), st.data())
def test_any_arguments_give_numpys_values_and_types(op, shape, dtype, keepdims, data):
    values = noise(shape, dtype)
    if values.dtype.kind == "f":
        values[noise(shape, seed=1) > data.draw(st.sampled_from([100, 90, 0]))] = data.draw(
            st.sampled_from([np.nan, np.inf])
        )
    values = LAYOUTS[data.draw(st.sampled_from([*LAYOUTS]))](values)
    axes = [axis - len(shape) * data.draw(st.booleans()) for axis in data.draw(st.permutations(range(len(shape))))]
    options = {"axis": data.draw(st.sampled_from([None, *axes, *(tuple(axes[:count]) for count in range(4))]))}
    if op.endswith(("sum", "mean")) and values.dtype.kind != "c":
        options["dtype"] = data.draw(st.sampled_from([None, None, "f8", "f4", dtype if op == "sum" else None]))
    expected = getattr(np, op)(values, keepdims=keepdims, **options)
    actual = getattr(autotune, op)(
        values, keepdims=keepdims, max_threads=data.draw(st.sampled_from([None, 3])), **options
    )
    assert (type(actual), actual.shape, actual.dtype) == (
        type(expected),
        expected.shape,
        expected.dtype.newbyteorder("="),
    )
    is_rounded = expected.dtype.kind in "fc" and op.endswith(("sum", "mean"))
    terms = values.size / expected.size if op.endswith("sum") else 1
    np.testing.assert_allclose(actual, expected, 0, 5000 * np.finfo(expected.dtype).eps * terms if is_rounded else 0)


def test_half_precision_is_added_in_single_precision():
    total = autotune.sum(np.ones((5000, 2), "f2"), axis=0)
    assert total.dtype == np.float16 and total.tolist() == [5000, 5000]


def test_a_long_column_of_ones_is_counted_exactly():
    np.testing.assert_array_equal(autotune.sum(np.ones((20_000_000, 2), "f4"), axis=0), [2e7, 2e7])


def test_a_result_in_range_survives_an_overflow_on_the_way_across_separate_axes():
    values = np.full((2, 3, 4), 2.0**127, "f4") * np.array([1, -1], "f4")[:, None, None]
    np.testing.assert_array_equal(autotune.sum(values, axis=(0, 2)), [0, 0, 0])


def test_out_is_filled_returned_and_decides_the_type_of_the_arithmetic():
    values, out = np.array([[2**24, 1], [1, 1]], "f4"), np.zeros(4)[::2]
    assert autotune.sum(values, 0, out=out) is out and out.tolist() == [2**24 + 1, 2]
    assert autotune.max(values, 1, values[0]).tolist() == [2**24, 1]
    assert autotune.mean(values[1], out=np.zeros(())) == 1


@pytest.mark.parametrize("op", ["sum", "nansum"])
def test_a_narrower_type_loses_no_more_than_in_numpy(op):
    values = np.array([[1e8 + 1.75, -1e8 + 0.75], [0.75, np.nan if op == "nansum" else 0.75]])
    for options in [lambda: {"out": np.empty(2, "i4")}, lambda: {"out": np.empty(2, "f4")}, lambda: {"dtype": int}]:
        actual, expected = (getattr(module, op)(values, 1, **options()) for module in (autotune, np))
        np.testing.assert_array_equal(actual, expected)


def test_a_transposed_array_is_not_copied():
    values = noise((50, 60, 70)).transpose(2, 0, 1)
    autotune.sum(values, axis=0)
    tracemalloc.start()
    autotune.sum(values, axis=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 10


@pytest.mark.parametrize("op", ["sum", "min", "max", "nansum", "nanmax"])
@pytest.mark.parametrize("axis", [None, 0, (0, 2)])
def test_dask_can_reduce_with_them(op, axis):
    dask = pytest.importorskip("dask.array")
    values, function = noise((20, 9, 11), "f8"), getattr(autotune, op)
    actual = dask.reduction(dask.from_array(values, 4), function, function, axis=axis, dtype=values.dtype)
    np.testing.assert_allclose(actual.compute(), getattr(np, op)(values, axis), 1e-10)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("dimensions", [None, "y", ["z", "x"]])
def test_xarray_can_reduce_with_them(op, dimensions):
    values = pytest.importorskip("xarray").DataArray(noise((5, 6, 7), "f8"), dims=[*"zyx"])
    actual, expected = (values.reduce(getattr(module, op), dimensions) for module in (autotune, np))
    assert actual.dims == expected.dims
    np.testing.assert_allclose(actual, expected, 1e-10)


def test_empty_arrays_give_numpys_results():
    assert autotune.sum(np.ones((0, 2), "f4"), 0).tolist() == [0, 0] and autotune.max(np.ones((0, 2)), 1).shape == (0,)


@pytest.mark.parametrize(
    "options, error, words",
    [
        ({"axis": 2}, IndexError, "axis 2 is out of range"),
        ({"axis": (0, -2)}, ValueError, "axis -2 is named twice"),
        ({"axis": 0.5}, TypeError, "an axis must be a whole number"),
        ({"axis": 0, "out": np.empty(2)}, ValueError, r"the output has shape \(2,\), and the result \(3,\)"),
        ({"axis": 0, "max_threads": 0}, ValueError, "max_threads must be from 1"),
    ],
)
def test_bad_arguments_are_named(options, error, words):
    with pytest.raises(error, match=words):
        autotune.sum(np.ones((2, 3)), **options)
