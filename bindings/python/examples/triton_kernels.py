"""Three Triton kernels under `@autotune.tuned`. Without a GPU, run this with TRITON_INTERPRET=1."""

import autotune
import torch
import triton
import triton.language as tl


@autotune.tuned({"BLOCK": [128, 1024, 4096], "num_warps": [4, 8]}, key=["n"])
@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


def add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    out, n = torch.empty_like(x), x.numel()
    add_kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, y, out, n)
    return out


@autotune.tuned({"ROWS": [1, 4, 16], "num_warps": [4, 8]})
@triton.heuristics({"WIDTH": lambda arguments: triton.next_power_of_2(arguments["columns"])})
@triton.jit
def softmax_kernel(x, out, rows, columns, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    row, column = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, WIDTH)[None, :]
    at = tl.minimum(row, rows - 1) * columns + column
    values = tl.load(x + at, column < columns, -float("inf"))
    powers = tl.exp(values - tl.max(values, 1)[:, None])
    tl.store(out + at, powers / tl.sum(powers, 1)[:, None], (row < rows) & (column < columns))


def softmax(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    softmax_kernel[lambda meta: (triton.cdiv(len(x), meta["ROWS"]),)](x, out, *x.shape)
    return out


TILES = [
    triton.Config({"TM": m, "TN": n, "TK": k}, num_warps=warps, num_stages=stages)
    for m, n, k, warps, stages in [(32, 32, 32, 2, 2), (64, 64, 32, 4, 4), (128, 128, 32, 4, 4), (128, 256, 64, 8, 3)]
]


# With `triton.autotune`, only the name of this decorator differs.
@autotune.tuned(configs=TILES, key=["M", "N", "K"])
@triton.jit
def product_kernel(a, b, c, M, N, K, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr):
    i = tl.program_id(0) * TM + tl.arange(0, TM)[:, None]
    j = tl.program_id(1) * TN + tl.arange(0, TN)[None, :]
    total = tl.zeros((TM, TN), tl.float32)
    for start in range(0, K, TK):
        k = start + tl.arange(0, TK)
        left = tl.load(a + i * K + k[None, :], (i < M) & (k[None, :] < K), 0.0)
        right = tl.load(b + k[:, None] * N + j, (k[:, None] < K) & (j < N), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + i * N + j, total.to(c.dtype.element_ty), (i < M) & (j < N))


def product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty((m, n))
    product_kernel[lambda meta: (triton.cdiv(m, meta["TM"]), triton.cdiv(n, meta["TN"]))](a, b, c, m, n, k)
    return c


def main() -> None:
    device, n = ("cuda", 2048) if torch.cuda.is_available() else ("cpu", 70)
    a, b = torch.randn(2, n, n, device=device)
    torch.testing.assert_close(add(a, b), a + b)
    torch.testing.assert_close(softmax(a), a.softmax(1))
    torch.testing.assert_close(product(a.half(), b.half()).float(), a @ b, rtol=0.01, atol=0.2)
    for kernel in (add_kernel, softmax_kernel, product_kernel):
        print(kernel.report())


if __name__ == "__main__":
    main()
