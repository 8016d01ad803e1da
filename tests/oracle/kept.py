"""Programs that run before the random ones: spellings that the generator never writes, and shrunken failures."""

from .program import Number, Program, Tensor

OPERANDS: dict[str, Tensor | Number] = {
    "x": Tensor("f64", (5,)),
    "M": Tensor("f64", (3, 3), seed=100),
    "t": Tensor("f64", (3, 4, 3), seed=200),
    "i": Tensor("i64", (3,), below=3),
    "k": 2,
}
SPELLINGS = [
    "d = -x**2 + 2**-x - -x // 3 % 2",
    "d = x * 10**-3 + 2**-k + 7 // -2 + -7 % 3 + 1/4",
    "d = 0x1F + 0o17 + 0b11 + 1_000 + .5 + 5. + 1e-2 + 1_0.0_1E+1 + x",
    "d = i & 3 | i ^ 1 + ~i; e = i ^ 5 & 6; f = i | 5 ^ 6; g = 6 & i + 5; h = i < 5 | 6",
    "d = (x > 0) & ~(x >= 1) | (x != x)",
    "d = t[i, :, i]; e = t[:, i, i]; f = t[1, :, i]; g = t[:, 1, i]; h = t[..., i, None, i]",
    "d = t[:, i, ..., i]; e = t[i[:, None], i]; f = t[None, -1, ..., None, ::-2]",
    "d = t[k:, -k:, ::k]; e = t[k, k - 3]; f = t[(0, 1)]; g = t[()]; h = t[...]",
    "d = M[arange(len(i)), i] + M[arange(M.shape[0]), -i - 1] / M.size",
    "d = t.sum(axis=(0, 2), keepdims=True).T; e = t.reshape(3, -1).mean(1); f = t.transpose(2, 0, 1).mT",
    "d = var(t, axis=1, ddof=1); e = std(t, ddof=k); f = sum(t, axis=()); g = flip(t, ())",
    "d = pad(t, 1); e = pad(M, (1, 2), constant_values=7); f = pad(M + 1, ((0, 1), (2, 0)))",
    "d = concatenate([M, t[0]], axis=None); e = stack((x, 2*x), axis=-1); f = concatenate((M, M.T, M), 1)",
    "d = trace(t, 1, 1, 2); e = trace(M); f = diagonal(t, -1, 0, 2); g = take(t, i) + take(x, i, axis=0)",
    "d = clip(x, None, 0.5) + clip(x, 0, None) + clip(x, -1, 1); e = np.exp(x) * np.pi",
    "d = dot(M, M) @ i + matmul(t, M[0])[0, :3]; e = outer(M, x)",
    "d = reshape(x[:3], i.shape) + zeros((2, 1)) + ones(3, int32); e = (x * 3).astype(int32)",
    "M = M.T; M @= M; M **= 2; M //= 3; M %= 5",
    "x[1:] = x[:-1]; x[::-1] += x; M.T[0] *= 2; M[1, 1] /= 4",
    "h = x.astype(float16); d = concatenate((h / 3, h)).astype(float16).astype(float32)",
    "u = zeros(5); u[:2] = x[:2].astype(float32) / 3; d = u / 7; w = x.astype(float16); w[0] = 0.1; e = w",
    "u = 2*x; u[0] = 5; u += 1; x = 0; d = u + x",
    "u = x; u = sum(u); d = u; e = x / 2; e = e[1:] > 0; f = M; f[0] = 1; g = e; h = f",
    "M[arange(3), i] = x[:3]; t[:, arange(2), 0] -= 1",
    "d = (x +  # a comment\n     1) \\\n * 2\n\ne = d;",
]


