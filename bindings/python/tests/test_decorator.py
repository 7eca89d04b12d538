"""When `@tuned` tunes, and what it chooses. These functions are local, so they are tuned in this process."""

import dataclasses
import inspect
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import autotune
import numpy as np
import pytest
from autotune._decorator.arguments import facts
from autotune._decorator.kernel import Call
from autotune._decorator.key import Key

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("sandbox", "few_rounds")]
PAUSES = {"pause": [0.004, 0.0]}


def doubler(space=PAUSES, **options):
    """A function whose second configuration is far faster, and the list of its calls."""
    calls = []

    @autotune.tuned(space, **options)
    def double(x, out, step=0, *, pause):
        """Doubles x."""
        calls.append(pause)
        time.sleep(pause)
        out[...] = 2 * x

    return double, calls


def factor():
    return 2


def quick_double(x):
    return factor() * x


def slow_double(x):
    time.sleep(0.004)
    return x + x


def arrays(n, dtype=float):
    return np.arange(1, n + 1, dtype=dtype), np.zeros(n, dtype)


def test_the_first_call_tunes_and_later_ones_load(sandbox):
    (double, calls), (x, out) = doubler(), arrays(100)
    assert (double.config_for(x, out).source, double.report(), calls) == ("default", None, [])
    double(x, out)
    assert np.array_equal(out, 2 * x) and os.listdir() == ["cache"]
    assert "Faster" in double.report() and "leave `workers` on" in double.report() and double.report().path.is_file()
    for function, calls in [(double, calls), doubler()]:
        calls.clear()
        function(x, out, 1)
        function(x, step=2.5, out=out)
        assert (calls, function.config_for(x, out).source) == ([0.0, 0.0], "tuned")
    assert (double.__name__, double.__doc__) == ("double", "Doubles x.")
    assert str(inspect.signature(double)) == "(x, out, step=0, *, pause)"


def test_a_near_key_takes_the_winner_after_a_check_and_any_other_is_tuned():
    double, calls = doubler()
    double(*arrays(100))
    calls.clear()
    double(*arrays(130))
    assert len(calls) < 8 and (calls[-1], double.config_for(*arrays(130)).source) == (0.0, "nearest")
    x, out = arrays(200)
    for others in [
        arrays(1000),
        arrays(100, np.float32),
        (x[::2], out[:100]),
        (x.reshape(2, 100), out.reshape(2, 100)),
    ]:
        assert double.config_for(*others).source == "default"


def test_a_winner_that_is_wrong_at_a_near_key_is_not_taken():
    @autotune.tuned({"block": [1, 32]})
    def copy(x, out, *, block):
        time.sleep(0.003 * (block == 1))
        whole = len(x) // block * block
        out[:whole] = x[:whole]

    copy(*arrays(64))
    # The output has the right answer already, as a reused buffer may.
    x, out = np.arange(70.0), np.arange(70.0)
    copy(x, out)
    assert (copy.config_for(*arrays(64)), copy.config_for(x, out)) == ({"block": 32}, {"block": 1})


def test_named_arguments_are_keyed_and_constraints_use_the_key():
    @autotune.tuned({"block": [8, 3, 2]}, key=["mode", "n"], constraints="x.shape[0] % block == 0 and block <= n")
    def total(x, n, mode=(np.float32, "a"), *, block):
        time.sleep(0.008 / block)
        return x.reshape(-1, block).sum()

    x = np.arange(18.0)
    assert [total.config_for(x, n)["block"] for n in (3, 2)] == [3, 2]
    assert total(x, 3) == 153 and total.config_for(x, n=3, mode=(np.float32, "a")).source == "tuned"
    assert total.config_for(x, 4).source == total.config_for(x, 3, (np.float64, "a")).source == "default"
    with pytest.raises(ValueError, match="no configuration .* meets"):
        total(x, 1)
    with pytest.raises(TypeError, match="the argument mode cannot be keyed"):
        total(x, 3, object())


def test_the_key_has_each_arrays_type_shape_and_layout():
    a, box = np.zeros((4, 6), np.float32), dataclasses.make_dataclass("Box", ["x"], slots=True)(np.ones(2))
    given = {"c": a, "f": a.T, "s": a[:, ::-2], "l": [a[1], a[2:, :3]], "step": 7, "n": np.int64(3), "none": None}
    assert Key.of(facts(given | {"box": box, "α": 1, "β": 2}, ["n", "α", "β"])).problem == {
        "box": "Box",
        "box_x": "float64[2]",
        "_u03b1": 1,
        "_u03b2": 2,
        "c": "float32[4,6]",
        "f": "float32[6,4] Fortran at c",
        "s": "float32[4,3] strided(3,-2)",
        "l_0": "float32[6]",
        "l_1": "float32[2,3] strided(2,1)",
        "n": 3,
    }


def test_calls_with_different_keys_have_different_signatures():
    double, _ = doubler(key="step")
    a, b = np.zeros((2, 4, 4))
    values = [a, b, a.T, a[:2], a.astype("f4"), [a], [b], (a, a), (a, b), {"k": a}, {"j": a}, SimpleNamespace(k=a), 1]
    steps = [0, False, 0.0, -1, "0", (0,), (0.0,), [1], None, 1 << 70, np.float32, a]
    calls = [(x, b, 0) for x in values] + [(a, b, step) for step in steps]
    keys = {repr(double._choice(Call(call, {})).key.problem) for call in calls}
    assert len({double._sign(call, {}) for call in calls}) == len(keys) == len(calls) - 1


