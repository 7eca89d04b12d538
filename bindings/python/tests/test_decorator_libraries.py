"""`@tuned` with real PyTorch, numba and Triton. `.ci/full pytorch` installs them."""

import contextlib
import os
import sys
import time
from pathlib import Path

import autotune
import pytest
from autotune._decorator.copies import Copies

os.environ["TRITON_INTERPRET"] = "1"
torch, numba, triton = map(pytest.importorskip, ["torch", "numba", "triton"])
tl = triton.language
pytest.importorskip("triton.tools.tensor_descriptor"), pytest.importorskip("torch.utils.checkpoint")
pytestmark = [pytest.mark.filterwarnings("error:.*runs its default"), pytest.mark.usefixtures("sandbox", "few_rounds")]


def test_copies_of_tensors_keep_their_flags_and_share_memory_with_arrays():
    base, weight = torch.arange(24.0), torch.nn.Parameter(torch.ones(3, dtype=torch.bfloat16))
    given = {"t": base.view(4, 6).T[1:], "a": base.numpy()[7:], "w": weight, "e": base[:1].expand(5)}
    t, a, w, e = Copies(given).arguments.values()
    a[0] = -1
    assert (t.stride(), t[0, 1], base[7], e.stride()) == ((1, 6), -1, 7, (0,))
    assert type(w) is torch.nn.Parameter and w.requires_grad and torch.equal(w, weight)


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 8)
        self.register_buffer("calls", torch.zeros(1))

    @autotune.tuned({"rows": [1, 512]})
    def forward(self, x, *, rows):
        self.calls += 1
        return torch.cat([self.linear(part) for part in x.split(rows)])


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_modules_forward_is_tuned_in_a_worker(mode):
    module, x = Scaled(), torch.randn(512, 8)
    with mode():
        y = module(x)
        assert module.forward.config_for(x) == {"rows": 512} and "A worker process" in module.forward.report()
    assert (module.calls, y.requires_grad) == (1, mode is torch.enable_grad)
    with torch.no_grad():
        torch.compile(module, backend="eager", fullgraph=True)(x)
        torch.compile(module.forward, backend="eager")(x)
    assert module.calls == 3


def test_gradients_are_copied_compared_and_keyed():
    @autotune.tuned({"how": ["slowly", "without the gradient", "with a cut graph", "quickly"]})
    def step(weight, *, how):
        time.sleep({"slowly": 0.006, "quickly": 0.002}.get(how, 0))
        moved = weight if how == "without the gradient" or weight.grad is None else weight - weight.grad
        return (moved.detach() if how == "with a cut graph" else moved) * 2

    weight = torch.ones(4, requires_grad=True)
    weight.grad = torch.full([4], 3.0)
    assert step(weight).tolist() == [-4] * 4 and step.config_for(weight) == {"how": "quickly"}
    assert step.config_for(weight.detach()).source == "default"


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_first_call_under_checkpointing_gives_the_right_gradient(share):
    dropped = autotune.tuned({"block": [1, 2]})(lambda x, block: torch.nn.functional.dropout(x * x, share))
    x = torch.ones(100, requires_grad=True)
    with pytest.warns(match="two calls") if share else contextlib.nullcontext():
        y = torch.utils.checkpoint.checkpoint(dropped, x, use_reentrant=False)
    y.sum().backward()
    assert torch.equal(x.grad, 2 * y)


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile_loads_and_never_tunes(dynamic):
    @autotune.tuned({"parts": [256, 1]}, key="shift")
    def shifted(x, shift, *, parts):
        return torch.cat([part + shift for part in x.chunk(parts)])

    graphs, x = [], torch.arange(256.0)
    torch.compiler.reset()
    options = {"backend": lambda graph, _: graphs.append(graph) or graph, "fullgraph": True, "dynamic": dynamic}
    compiled = torch.compile(lambda x: shifted(x, 2), **options)
    assert torch.equal(compiled(x[:8]), x[:8] + 2) and shifted.report() is None
    shifted(x, 2)
    assert torch.equal(compiled(x), x + 2) and ".chunk(256)" in graphs[0].code and ".chunk(1)" in graphs[1].code


NUMBA = """
import autotune, numba, numpy as np

@numba.njit
def term(value):
    return value ** 0.5

@autotune.tuned({"repeats": [30, 1]})
@numba.njit
def roots(x, out, repeats):
    for _ in range(repeats):
        for i in range(len(x)):
            out[i] = term(x[i])

if __name__ == "__main__":
    x, out = np.arange(10_000.0), np.empty(10_000)
    before = roots.config_for(x, out)
    roots(x, out)
    print(before.source, roots.config_for(x, out), "A worker process" in roots.report(), out[4], before.reason)
"""


def test_numba_is_tuned_again_after_an_edit_to_what_it_calls(sandbox):
    edited = NUMBA.replace("** 0.5", "** 1.5")
    for code, printed in [(NUMBA, "default"), (NUMBA, "tuned"), (edited, "default")]:
        (sandbox.folder / "script.py").write_text(code)
        assert sandbox.run(sys.executable, "script.py").startswith(f"{printed} {{'repeats': 1}} True")


def test_the_triton_example_runs_in_workers(sandbox):
    printed = sandbox.run(
        sys.executable, "-Werror:::__main__", Path(__file__).parents[1] / "examples/triton_kernels.py"
    )
    assert printed.count("One worker process took") == printed.count("Faster: ") == 3