def scaled_products(dtype: str, size: int, top: int) -> list[Program]:
    """Each is in range as it is written, but not with its scale anywhere else. `top` is the greatest exponent."""

    def program(text: str, scale: float, **operands: tuple[int, float]) -> Program:
        tensors = {
            name: Tensor(dtype, (size,) * rank, seed=ord(name), power=int(share * top))
            for name, (rank, share) in operands.items()
        }
        return Program(text, {"s": scale, **tensors})

    programs = []
    for scale, sign in ((1e-11, 1), (1e11, -1)):
        both = sign * 0.5 + (0.005 if sign > 0 else -0.04)
        programs += [
            program("d = s*A @ B", scale, A=(2, both), B=(2, both)),
            program("d = A @ (x*s)", scale, A=(2, both), x=(1, both)),
            program("d = s*(A @ x); e = s*(x @ A)", scale, A=(2, sign * 0.8), x=(1, -sign * 0.98)),
            program("d = s*(A @ B); e = s*(B @ A)", scale, A=(2, sign * 0.8), B=(2, -sign * 0.98)),
            program(
                "M += s*outer(x, y); M += s*outer(y, x)", scale, M=(2, -0.9), x=(1, sign * 0.8), y=(1, -sign * 0.98)
            ),
        ]
    return programs


def written_out_windows(dtype: str) -> list[Program]:
    """The CPU pools whatever is grouped as a window, unless its elements have other readers or are overwritten."""
    operands: dict[str, Tensor | Number] = {
        "x": Tensor(dtype, (3, 9, 41), "rare"),
        "y": Tensor(dtype, (3, 8, 40), seed=100),
        "z": Tensor(dtype, (2, 3, 8, 40), seed=200),
    }
    upside_down = "((x[:, 1:, :-1] + x[:, :-1, :-1]) + (x[:, 1:, 1:] + x[:, :-1, 1:]))"
    texts = [
        f"d = {upside_down}; z = z * d",
        f"e = y * 2; y = {upside_down}",
        f"d = {upside_down} * x[:, 1:, 1:]",
        f"d = {upside_down}; x[:, 1:, 1:] = y",
        f"x[:, 1:, 1:] = {upside_down}",
        "d = minimum(minimum(x[..., :-3], x[..., 2:-1]), minimum(x[..., 1:-2], x[..., 3:]))",
    ]
    return [Program(text, operands, fence=1).without_unused() for text in texts]


FAILURES = [
    *scaled_products("f32", 5, 127),
    *scaled_products("f32", 200, 127),
    *scaled_products("f64", 40, 1023),
    # Parts are converted to the type of the whole list, not to their neighbour's first.
    Program(
        "d = concatenate([x, i, y, i / 3, y])",
        {"x": Tensor("f64", (3,)), "i": Tensor("i32", (3,), "wide"), "y": Tensor("f32", (3,))},
    ),
    # Integers are rounded to bf16 once, and not through f32.
    Program("d = i.astype(bfloat16)", {"i": Tensor("i64", (2190,), "wide", 83361)}),
    # A view that changes nothing still makes it an assignment to the temporary's elements.
    Program("u = M; u[...] = k; w = i; flip(w, ())[()] = 0.5; d = u + w", OPERANDS).without_unused(),
    # On a GPU, indices that lie across the result pass through a tile, which is filled before they are used.
    Program(
        "d = x[i, j]",
        {
            "d": Tensor("f32", (70, 40), order=(1, 0)),
            "x": Tensor("f32", (24, 9)),
            "i": Tensor("i64", (70, 40), below=24),
            "j": Tensor("i32", (70, 40), below=9),
        },
    ),
    Program(
        "d = sum(x[i] * y, axis=1)",
        {
            "x": Tensor("f32", (24,)),
            "y": Tensor("f32", (600, 500)),
            "i": Tensor("i32", (600, 500), below=24, order=(1, 0)),
        },
    ),
]

KEPT = [
    *(Program(text, OPERANDS).without_unused() for text in SPELLINGS),
    *written_out_windows("f32"),
    *written_out_windows("f64"),
    *FAILURES,
]
