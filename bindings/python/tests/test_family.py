import tracemalloc

import autotune
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from test_filter import LAYOUTS, MODES, noise

shapes = st.lists(st.integers(1, 7), min_size=1, max_size=4).map(tuple)
layouts, modes = st.sampled_from([*LAYOUTS]), st.sampled_from([*MODES, "constant"])
dtypes = st.sampled_from(["f4", "f4", "f8", "f8", "u1", "i2", "i4", "c8"])
fewer = settings(max_examples=settings.default.max_examples // 2)


def assert_like_scipy(name, volume, *arguments, gain, widened="", **options):
    """`gain` is how much the filter can magnify a value, and `widened` the kinds of input that give floats."""
    original, method = volume.copy(), {"method": options.pop("method")} if "method" in options else {}
    actual = getattr(autotune, name)(volume, *arguments, **options, **method)
    exact = getattr(ndimage, name)(volume.astype(np.result_type(volume, float)), *arguments, **options)
    np.testing.assert_array_equal(volume, original)
    is_single = np.can_cast(volume.dtype, np.complex64)
    if exact.dtype.kind != "c" and volume.dtype.kind in widened:
        assert actual.dtype == (np.float32 if is_single else np.float64)
    elif exact.dtype.kind != "c":
        assert actual.dtype == volume.dtype.newbyteorder("=")
    error = 150 * gain * (1e-5 if is_single else 2e-13)
    if actual.dtype.kind in "iu":
        exact, error = np.clip(exact, np.iinfo(actual.dtype).min, np.iinfo(actual.dtype).max), error + 0.5
    np.testing.assert_allclose(actual, exact, 0, error)


def with_specials(volume, data, specials=(np.nan, np.inf, -np.inf)):
    if volume.dtype.kind == "f" and data.draw(st.booleans()):
        volume.flat[data.draw(st.lists(st.integers(0, volume.size - 1), min_size=3, max_size=3))] = specials
    return volume


def origin_for(count):
    return st.integers(-(count // 2), (count - 1) // 2)


def some_axes(shape, data, most=4):
    axes = data.draw(st.permutations(range(len(shape))))
    return axes[: data.draw(st.integers(1, min(most, len(shape))))]


@given(st.sampled_from(["convolve", "correlate"]), shapes, dtypes, layouts, modes, st.data())
def test_a_convolution_gives_scipys_result(name, shape, dtype, layout, mode, data):
    axes = some_axes(shape, data, most=3)
    taps = {axis: data.draw(st.integers(1, 5)) for axis in sorted(axes)}
    weights = noise([*taps.values()], data.draw(st.sampled_from(["f8", "f4", "u1", "?", "c16"])), seed=1)
    weights[noise(weights.shape, "?", seed=2) & data.draw(st.booleans())] = 0
    origin = [data.draw(origin_for(taps[axis])) for axis in (axes if len(axes) < len(shape) else taps)]
    volume = noise(shape, dtype)
    volume = LAYOUTS[layout](volume if weights.dtype.kind == "c" else with_specials(volume, data))
    options = {"mode": mode, "cval": data.draw(st.sampled_from([0, 5.5])), "origin": origin, "axes": axes}
    options |= {"widened": "u" if (weights.real < 0).any() else "", "method": data.draw(st.sampled_from([None, "fft"]))}
    assert_like_scipy(name, volume, LAYOUTS[layout](weights), gain=float(np.abs(weights).sum()), **options)


@fewer
@given(st.sampled_from(["convolve1d", "correlate1d"]), shapes, dtypes, layouts, modes, st.integers(1, 9), st.data())
def test_a_filter_along_one_axis_gives_scipys_result(name, shape, dtype, layout, mode, count, data):
    weights = noise([count], data.draw(st.sampled_from(["f8", "?", "c16"])), seed=1)
    volume = noise(shape, dtype)
    volume = LAYOUTS[layout](volume if weights.dtype.kind == "c" else with_specials(volume, data, np.nan))
    options = {"axis": data.draw(st.integers(-len(shape), len(shape) - 1)), "origin": data.draw(origin_for(count))}
    widened = "u" if (weights.real < 0).any() else ""
    assert_like_scipy(name, volume, weights, mode=mode, cval=2, gain=np.abs(weights).sum(), widened=widened, **options)


@fewer
@given(shapes, dtypes, layouts, st.data())
def test_a_uniform_filter_gives_scipys_result(shape, dtype, layout, data):
    axes = some_axes(shape, data)
    sizes = [data.draw(st.integers(1, 9)) for _ in axes]
    options = {"origin": [data.draw(origin_for(size)) for size in sizes], "mode": [data.draw(modes) for _ in axes]}
    assert_like_scipy(
        "uniform_filter", LAYOUTS[layout](noise(shape, dtype)), sizes, cval=3, axes=axes, gain=1, **options
    )


@fewer
@given(st.sampled_from(["sobel", "prewitt", "laplace"]), shapes, dtypes, layouts, st.sampled_from([0, 7]), st.data())
def test_differences_give_scipys_result(name, shape, dtype, layout, cval, data):
    axes = some_axes(shape, data)
    options = {"axes": axes} if name == "laplace" else {"axis": axes[0]}
    mode = data.draw(modes) if data.draw(st.booleans()) else [data.draw(modes) for _ in options.get("axes", shape)]
    volume = LAYOUTS[layout](with_specials(noise(shape, dtype), data, np.nan))
    assert_like_scipy(name, volume, mode=mode, cval=cval, gain=4 ** len(shape), widened="u", **options)


@fewer
@given(st.sampled_from(["gaussian_laplace", "gaussian_gradient_magnitude"]), shapes, dtypes, layouts, st.data())
def test_sums_of_derivatives_give_scipys_result(name, shape, dtype, layout, data):
    # The ends are long enough for several slabs, in either order of memory.
    shape = data.draw(st.sampled_from([shape, (45, *shape[1:]), (*shape[:-1], 45)]))
    axes = some_axes(shape, data)
    options = {"mode": [data.draw(modes) for _ in axes], "cval": 4, "truncate": data.draw(st.sampled_from([2, 4]))}
    volume = LAYOUTS[layout](noise(shape, "f8" if dtype == "c8" and "magnitude" in name else dtype))
    assert_like_scipy(name, volume, 0.7, axes=axes, gain=10, widened="iu", **options)


@pytest.mark.parametrize("name", ["gaussian_laplace", "gaussian_gradient_magnitude"])
@pytest.mark.parametrize("dtype, in_place", [("f4", False), ("i2", False), ("f4", True)])
def test_a_sum_of_derivatives_needs_at_most_one_temporary_volume(name, dtype, in_place):
    volume = noise((160, 30, 40))
    expected, output = getattr(autotune, name)(volume, 1), volume if in_place else np.empty(volume.shape, dtype)
    tracemalloc.start()
    getattr(autotune, name)(volume, 1, output=output)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= volume.nbytes * (1.3 if in_place else 1)
    np.testing.assert_array_equal(output, expected if dtype == "f4" else expected.round())


def test_an_output_may_be_the_input_of_a_convolution():
    volume, weights = noise((9, 10, 11)), noise((3, 2, 3), seed=1)
    expected = autotune.convolve(volume, weights)
    np.testing.assert_array_equal(autotune.convolve(volume, weights, output=volume), expected)


def test_weights_that_change_between_calls_are_read_again():
    weights = np.array([1.0, 0.0])
    for function in [autotune.correlate, autotune.correlate1d]:
        first = function([1.0, 2.0], weights)
        weights *= 2
        np.testing.assert_array_equal(function([1.0, 2.0], weights), 2 * first)


def normalised(volume, is_missing, cval, **options):
    values = ndimage.gaussian_filter(np.where(is_missing, 0, volume).astype(float), cval=np.nan_to_num(cval), **options)
    with np.errstate(invalid="ignore"):
        return values / ndimage.gaussian_filter(1.0 - is_missing, cval=float(np.isfinite(cval)), **options)


@fewer
@given(shapes, st.sampled_from(["f4", "f8", "i2", "f2"]), layouts, modes, st.sampled_from([0, 9, np.nan]), st.data())
def test_missing_values_are_left_out(shape, dtype, layout, mode, cval, data):
    volume, mask = noise(shape, dtype), noise(shape, seed=1) > data.draw(st.sampled_from([-80, 50, 100]))
    if volume.dtype.kind == "f":
        volume[noise(shape, seed=2) > 60] = np.nan
    volume, options = LAYOUTS[layout](volume), {"sigma": 0.6, "mode": mode, "axes": some_axes(shape, data)}
    actual = autotune.gaussian_filter(np.ma.array(volume, mask=mask), cval=cval, nan_policy="omit", **options)
    error = {"float64": 1e-11, "float32": 1e-3, "float16": 0.1, "int16": 0.501}[actual.dtype.name]
    np.testing.assert_allclose(actual, normalised(volume, mask | np.isnan(volume), cval, **options), 0, error)


def test_a_mask_hides_its_own_values_and_no_nan():
    volume = np.ma.masked_equal([3, -999, 3, 3, 3, np.nan], -999)

    class Variable:
        def __array__(self, dtype=None, copy=None):
            return volume

    for given_as in [volume, Variable()]:
        for blur in [
            lambda each: autotune.gaussian_filter1d(each, 1, radius=1),
            autotune.GaussianFilter([6], 1, radius=1),
        ]:
            np.testing.assert_allclose(blur(given_as), [3, 3, 3, 3, np.nan, np.nan])


@pytest.mark.parametrize("level", np.array([1e-42, 7, np.finfo("f4").min], "f4"))
def test_a_level_with_holes_is_kept_at_any_size_also_in_place(level):
    volume = np.where(noise((20, 30, 40)) > 90, np.float32(np.nan), level)
    np.testing.assert_allclose(autotune.gaussian_filter(volume, 2, output=volume, nan_policy="omit"), level, 4e-6)


def test_values_whose_weights_underflow_are_out_of_reach():
    volume = np.full((21, 21, 21), np.nan, "f4")
    volume[10, 10, 10] = 5
    smoothed = autotune.gaussian_filter(volume, 1, truncate=10, nan_policy="omit")
    np.testing.assert_allclose(smoothed[~np.isnan(smoothed)], 5, 4e-6)
    assert not np.isnan(smoothed[4:17, 4:17, 4:17]).any()


def test_differences_of_a_no_data_value_are_finite_in_four_dimensions():
    assert not autotune.sobel(np.full([3] * 4, np.finfo("f4").min)).any()


def test_a_long_box_along_one_axis_gives_scipys_result():
    assert_like_scipy("uniform_filter1d", noise((3000, 2), "f8"), 600, 0, origin=7, gain=1)


ONES = np.ones((4, 5))


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: autotune.convolve(ONES, [1, 2]), ValueError, r"weights.ndim \(1\) must match len\(axes\) \(2\)"),
        (lambda: autotune.convolve(ONES, np.ones((0, 3))), ValueError, r"their shape is \(0, 3\)"),
        (lambda: autotune.convolve(ONES, [[np.nan]]), ValueError, "must be finite"),
        (lambda: autotune.convolve(ONES, [["a"]]), TypeError, "must be numbers"),
        (lambda: autotune.convolve(ONES, ONES, origin=3), ValueError, "from -2 to 1"),
        (lambda: autotune.convolve(ONES, ONES, axes=(1, -1)), ValueError, "named twice"),
        (lambda: autotune.convolve(ONES, ONES, mode=["wrap"] * 2), ValueError, "one name for all axes"),
        (lambda: autotune.convolve(ONES, ONES, method="ftt"), ValueError, "did you mean `fft`"),
        (lambda: autotune.convolve(ONES, np.eye(2), method="separable"), ValueError, "one axis at a time"),
        (lambda: autotune.convolve(ONES, 1j * ONES, output=ONES.copy()), TypeError, "the weights are complex"),
        (lambda: autotune.convolve(np.ones([2] * 4), np.ones([2] * 4)), ValueError, "at most 3 axes"),
        (lambda: autotune.convolve(np.ma.masked_equal([1, 2], 1), [1]), TypeError, "would lose its mask"),
        (lambda: autotune.correlate1d(ONES, ONES), ValueError, "must have one axis"),
        (lambda: autotune.correlate1d(ONES, [1], axis=2), IndexError, "axis 2 is out of range"),
        (lambda: autotune.uniform_filter(ONES, 10**12), ValueError, "above the limit"),
        (lambda: autotune.uniform_filter1d(ONES, 0), ValueError, "size must be from 1"),
        (lambda: autotune.sobel(ONES, mode=["wrap"]), ValueError, "mode has 1 values"),
        (lambda: autotune.gaussian_laplace(ONES, -1), ValueError, "sigma must be"),
        (lambda: autotune.gaussian_filter(ONES, 1, nan_policy="skip"), ValueError, "'propagate' or 'omit'"),
        (lambda: autotune.gaussian_filter(ONES, 1, 1, nan_policy="omit"), TypeError, "a derivative cannot leave"),
    ],
)
def test_bad_arguments_are_named_in_an_error_that_scipys_callers_catch(call, error, words):
    with pytest.raises(error, match=words) as caught:
        call()
    assert isinstance(caught.value, RuntimeError) and isinstance(caught.value, ValueError)
