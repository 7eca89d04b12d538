import ctypes
import math
import mmap
import pickle
import tracemalloc

import autotune
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

MODES = ["reflect", "mirror", "nearest", "wrap", "constant", "grid-mirror", "grid-wrap", "grid-constant"]
DTYPES = ["f4", "f8", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "g", "?", "c8", "c16"]
IN_SINGLE = ["f4", "u1", "i1", "u2", "i2", "f2", "?", "c8"]


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


LAYOUTS = {
    "c": lambda array: array.copy("C"),
    "fortran": lambda array: array.copy("F"),
    "strided": lambda array: np.stack([array, array], -1)[..., 0],
    "reversed": lambda array: np.flip(np.flip(array).copy()) if array.ndim else array,
    "transposed": lambda array: array.swapaxes(0, 1).copy().swapaxes(0, 1) if array.ndim > 1 else array,
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "unaligned": unaligned,
}


def noise(shape, dtype="f4", seed=0):
    values = np.random.default_rng(seed).uniform(0 if np.dtype(dtype).kind in "ub" else -100, 100, (2, *shape))
    kind = np.dtype(dtype).kind
    return np.array(values[0] + 1j * values[1] if kind == "c" else values[0] > 50 if kind == "b" else values[0], dtype)


def with_peak_bytes(call):
    call()
    tracemalloc.start()
    result, peak = call(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


@st.composite
def problems(draw):
    shape = draw(st.lists(st.integers(1, 7), max_size=5).map(tuple))
    axes = draw(st.none() | st.permutations(range(len(shape))))
    if axes is not None:
        axes = [axis - len(shape) * draw(st.booleans()) for axis in axes[draw(st.integers(0, 2)) :]]
    count = len(shape if axes is None else axes)

    def per_axis(values):
        return draw(values | st.lists(values, min_size=count, max_size=count))

    return shape, {
        "sigma": per_axis(st.sampled_from([1.0, 0.6, 2, 3.5, 0])),
        "order": per_axis(st.sampled_from([0, 0, 1, 2])),
        "mode": per_axis(st.sampled_from([*MODES, "constant"])),
        "cval": draw(st.sampled_from([5.0, 0.0, -20.5])),
        "truncate": draw(st.sampled_from([4.0, 1.5])),
        "radius": per_axis(st.none() | st.integers(0, 9)),
        "axes": axes,
    }


def gain(arguments, dimensions):
    """How much the filter can magnify a value: the product of each axis's sum of absolute weights."""
    count = dimensions if arguments["axes"] is None else len(arguments["axes"])
    each = [np.broadcast_to(np.array(arguments[name], object), count) for name in ("sigma", "order", "radius")]
    impulse, truncate = np.eye(41)[20], arguments["truncate"]
    return math.prod(
        max(1, np.abs(ndimage.gaussian_filter(impulse, sigma, order, truncate=truncate, radius=radius)).sum())
        for sigma, order, radius in zip(*each)
    )


@given(problems(), st.sampled_from(DTYPES), st.sampled_from([*LAYOUTS]), st.data())
def test_any_arguments_give_scipys_result(problem, dtype, layout, data):
    shape, arguments = problem
    volume = LAYOUTS[layout](noise(shape, dtype))
    is_complex, original = volume.dtype.kind == "c", volume.copy()
    if is_complex:
        arguments["cval"] *= 1 - 2j
    wanted = data.draw(st.none() | st.sampled_from(DTYPES[-2:] if is_complex else DTYPES))
    place = wanted and data.draw(st.none() | st.sampled_from([*LAYOUTS]))
    output = LAYOUTS[place](np.ones(shape, wanted)) if place else wanted

    actual = autotune.gaussian_filter(volume, output=output, **arguments)

    orders, sigmas = np.array(arguments["order"]), np.array(arguments["sigma"])
    count = len(shape if arguments["axes"] is None else arguments["axes"])
    if not wanted and volume.dtype.kind in "biu" and np.broadcast_to(orders * sigmas, count).any():
        wanted = "f4" if dtype in IN_SINGLE else "f8"
    assert actual is output if place else actual.dtype == np.dtype(wanted or dtype)
    assert actual.shape == shape and np.array_equal(volume, original)
    exact = ndimage.gaussian_filter(volume.astype(complex if is_complex else float), **arguments)
    precision = 4e-6 if dtype in IN_SINGLE and (wanted or dtype) in IN_SINGLE else 1e-12
    error = 100 * precision * gain(arguments, len(shape))
    if actual.dtype.kind in "fc":
        limits = np.finfo(actual.dtype)
        fits = np.abs(exact) < limits.max
        np.testing.assert_allclose(actual[fits], exact[fits], float(limits.eps), error + float(limits.tiny))
    else:
        low, high = (0, 1) if actual.dtype == bool else (np.iinfo(actual.dtype).min, np.iinfo(actual.dtype).max)
        np.testing.assert_allclose(actual.astype(float), np.clip(exact, low, high), 0, 0.5 + error)


@pytest.mark.parametrize("layout", ["c", "fortran"])
@pytest.mark.parametrize("axes", [None, (2, 0, 1), (1, 0)])
def test_a_derivative_pads_its_passes_in_scipys_order(layout, axes):
    volume, count = LAYOUTS[layout](noise((5, 6, 7), "f8")), len(axes or "zyx")
    arguments = {"sigma": 1, "order": [1, 0, 2][:count], "mode": "constant", "cval": 50, "axes": axes}
    expected = ndimage.gaussian_filter(volume, **arguments)
    np.testing.assert_allclose(autotune.gaussian_filter(volume, **arguments), expected, atol=1e-11)


@pytest.mark.parametrize("dtype", DTYPES[:10])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape, sigma", [((40, 50, 60), 1), ((20, 40, 50, 3), (1, 1, 1, 0)), ((9, 10, 20, 40), 1)])
def test_contiguous_arrays_are_not_copied(dtype, order, shape, sigma):
    volume = noise(shape, dtype)
    volume, sigma = (volume.T, np.flip(sigma)) if order == "F" else (volume, sigma)
    smoothed, peak = with_peak_bytes(lambda: autotune.gaussian_filter(volume, sigma))
    assert volume.nbytes <= peak < 1.2 * volume.nbytes and smoothed.strides == volume.strides


@pytest.mark.parametrize("dtype", ["f4", "u1"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("cut", [np.s_[2:-2, 3:, 1:-4], np.s_[::2, ::-1, ::2], np.s_[..., :3]])
def test_views_are_not_copied_and_their_gaps_are_kept(dtype, order, cut):
    volume = noise((90, 100, 8), dtype).copy(order)
    expected, output = volume.copy(order), volume.copy(order)
    expected[cut] = autotune.gaussian_filter(volume[cut].copy(order), (1, 1, 0))
    _, peak = with_peak_bytes(lambda: autotune.gaussian_filter(volume[cut], (1, 1, 0), output=output[cut]))
    assert peak < 0.2 * volume[cut].nbytes and np.array_equal(output, expected)
    autotune.gaussian_filter(volume[cut], (1, 1, 0), output=volume[cut])
    np.testing.assert_array_equal(volume, expected)


def test_an_overlapping_view_costs_a_copy_of_its_elements_and_not_of_its_span():
    # Reading the gap between these two rows would crash.
    pages = mmap.mmap(-1, 3 * mmap.PAGESIZE)
    rows = np.frombuffer(pages, np.uint8).reshape(3, -1)[::2, :40]
    rows[:] = noise(rows.shape, "u1")
    expected = autotune.gaussian_filter(rows.copy(), 1)
    gap = ctypes.c_void_p(rows.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(gap, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    np.testing.assert_array_equal(autotune.gaussian_filter(rows, 1, output=rows), expected)


def test_an_infinity_under_a_derivative_wider_than_its_axis_gives_scipys_nan():
    row = np.array([1.0, np.inf, 2.0])
    for order in (1, 2):
        np.testing.assert_array_equal(autotune.gaussian_filter(row, 2, order), ndimage.gaussian_filter(row, 2, order))


OVERLAPS = {
    "same": lambda memory: (memory[:5], memory[:5]),
    "later": lambda memory: (memory[:5], memory[1:]),
    "earlier": lambda memory: (memory[1:], memory[:5]),
    "transposed": lambda memory: (memory[:5], memory[:5].T),
    "reversed": lambda memory: (memory[:5], memory[4::-1]),
    "fortran": lambda memory: (memory[:5].T, memory[1:].T),
}


@pytest.mark.parametrize("overlap", OVERLAPS)
@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "c8"])
@pytest.mark.parametrize("dimensions, sigma", [(3, 1), (4, 1), (3, 0)])
def test_an_output_may_overlap_the_input(overlap, dtype, dimensions, sigma):
    volume, output = OVERLAPS[overlap](noise((6, *[5] * (dimensions - 1)), dtype))
    expected = autotune.gaussian_filter(volume.copy("K"), sigma)
    np.testing.assert_array_equal(autotune.gaussian_filter(volume, sigma, output=output), expected)


def test_an_output_may_be_the_inputs_memory_as_another_type():
    volume = noise((9, 9))
    expected = autotune.gaussian_filter(volume, 1, output="i4")
    np.testing.assert_array_equal(autotune.gaussian_filter(volume, 1, output=volume.view("i4")), expected)


def test_memory_mapped_and_read_only_arrays_work(tmp_path):
    volume = noise((6, 7, 8))
    np.save(tmp_path / "in.npy", volume)
    output = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", volume.dtype, volume.shape)
    assert autotune.gaussian_filter(np.load(tmp_path / "in.npy", mmap_mode="r"), 1, output=output) is output
    output.flush()
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), autotune.gaussian_filter(volume, 1))
    np.testing.assert_allclose(autotune.gaussian_filter(np.broadcast_to(3.0, (4, 5)), 1), 3)


def test_a_file_may_be_mapped_once_as_the_input_and_again_as_the_output(tmp_path):
    volume, file = noise((600, 700)), tmp_path / "volume.npy"
    np.save(file, volume)
    output = autotune.gaussian_filter(np.load(file, mmap_mode="r")[1:], 2, output=np.load(file, mmap_mode="r+")[1:])
    np.testing.assert_array_equal(output, autotune.gaussian_filter(volume[1:], 2))


@pytest.mark.parametrize("shape", [(0,), (3, 0, 4), (0, 2, 2, 2), (2, 2, 2, 2, 0)])
@pytest.mark.parametrize("dtype", ["f4", "u1", "c16"])
def test_an_empty_array_gives_an_empty_one(shape, dtype):
    smoothed = autotune.gaussian_filter(np.empty(shape, dtype), 2)
    assert (smoothed.shape, smoothed.dtype) == (shape, dtype)


@pytest.mark.parametrize("dtype, result", [("u1", "f4"), ("u2", "f4"), ("i2", "f4"), ("u4", "f8"), ("i8", "f8")])
def test_a_derivative_of_integers_keeps_negative_and_gentle_slopes(dtype, result):
    ramp = np.arange(200, 0, -1).astype(dtype) // 2
    for slopes in [autotune.gaussian_filter(ramp, 2, order=1), autotune.GaussianFilter(ramp.shape, 2, order=1)(ramp)]:
        assert slopes.dtype == result and slopes[10:-10] == pytest.approx(-0.5, abs=1e-3)
    assert autotune.gaussian_filter(ramp, 2, order=1, output=dtype).dtype == dtype


@pytest.mark.parametrize("level", np.array([1e-37, 1e-42, 2e38, np.finfo("f4").min], "f4"))
@pytest.mark.parametrize("sigma", [2, 4])
def test_a_level_at_either_end_of_the_range_is_kept(level, sigma):
    smoothed = autotune.gaussian_filter(np.full((20, 20, 20), level), sigma)
    np.testing.assert_allclose(smoothed.astype(float), float(level), 2e-6)


@pytest.mark.parametrize("order", [0, 1, (0, 0, 1), (2, 0, 0)])
def test_a_huge_no_data_value_gives_scipys_finite_results(order):
    volume = np.ones((12, 20, 40), "f4")
    volume[:, :, 5:20] = np.finfo("f4").min
    expected = ndimage.gaussian_filter(volume, 1, order)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(autotune.gaussian_filter(volume, 1, order).astype(float), expected, 0, 2e-6 * 3.4e38)


def test_a_real_type_for_a_complex_result_is_made_complex_with_a_warning():
    with pytest.warns(UserWarning, match="the result is complex"):
        assert autotune.gaussian_filter([1j, 2], 1, output="f4").dtype == np.complex64


def test_a_mask_is_never_dropped():
    masked = np.ma.masked_equal([[1.0, -999.0, 1.0]], -999)

    for call in [lambda volume: autotune.gaussian_filter(volume, 1), autotune.GaussianFilter((1, 3), 1)]:
        with pytest.raises(TypeError, match="would lose its mask"):
            call([masked[0]])
    with pytest.raises(TypeError, match="would lose its mask"):
        autotune.gaussian_filter(np.ones((1, 3)), 1, output=masked)
    assert autotune.gaussian_filter(np.ma.array([2.0, 2.0], mask=False), 1) == pytest.approx(2)


@pytest.mark.parametrize("is_versioned", [False, True])
@pytest.mark.parametrize("layout", ["c", "fortran", "strided"])
def test_an_output_may_have_only_dlpack_unless_it_is_read_only(is_versioned, layout):
    volume, output = noise((6, 7)), LAYOUTS[layout](np.zeros((6, 7), "f4"))

    class Packed:
        def __dlpack__(self, **options):
            return output.__dlpack__(**options if is_versioned else {})

        def __dlpack_device__(self):
            return output.__dlpack_device__()

    assert isinstance(autotune.gaussian_filter(volume, 1, output=Packed()), Packed)
    output.flags.writeable = False
    with pytest.raises((ValueError, BufferError), match="read-?only"):
        autotune.gaussian_filter(volume, 2, output=Packed())
    np.testing.assert_array_equal(output, autotune.gaussian_filter(volume, 1))


def test_wide_integers_keep_their_digits():
    level = np.full(9, 2**40 + 1)
    np.testing.assert_array_equal(autotune.gaussian_filter(level, 2), level)
    np.testing.assert_array_equal(autotune.gaussian_filter(level + 2**62, 0), level + 2**62)


def test_other_objects_come_through_dlpack_or_the_array_interface():
    volume, output = noise((6, 7)), np.zeros((6, 7), "f4")

    class Packed:
        def __dlpack__(self, **options):
            return volume.__dlpack__(**options)

        def __dlpack_device__(self):
            return volume.__dlpack_device__()

    class Interfaced:
        __array_interface__ = output.__array_interface__

    assert isinstance(autotune.gaussian_filter(Packed(), np.array([1, 2]), output=Interfaced()), Interfaced)
    np.testing.assert_array_equal(output, autotune.gaussian_filter(volume, (1, 2)))
    assert autotune.gaussian_filter([[0.0, 2.0]], np.array(50.0)) == pytest.approx(np.ones((1, 2)), abs=1e-3)


@pytest.mark.parametrize(
    "arguments, error, words",
    [
        ({"sigma": -1}, ValueError, "sigma must be a finite number"),
        ({"sigma": [1, math.nan]}, ValueError, "sigma must be a finite number"),
        ({"sigma": "1"}, TypeError, "sigma must be a number"),
        ({"sigma": [1, 2, 3]}, ValueError, "sigma has 3 values, and 2 axes"),
        ({"sigma": 1e300}, ValueError, "above the limit"),
        ({"order": -1}, ValueError, "order must be from 0"),
        ({"radius": 2.5}, TypeError, "radius must be a whole number"),
        ({"mode": "reflekt"}, ValueError, "did you mean `reflect`"),
        ({"mode": None}, TypeError, "mode must be a name"),
        ({"axes": (0, -2)}, ValueError, "axis -2 is named twice"),
        ({"axes": 2}, ValueError, "axis 2 is out of range"),
        ({"cval": 1j}, ValueError, "the input is not complex"),
        ({"max_threads": 0}, ValueError, "max_threads must be from 1"),
        ({"output": np.empty((5, 4))}, ValueError, r"the output has shape \(5, 4\)"),
        ({"output": np.broadcast_to(0.0, (4, 5))}, ValueError, "read-only"),
        ({"output": [[0.0] * 5] * 4}, TypeError, "does not share its memory"),
        ({"input": np.ones((4, 5), complex), "output": np.empty((4, 5))}, TypeError, "the input is complex"),
        ({"input": np.array(["a"])}, TypeError, "takes and gives numbers"),
    ],
)
def test_bad_arguments_are_named(arguments, error, words):
    with pytest.raises(error, match=words):
        autotune.gaussian_filter(**{"input": np.ones((4, 5)), "sigma": 1, **arguments})


def test_a_plan_serves_any_type_and_layout_of_its_shape_and_can_be_pickled():
    blur = autotune.GaussianFilter((6, 7, 8), (1, 2, 3), mode="wrap", config={"unroll": 4, "stream": np.True_})
    assert (blur.config.source, blur.config["unroll"], blur.config["stream"]) == ("given", 4, True)
    for volume in [noise((6, 7, 8)), noise((8, 7, 6), "i4").T]:
        expected = autotune.gaussian_filter(volume, (1, 2, 3), mode="wrap")
        for plan in [blur, pickle.loads(pickle.dumps(blur))]:
            np.testing.assert_array_equal(plan(volume), expected)
    with pytest.raises(ValueError, match=r"the input has shape \(8, 7, 6\)"):
        blur(noise((8, 7, 6)))
    with pytest.raises(ValueError, match="did you mean `unroll`"):
        autotune.GaussianFilter((6,), 1, config={"unrol": 4})