def test_an_edit_to_what_a_value_of_the_space_calls_is_noticed(monkeypatch):
    def made():
        return autotune.tuned({"how": [slow_double, quick_double]})(lambda x, how: how(x))

    made()(x := np.ones(3))
    assert made().config_for(x) == {"how": quick_double}
    monkeypatch.setitem(globals(), "factor", lambda: 3)
    assert "factor has changed" in made().config_for(x).reason


def test_tuning_can_be_turned_off(monkeypatch):
    (double, calls), (x, out) = doubler(), arrays(100)
    monkeypatch.setenv("AUTOTUNE_TUNE", "0")
    double(x, out), double(x, out)
    assert calls == [0.004] * 2 and os.listdir() == [] and "AUTOTUNE_TUNE" in double.config_for(x, out).reason
    monkeypatch.delenv("AUTOTUNE_TUNE")
    double(x, out)
    monkeypatch.setenv("AUTOTUNE_TUNE", "0")
    double, calls = doubler()
    double(x, out), double(*arrays(101))
    assert calls == [0.0, 0.004]


def test_a_parameter_that_is_given_is_used():
    (double, calls), (x, out) = doubler(), arrays(100)
    double(x, out, pause=0.001)
    assert (calls, double.config_for(x, out, pause=0.001).source) == ([0.001], "given")


def test_threads_that_start_together_tune_once(sandbox):
    double, calls = doubler()
    threads = [threading.Thread(target=double, args=arrays(100)) for _ in range(4)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert len(list(sandbox.cache.glob("runs/*/*/report.md"))) == 1 and calls[-4:] == [0.0] * 4


def test_a_function_may_call_another_that_is_not_tuned_yet():
    double, _ = doubler()

    @autotune.tuned({"extra": [0.008, 0.0]})
    def outer(x, out, *, extra):
        time.sleep(extra)
        double(x, out)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(double, x, out).result()

    outer(*arrays(100))
    assert (outer.config_for(*arrays(100)), double.config_for(*arrays(100))) == ({"extra": 0.0}, {"pause": 0.0})


def test_a_method_is_tuned_on_a_copy_of_its_object():
    class Total:
        def __init__(self, n):
            self.sums, self.count = np.zeros(n), 0

        @autotune.tuned(PAUSES, key="self.sums")
        def add(self, value, *, pause):
            """Adds."""
            time.sleep(pause)
            self.sums += value
            self.count += 1

    total = Total(50)
    total.add(3)
    assert (total.count, set(total.sums), total.add.config_for(3)) == (1, {3}, {"pause": 0.0})
    assert Total(500).add.config_for(3).source == "default" and "Faster" in total.add.report()
    assert (total.add.__name__, total.add.__doc__) == ("add", "Adds.")


def test_a_list_of_configurations_may_have_any_values():
    @autotune.tuned([{"kind": np.float64, "tile": None}, {"kind": np.float32, "tile": (4, 4)}])
    def total(x, *, kind, tile):
        time.sleep(0.004 * (tile is None))
        return float(x.sum(dtype=kind))

    assert total(np.arange(10.0)) == 45 and total.config_for(np.arange(10.0)) == {"kind": np.float32, "tile": (4, 4)}


def test_a_budget_that_is_too_small_stalls_only_one_process():
    counts = []
    for n in (10, 11):
        double, calls = doubler({"pause": [0.1, 0.0]}, budget=0.3)
        with pytest.warns(RuntimeWarning, match="budget of 0.3 s was too small"):
            double(*arrays(n)), double(*arrays(n))
        counts.append(len(calls))
    assert counts[0] > counts[1] == 2


def test_a_cache_that_cannot_be_written_leaves_the_default(sandbox):
    sandbox.cache.write_text("")
    (double, calls), (x, out) = doubler(), arrays(10)
    with pytest.warns(RuntimeWarning, match="cache"):
        double(x, out)
    assert calls == [0.004] and out.all()


def test_the_functions_own_error_reaches_the_caller_and_spoils_no_later_call():
    double, _ = doubler()
    with pytest.raises(TypeError, match="missing its argument out"):
        double(np.ones(3))
    with pytest.raises(ValueError, match="broadcast"), pytest.warns(RuntimeWarning, match="the default raised"):
        double(np.ones(3), np.ones(4))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"space": {"block": [1]}}, "the space names block"),
        ({"space": {"pause": []}}, "1 to 100000 values"),
        ({"space": {"pause": [object()]}}, "a value of pause cannot be keyed"),
        ({"space": []}, "at least one"),
        ({"space": [3]}, "a dict or a triton.Config"),
        ({"space": print}, "needs a space"),
        ({"budget": "soon"}, "budget"),
        ({"key": ["n"]}, "key names n"),
        ({"default": {"pause": 7}}, "not in the space"),
        ({"bugdet": 3}, "unexpected keyword argument 'bugdet'"),
        ({"constraints": "pause < step"}, "name it in key="),
        ({"constraints": "pause <"}, "cannot be read"),
        ({"constraints": "paws < 3"}, "paws"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        doubler(**options)[0](*arrays(10))