def test_a_triton_list_may_begin_with_one_that_fails_and_have_hooks():
    def clear(arguments):
        arguments["total"].zero_()

    configs = [triton.Config({"BLOCK": block}, pre_hook=clear) for block in (3, 4, 256, 512)]
    prune = {"early_config_prune": lambda configs, named, **_: [c for c in configs if c.kwargs["BLOCK"] <= named["n"]]}

    @triton.heuristics({"SCALE": lambda arguments: 2})
    @autotune.tuned(configs=configs, key=["n"], reset_to_zero=["total"], restore_value=["x"], prune_configs_by=prune)
    @triton.jit
    def add_up(x, total, n, BLOCK: tl.constexpr, SCALE: tl.constexpr):
        tl.atomic_add(total, SCALE * tl.sum(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))))

    x, total = torch.ones(256), torch.ones(1)
    add_up[lambda meta: (256 // meta["BLOCK"],)](x, total, 256)
    assert total == 512 and add_up.fn.config_for(x, total, 256, SCALE=2)["BLOCK"] == 256
    assert "power of 2" in add_up.fn.report() and "BLOCK=512" not in add_up.fn.report()


def described(hook):
    configs = [triton.Config({"B": block}, pre_hook=hook) for block in (4, 64)]

    @autotune.tuned(configs)
    @triton.jit
    def double(source, out, B: tl.constexpr):
        at = tl.program_id(0) * B
        tl.store(out + at + tl.arange(0, B), 2 * source.load([at]) + tl.zeros([B], tl.float32))

    return double


def test_a_hook_may_set_a_descriptors_block_shape():
    def hook(arguments):
        arguments["source"].block_shape = [arguments["B"]]

    x, out = torch.rand(2, 64)
    arguments = (triton.tools.tensor_descriptor.TensorDescriptor.from_tensor(x, [4]), out)
    (double := described(hook))[lambda meta: (64 // meta["B"],)](*arguments)
    assert torch.equal(out, 2 * x) and double.best_config == double.configs[1]
    # Running the interpreter changes Triton's own code, which must not make the entry stale.
    assert described(hook).config_for(*arguments).source == "tuned"


TRACED = """
import autotune, torch, triton, triton.language as tl, torch.utils._triton
from torch._higher_order_ops.triton_kernel_wrap import kernel_side_table
torch.utils._triton.has_triton = lambda: True

configs = [triton.Config({"B": block}, pre_hook=lambda named: named["out"].zero_()) for block in (16, 256)]

@autotune.tuned(configs, key=["n"], prune_configs_by={"early_config_prune": lambda configs, named, **_: configs[1:]})
@triton.jit
def fill(out, n, B: tl.constexpr):
    tl.store(out + tl.program_id(0) * B + tl.arange(0, B), 1.0)

def show(graph, _):
    (launch,) = [node.kwargs for node in graph.graph.nodes if "constant_args_idx" in node.kwargs]
    print(kernel_side_table.get_constant_args(launch["constant_args_idx"])["B"], "zero_" in graph.code)
    return lambda *arguments: ()

launch = lambda out: fill[lambda meta: (512 // meta["B"],)](out, 512)
torch.compile(launch, backend=show, fullgraph=True)(torch.ones(512))
"""


def test_torch_compile_traces_a_triton_launch(sandbox):
    (sandbox.folder / "script.py").write_text(TRACED)
    assert sandbox.run(sys.executable, "script.py", TRITON_INTERPRET="0") == "256 True\n"


COMPILER = """
import autotune, threading, torch, triton, triton.language as tl
from autotune._decorator.kernel import Call
from autotune._decorator.reference import Reference
from autotune._decorator.trial import Trial
from triton.backends.compiler import GPUTarget
from unittest import mock

driver = mock.Mock(get_current_target=lambda: GPUTarget("cuda", 80, 32), get_current_device=lambda: 0)
driver.utils.get_device_properties = lambda _: {"max_shared_mem": 20_000}
driver.utils.load_binary = lambda *_: (1, 1, 32, 0, 1024)
triton.runtime.driver.set_active(driver)
threads = set()
triton.knobs.runtime.jit_post_compile_hook = lambda **_: threads.add(threading.get_ident())

@autotune.tuned([triton.Config({"T": tile}) for tile in (128, 17, 16, 32, 64)])
@triton.jit
def square(a, c, T: tl.constexpr):
    at = tl.arange(0, T)[:, None] * T + tl.arange(0, T)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(a + at)))

a, c = torch.ones(2, 128, 128)
print(*{square.config_for(a, c)["T"] for _ in range(2)})
kernel = square._autotune_kernel
threads.clear()
reference = Reference(kernel, Call((a, c), {"grid": (1,), "warmup": False}), square._settings)
Trial(reference).compile([*kernel.space.points()][3:])
print(len(threads))
"""


def test_tritons_compiler_runs_in_parallel_and_the_default_is_the_first_that_fits(sandbox):
    (sandbox.folder / "script.py").write_text(COMPILER)
    printed = sandbox.run(sys.executable, "script.py", TRITON_INTERPRET="0", TRITON_CACHE_DIR="compiled")
    assert printed.split() == ["16", "2"]


NOTEBOOK = """
from IPython.core.interactiveshell import InteractiveShell
cell = InteractiveShell.instance(ipython_dir=".").run_cell
cell("import autotune, time, numpy as np")
cell("def slow(x): time.sleep(0.004); return 2 * x")
cell("f = autotune.tuned({'v': [0, 1]})(lambda x, v: x + x if v else slow(x))")
cell("print(f(x := np.ones(3))[0], f.config_for(x), 'not isolated' in f.report()._repr_markdown_())")
cell("def slow(x): time.sleep(0.004); return 3 * x")
cell("print(f(x)[0])")
"""


def test_a_notebooks_function_is_tuned_again_when_a_cell_changes_what_it_calls(sandbox):
    assert sandbox.python(NOTEBOOK).splitlines() == ["2.0 {'v': 1} True", "3.0"]
