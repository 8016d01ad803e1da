"""What the sweep times: a row for each operation, by family. cases.py says how to read one."""

from collections.abc import Iterator
from dataclasses import replace

from bench.wide.cases import Case, Row

FLOATS = "f32 f64 f16 bf16"
NUMBERS = FLOATS + " i32 i64 u8"
ALL = NUMBERS + " bool"
XY = "x[m,n] y[m,n]"


def _unary(names: str, dtypes: str, law: str = "") -> list[Row]:
    return [Row(name, f"d = {name}(x)", f"x[m,n]{law}", dtypes) for name in names.split()]


MAPS = [
    *_unary("exp tanh", FLOATS),
    *_unary("expm1 sin cos tan arctan sinh cosh erf sigmoid softplus gelu gelu_tanh round", "f32 f64"),
    *_unary("log log1p log2 sqrt rsqrt", "f32 f64", "~positive"),
    *_unary("abs sign", "f32 i32"),
    *_unary("relu", "f32 bf16"),
    *_unary("square floor ceil isnan isfinite", "f32"),
    Row("neg", "d = -x", "x[m,n]", "f32 i64"),
    Row("add", "d = x + y", XY, NUMBERS),
    Row("sub", "d = x - y", XY),
    Row("mul", "d = x * y", XY, "f32 f16 i32 i64 u8"),
    Row("div", "d = x / y", "x[m,n] y[m,n]~positive", "f32 f64 f16 i32"),
    Row("floordiv", "d = x // y", "x[m,n] y[m,n]~positive", "f32 f64 i32 i64 u8"),
    Row("mod", "d = x % y", "x[m,n] y[m,n]~positive", "f32 f64 i32 i64"),
    Row("floordiv_number", "d = x // 7", "x[m,n]", "i32 i64 u8"),
    Row("mod_number", "d = x % 7", "x[m,n]", "f32 i32"),
    Row("pow", "d = x ** y", "x[m,n]~positive y[m,n]", "f32 f64"),
    Row("pow_number", "d = x ** 1.7", "x[m,n]~positive"),
    Row("cube", "d = x ** 3", "x[m,n]", "f32 i32"),
    Row("arctan2", "d = arctan2(x, y)", XY, "f32 f64"),
    Row("maximum", "d = maximum(x, y)", XY, "f32 f16 i64 u8"),
    Row("minimum", "d = minimum(x, y)", XY),
    Row("clip", "d = clip(x, 1, 9)", "x[m,n]", "f32 i32 u8"),
    Row("lt", "d = x < y", XY, "f32 f64 f16 i64 u8"),
    *(Row(name, f"d = x {sign} y", XY) for name, sign in {"le": "<=", "gt": ">", "ge": ">=", "ne": "!="}.items()),
    Row("eq", "d = x == y", XY, "f32 i32"),
    Row("and", "d = x & y", XY, "bool i32"),
    Row("or", "d = x | y", XY, "bool u8"),
    Row("xor", "d = x ^ y", XY, "bool i64"),
    Row("not", "d = ~x", "x[m,n]", "bool i32"),
    Row("where", "d = where(c, x, y)", "c:bool[m,n] " + XY, "f32 f64 f16 u8"),
    Row("in_place", "d += x", "d[m,n] x[m,n]", "f32 u8"),
    Row("fill", "d = 3", "d[m,n]", "f32 u8", torch="d.fill_(3)", numpy="d.fill(3)"),
    Row("polynomial", "d = ((0.5*x + 0.25)*x - 1.5)*x + 2", "x[m,n]", "f32 bf16"),
    Row("mixed", "d = x * y", "x[m,n] y:u8[m,n]"),
]

_CAST_PAIRS = [
    *((dtype, "f32") for dtype in ALL.split()[1:]),
    *(("f32", dtype) for dtype in ALL.split()[1:]),
    *[("f64", "f16"), ("f16", "bf16"), ("f64", "i64"), ("i64", "f64"), ("i32", "i64"), ("i64", "i32")],
    *[("u8", "i32"), ("i32", "u8"), ("bool", "i64")],
]
CASTS = [
    Row(f"to_{to}", f"d = astype(x, {to})", f"d:{to}[m,n] x[m,n]~positive", dtype, torch="d = x", numpy="d = x")
    for dtype, to in _CAST_PAIRS
]

RANK_6 = "x[a,b,c,e,f,g]"
LAYOUTS = [
    Row("transposed", "d = x.T", "x[m,n]", "f32 f64 f16 u8"),
    Row("one_transposed", "d = x + y.T", "x[m,n] y[n,m]", "f32 f64"),
    Row("both_transposed", "d = x.T * y.T", XY),
    Row("transposed_exp", "d = exp(x.T)"),
    Row("stepped", "d = x[:, ::2] + y[:, 1::2]", "x[m,2*n] y[m,2*n]", "f32 f64 u8"),
    Row("stepped_3", "d = 2 * x[:, ::3]"),
    Row("stepped_rows", "d = 2 * x[::2]", traffic="m*n"),
    Row("stepped_result", "d[:, ::2] = x", "d[m,2*n] x[m,n]"),
    Row("reversed", "d = flip(x, 1) + y", XY, "f32 f16 u8"),
    Row("reversed_rows", "d = flip(x, 0)"),
    Row("misaligned", "d = x[1:] + y[:-1]", "x[n] y[n]", "f32 f16 u8"),
    Row("misaligned_result", "d[1:] = x", "d[n+1] x[n]"),
    Row("inner_block", "d = 2 * x[1:-1, 1:-1]"),
    Row("broadcast_row", "d = x + y", "x[m,n] y[n]", "f32 f16"),
    Row("broadcast_column", "d = x * y", "x[m,n] y[m,1]", "f32 f16"),
    Row("broadcast_both", "d = x + y", "d[m,n] x[m,1] y[n]"),
    Row("broadcast_channels", "d = x * y", "x[b,c,7,7] y[c,1,1]"),
    Row("3_wide_row", "d = x + y", "x[m,3] y[3]", "f32 u8"),
    Row("3_wide_column", "d = x * y", "x[m,3] y[m,1]"),
    Row("3_of_4", "d = 2 * x[:, :3]", "x[m,4]", "f32 u8"),
    Row("1_of_3", "d = x[:, 1]", "x[m,3]"),
    Row("3_wide_to_planes", "d = x.T", "x[m,3]", "f32 u8"),
    Row("planes_to_3_wide", "d = x.T", "x[3,m]", "f32 u8"),
    Row("17_wide", "d = x + y", "x[m,17] y[17]"),
    Row("channels_last", "d = transpose(x, (0, 2, 3, 1))", "x[b,c,h,w]", "f32 f16"),
    Row("channels_first", "d = transpose(x, (0, 3, 1, 2))", "x[b,h,w,c]"),
    Row("heads", "d = transpose(x, (0, 2, 1, 3))", "x[b,t,12,64]"),
    Row("small_transposes", "d = swapaxes(x, 1, 2)", "x[b,4,4]"),
    Row("rank_6_reversed", "d = transpose(x, (5, 4, 3, 2, 1, 0))", RANK_6),
    Row("rank_6_permuted", "d = transpose(x, (1, 0, 4, 2, 5, 3))", RANK_6),
    Row("rank_6_broadcast", "d = x + y", RANK_6 + " y[a,1,c,1,f,1]"),
    Row("rank_6_sliced", "d = 2 * x[1:, :, 1:, :, 1:, 1:]", RANK_6),
    Row("shifted_in_place", "d[1:] = d[:-1]", "d[n]", torch="d[1:] = d[:-1].clone()"),
    Row("transposed_in_place", "d = d.T", "d[n,n]", torch="d = d.T.contiguous()"),
]

VIEWS = [
    Row("concatenate_rows", "d = concatenate((x, y), 0)", "x[m,n] y[k,n]"),
    Row("concatenate_columns", "d = concatenate((x, y), 1)", "x[m,n] y[m,k]", "f32 u8"),
    Row("concatenate_narrow", "d = concatenate((x, y), 1)", "x[m,3] y[m,1]"),
    Row("concatenate_8", "d = concatenate((x, y, x, y, y, x, y, x), 1)", "x[m,n] y[m,k]", scale=0.25),
    Row("stack_first", "d = stack((x, y), 0)", XY),
    Row("stack_last", "d = stack((x, y, z), 2)", XY + " z[m,n]", scale=0.5),
    Row("roll", "d = concatenate((x[:, 5:], x[:, :5]), 1)", torch="d = torch.roll(x, -5, 1)"),
    Row("pad", "d = pad(x, ((3, 3), (3, 3)))", "x[m,n]", "f32 u8"),
    Row("pad_narrow", "d = pad(x, ((0, 0), (0, 1)))", "x[m,3]"),
    Row("flatten_transposed", "d = reshape(x.T, (-1,))"),
    Row("reshape_sliced", "d = reshape(x[:, 1:], (n, m)) + y", "x[m,n+1] y[n,m]"),
    Row("repeat", "d = broadcast_to(x[:, None], (m, 4))", "d[m,4] x[m]"),
    Row("upsample", "d = broadcast_to(x[:, None, :, None], (m, 2, n, 2))", "d[m,2,n,2] x[m,n]"),
    Row("diagonal", "d = diagonal(x)", "x[n,n]", traffic="17*n"),
    Row("windows", "d = windows(x, 0, 5, 1)", "x[n]", scale=0.2),
    Row("moving_mean", "d = mean(windows(x, 0, 9, 1), axis=1)", "x[n]",
        torch="d = F.avg_pool1d(x[None], 9, 1)[0]", numpy="d = np.convolve(x, np.full(9, 1/9, x.dtype), 'valid')"),
    Row("difference", "d = x[:, 1:] - x[:, :-1]"),
    Row("arange", "d = arange(n)", "d[n]", "i64"),
    Row("lower_triangle", "d = where(index(x, 0) >= index(x, 1), x, 0)", torch="d = torch.tril(x)"),
]  # fmt: skip


def _reduction(name: str, over: str, x: str, axis: int | None, operands: str = "x[m,n]", dtypes: str = "f32") -> Row:
    """Along an axis, the peers are often quicker with max than with argmax, and with a product than with a sum."""
    if axis is None:
        return Row(f"{name}_{over}", f"d = {name}({x})", operands, dtypes)
    row = Row(f"{name}_{over}", f"d = {name}({x}, axis={axis})", operands, dtypes)
    if name in ("argmax", "argmin"):
        return replace(row, torch=f"d = torch.{name.removeprefix('arg')}({x}, {axis}).indices")
    if name == "sum" and dtypes == "u8":
        return replace(row, numpy=f"d = {x}.sum({axis}, np.int32)")
    if name not in ("sum", "mean") or dtypes == "i32":
        return row
    length = f"{x}.shape[{axis}]"
    product = f"d = {x} @ u" if axis == operands.count(",") else f"d = u @ {x}"
    weights = f"u = x.new_ones({length})" + (f" / {length}" if name == "mean" else "")
    return replace(row, given=weights, numpy=product, torch=product)


def _reductions(names: str, dtypes: str, law: str = "") -> list[Row]:
    axes = {"all": None, "rows": 1, "columns": 0}
    return [
        _reduction(name, over, "x", axis, f"x[m,n]{law}", dtypes)
        for name in names.split()
        for over, axis in axes.items()
    ]


def _awkward(name: str, by_columns: str = "") -> list[Row]:
    """One reduction, over each layout. `by_columns` spells it out for rows of three."""
    return [
        replace(_reduction(name, "3_wide_rows", "x", 1, "x[m,3]"), jax=by_columns),
        _reduction(name, "3_wide_columns", "x", 0, "x[m,3]"),
        _reduction(name, "3_long_columns", "x", 0, "x[3,n]"),
        _reduction(name, "20_wide_rows", "x", 1, "x[m,20]"),
        _reduction(name, "middle", "x", 1, "x[a,b,c]"),
        _reduction(name, "transposed", "x.T", 1),
    ]


_GREATEST_COLUMN = "d = maximum(maximum(x[:, 0], x[:, 1]), x[:, 2])"
_DISTANCES = "d = torch.cdist(x, y).square_()"
_DISTANCES += " | d = torch.addmm(row_dot(y, y), x, y.T, alpha=-2).add_(row_dot(x, x)[:, None])"
REDUCTIONS = [
    *_reductions("sum", "f32 f64 bf16"),
    *_reductions("sum", "i32"),
    *_reductions("sum", "u8"),
    *_reductions("max", "f32 f16 i64 u8"),
    *_reductions("argmax", "f32 i32"),
    *_reductions("min argmin mean var logsumexp softmax", "f32"),
    *_reductions("prod", "f32", "~sign"),
    *_reductions("any", "bool", "~zero"),
    *_awkward("sum", "d = x[:, 0] + x[:, 1] + x[:, 2]"),
    *_awkward("argmax"),
    *_awkward("softmax"),
    Row("all_rows", "d = all(x, axis=1)", "x[m,n]~positive", "bool"),
    Row("any_early", "d = any(x)", "x[m,n]", "bool"),
    Row("count", "d = sum(x > 0)", numpy="d = np.count_nonzero(x > 0)", torch="d = torch.count_nonzero(x > 0)"),
    Row("std_rows", "d = std(x, axis=1)", "x[m,n]", "f32 f64"),
    Row("var_channels", "d = var(x, axis=(0, 2, 3))", "x[b,c,h,w]"),
    Row("softmax_rows", "d = softmax(x, axis=1)", "x[m,n]", "f64 bf16"),
    Row("log_softmax_rows", "d = log_softmax(x, axis=1)"),
    _reduction("argmax", "rows", "x", 1, dtypes="f64 f16 u8"),
    _reduction("sum", "3_long_rows", "x", 1, "x[3,n]"),
    _reduction("sum", "17_wide_columns", "x", 0, "x[m,17]"),
    Row("sum_outer_axes", "d = sum(x, axis=(0, 2))", "x[a,b,c]"),
    Row("sum_rank_6", "d = sum(x, axis=(1, 3, 5))", RANK_6),
    Row("sum_stepped", "d = sum(x[:, ::2], axis=1)", numpy="d = np.einsum('ij->i', x[:, ::2])"),
    Row("sum_one_transposed", "d = sum(x * y.T, axis=1)", "x[m,n] y[n,m]", numpy="d = np.einsum('ij,ji->i', x, y)"),
    Row("max_3_wide_rows", "d = max(x, axis=1)", "x[m,3]", numpy=_GREATEST_COLUMN, torch=_GREATEST_COLUMN),
    Row("norm", "d = sqrt(sum(x * x))", "x[n]", torch="d = torch.linalg.vector_norm(x)", numpy="d = np.sqrt(x @ x)"),
    Row("centre_columns", "d = x - mean(x, axis=0)"),
    Row("distances", "d = sum(square(x[:, None] - y), axis=2)", "d[m,n] x[m,3] y[n,3]", torch=_DISTANCES, scale=0.25),
    Row("trace", "d = trace(x)", "x[n,n]", traffic="16*n"),
]

IMAGE = "x[b,8,3*h+4,3*w+4]"


def _unpooling(kind: str, size: int, stride: int) -> Row:
    window = f"{size}, {size}, {stride}"
    given = f"p = {kind}_pool(x, {window}); g = sum_pool(x, {window})"
    formula = f"d = {kind}_unpool(x, p, g, {window})"
    row = Row(f"{kind}_unpool_{size}_by_{stride}", formula, IMAGE, given=given, scale=0.5)
    if kind != "max":
        return row
    # PyTorch's forward pass saves where each maximum was.
    positions = f"j = F.max_pool2d(x, {size}, {stride}, return_indices=True)[1]"
    backward = f"d = aten.max_pool2d_with_indices_backward(g, x, {size}, {stride}, 0, 1, False, j)"
    return replace(row, given=f"{given}; {positions}", torch=backward)


def _pooling(name: str, kind: str, size: int, stride: int, operands: str = IMAGE, dtypes: str = "f32") -> Row:
    """JAX can be several times quicker with slices than with its own pooling."""
    window = f"{size}, {size}, {stride}"
    by_slices = f"d = fold({'maximum' if kind == 'max' else 'add'}, taps(x, {window}))"
    by_slices += f" / {size * size}" if kind == "mean" else ""
    return Row(name, f"d = {kind}_pool(x, {window})", operands, dtypes, jax=by_slices)


IMAGES = [
    _pooling("max_pool_2_by_2", "max", 2, 2, dtypes="f32 f16"),
    _pooling("max_pool_3_by_2", "max", 3, 2),
    replace(_pooling("max_pool_3_by_1", "max", 3, 1), scale=0.5),
    _pooling("max_pool_small_images", "max", 3, 2, "x[b,c,13,13]"),
    Row("max_pool_cut", "d = max_pool(x, 3, 3, 2, h, w)", "x[b,8,2*h,2*w]"),
    _pooling("mean_pool_2_by_2", "mean", 2, 2),
    _pooling("mean_pool_7_by_7", "mean", 7, 7),
    _pooling("sum_pool_3_by_2", "sum", 3, 2),
    _unpooling("max", 2, 2),
    _unpooling("max", 3, 2),
    _unpooling("mean", 2, 2),
    _unpooling("sum", 3, 2),
    Row("sum_pool_channels", "d = sum_pool_channels(x, 5)", "x[b,16,h,w]"),
    Row("max_pool_channels", "d = max_pool_channels(x, 3)", "x[b,16,h,w]"),
    Row("pad_image", "d = pad_image(x, 1, 1)", IMAGE),
    Row("crop", "d = crop(x, 3*h, 3*w, 1, 2)", IMAGE),
    Row("mirror", "d = mirror(x)", IMAGE, "f32 u8"),
    Row("patch2col_3_by_1", "d = patch2col(x, 3, 3, 1)", IMAGE, scale=0.12),
    Row("patch2col_5_by_2", "d = patch2col(x, 5, 5, 2)", IMAGE, scale=0.16),
    Row("col2patch_3_by_1", "d = col2patch(x, 3, 3, 1, (b, 8, 3*h+2, 3*w+2))", "x[72,b*9*h*w]"),
    Row("col2patch_3_by_2", "d = col2patch(x, 3, 3, 2, (b, 8, 4*h+1, 4*w+1))", "x[72,b*4*h*w]"),
]

PAIRS = "x[m,48] y[m,48] i:i64[m]~below(m) j:i64[m]~below(m)"
ROWS = [
    Row("broadcast_axis", "d = broadcast_axis(v, 1, (a, b, c))", "d[a,b,c] v[b]"),
    Row("repmat", "d = repmat(v, m)", "d[m,n] v[n]"),
    Row("sum_except", "d = sum_except(x, 1)", "x[b,c,h,w]"),
    Row("sum_rows", "d = sum_rows(x)", "x[a,b,c]"),
    Row("row_dot", "d = row_dot(x, y)", XY, "f32 i32"),
    Row("row_dot_at", "d = row_dot_at(x, i, y, j)", PAIRS),
    Row("cosine", "d = cosine(x, y, 1e-8)", XY, torch="d = F.cosine_similarity(x, y)"),
    Row("cosine_at", "d = cosine_at(x, i, y, j, 1e-8)", PAIRS),
    Row("cosine_grad", "d = cosine_grad(x, y, g, 1e-8)", XY + " g[m]"),
    Row("cosine_grad_at", "d[i] += cosine_grad(x[i], y[j], g, 1e-8)", f"d[m,48] {PAIRS} g[m]", scale=0.5),
    Row("tanh_grad", "d = tanh_grad(x, y)", XY, torch="d = aten.tanh_backward(y, x)"),
    Row("softmax_grad", "d = softmax_grad(x, y, 1)", XY, torch="d = torch._softmax_backward_data(y, x, 1, x.dtype)"),
    Row("axpby", "d = axpby(2.5, x, 0.5, y)", XY, torch="d = torch.add(2.5 * x, y, alpha=0.5)"),
    Row("accumulate", "d = accumulate(0.9, d, x)", "d[m,n] x[m,n]", torch="d = torch.add(x, d, alpha=0.9)"),
]

_SELECT = "d = torch.index_select(x, 0, i)"
INDEXING = [
    Row("gather", "d = x[i]", "x[n] i:i64[k]~below(n)", "f32 u8", torch=_SELECT, numpy="d = np.take(x, i)"),
    Row("lookup", "d = x[i]", "x[256] i:i32[k]~below(256)", torch=_SELECT, numpy="d = np.take(x, i)"),
    *(
        Row(f"gather_{name}", "d = x[i]", f"x[m,{width}] i:i64[m]~below(m)", dtypes, torch=_SELECT,
            numpy="d = np.take(x, i, 0)")
        for name, width, dtypes in [("rows", "n", "f32 f16"), ("3_wide", 3, "f32"), ("32_wide", 32, "f32")]
    ),
    Row("gather_columns", "d = take(x, i, 1)", "x[m,n] i:i64[n]~below(n)"),
    Row("gather_pairs", "d = x[i, j]", "x[m,n] i:i64[m*n//4]~below(m) j:i64[m*n//4]~below(n)"),
    Row("gather_labels", "d = x[arange(m), i]", "x[m,10] i:i64[m]~below(10)",
        torch="d = x.gather(1, i[:, None])[:, 0]"),
    Row("gather_sum", "d = sum(x[i], axis=1)", "x[m,64] i:i64[m//4,8]~below(m)",
        torch="d = F.embedding_bag(i, x, mode='sum')"),
    Row("one_hot", "d = i[:, None] == arange(n)", "d[m,n] i:i64[m]~below(n)",
        torch="d.zero_().scatter_(1, i[:, None], True)"),
    Row("scatter", "d[i] = x", "d[n] x[n] i:i64[n]~permutation", torch="d.scatter_(0, i, x)"),
    Row("scatter_rows", "d[i] = x", "d[m,n] x[m,n] i:i64[m]~permutation", torch="d.index_copy_(0, i, x)"),
    Row("scatter_columns", "d[:, i] = x", "d[m,n] x[m,n] i:i64[n]~permutation", torch="d.index_copy_(1, i, x)"),
    Row("scatter_add", "d[i] += x", "d[n] x[k] i:i64[k]~below(n)", "f32 i32", torch="d.scatter_add_(0, i, x)"),
    Row("scatter_add_rows", "d[i] += x", "d[m,64] x[k,64] i:i64[k]~below(m)"),
    Row("scatter_add_3_wide", "d[i] += x", "d[m,3] x[k,3] i:i64[k]~below(m)"),
    Row("scatter_add_few_rows", "d[i] += x", "d[10,64] x[k,64] i:i64[k]~below(10)"),
    Row("histogram", "d[i] += 1", "d[256] i[k]~below(256)", "i64",
        torch="d += torch.bincount(i, minlength=256)", numpy="d += np.bincount(i, minlength=256)"),
]  # fmt: skip

RANDOM = [
    Row("uniform", "d = uniform(7, 0, (m, n))", "d[m,n]", "f32 f64 bf16", torch="d.uniform_()"),
    Row("normal", "d = normal(7, 0, (m, n))", "d[m,n]", "f32 f64 bf16", torch="d.normal_()"),
    Row("uniform_between", "d = uniform_between(-1, 3, 7, 0, (m, n))", "d[m,n]", torch="d.uniform_(-1, 3)"),
    Row("dropout", "d = x * (uniform(7, 0, (m, n)) < 0.8) / 0.8", torch="d = F.dropout(x, 0.2)"),
]

_CUBIC = 0.08
PRODUCTS = [
    Row("matmul", "d = x @ y", "x[m,k] y[k,n]", FLOATS, scale=_CUBIC),
    Row("matmul_integers", "d = x @ y", "x[m,k] y[k,n]", "i32 i64 u8", scale=_CUBIC / 8),
    Row("matmul_tn", "d = x.T @ y", "x[k,m] y[k,n]", scale=_CUBIC),
    Row("matmul_nt", "d = x @ y.T", "x[m,k] y[n,k]", "f32 bf16", scale=_CUBIC),
    Row("matmul_stepped", "d = x[:, ::2] @ y", "x[m,2*k] y[k,n]", scale=_CUBIC),
    Row("matmul_add", "d += x @ y", "d[m,n] x[m,k] y[k,n]", torch="d.addmm_(x, y)", scale=_CUBIC),
    Row("gram", "d = x.T @ x", "x[k,n]", scale=_CUBIC),
    Row("shallow", "d = x @ y", "d[m,n] x[m,8] y[8,n]"),
    Row("tall", "d = x @ y", "x[m,24] y[24,24]"),
    Row("3_wide", "d = x @ y", "x[m,3] y[3,3]", "f32 f64"),
    Row("deep", "d = x.T @ y", "x[k,12] y[k,12]"),
    Row("few_rows", "d = x @ y", "x[4,k] y[k,n]", "f32 f16"),
    Row("batched", "d = x @ y", "x[b,2*m,2*k] y[b,2*k,2*n]", "f32 bf16", scale=0.25),
    Row("batched_3", "d = x @ y", "x[b,3,3] y[b,3,3]", scale=0.25),
    Row("batched_4", "d = x @ y", "x[b,4,4] y[b,4,4]", "f32 f64", scale=0.25),
    Row("batched_16", "d = x @ y", "x[b,16,16] y[b,16,16]", scale=0.25),
    Row("batched_shared", "d = x @ y", "x[b,m,k] y[k,n]", scale=0.25),
    Row("batched_gemv", "d = x @ y", "x[b,m,k] y[b,k,1]"),
    Row("gemv", "d = x @ y", "x[m,n] y[n]", FLOATS + " i32"),
    Row("gevm", "d = y @ x", "x[m,n] y[m]", "f32 f64 bf16"),
    Row("inner", "d = x @ y", "x[n] y[n]", "f32 f64"),
    Row("outer", "d = outer(x, y)", "d[m,n] x[m] y[n]"),
    Row("ger", "d += outer(x, y)", "d[m,n] x[m] y[n]", "f32 f64", torch="d.addr_(x, y)",
        numpy="ger(1, y, x, a=d.T, overwrite_a=True)"),
]  # fmt: skip


def _sparse(name: str, formula: str, operands: str, dtypes: str = "f32", **more: str) -> Row:
    return Row(name, formula, operands, dtypes, scale=0.2, **more)


def _bags(matrix: str, x: str = "x", has_values: bool = True) -> str:
    """A sparse matrix times x, as PyTorch's sums of embeddings."""
    arrays = f"{matrix}.col_indices(), {x}, {matrix}.crow_indices()"
    weights = f"{matrix}.values()" if has_values else "None"
    return f"d = F.embedding_bag({arrays}, mode='sum', per_sample_weights={weights}, include_last_offset=True)"


def _sparse_products(name: str, law: str) -> list[Row]:
    return [
        _sparse(f"spmv_{name}", "d = S @ x", f"S[m,n]~{law} x[n]"),
        _sparse(f"spmm_{name}", "d = S @ x", f"S[m,n]~{law} x[n,24]", torch=_bags("S", has_values=name != "pattern")),
    ]


CSR = "S[m,n]~csr(16)"
# Sinter transposes a pattern once and keeps it, so the peers too get a transposed copy beforehand.
_TRANSPOSED = "U = S.t().to_sparse_csr()"
_SAMPLED = "d = torch.sparse.sampled_addmm(d, x, y.T, beta=0.5)"
_TOP_K = "d = torch.topk(S.values().view(m, 16), 4).values"
SPARSE = [
    *_sparse_products("short_rows", "csr(3)"),
    *_sparse_products("long_rows", "csr(100)"),
    *_sparse_products("power_law", "power(8)"),
    *_sparse_products("pattern", "pattern(16)"),
    _sparse("spmv", "d = S @ x", CSR + " x[n]", "f32 f64"),
    _sparse("spmm_3_wide", "d = S @ x", CSR + " x[n,3]", torch=_bags("S")),
    _sparse("spmm_200_wide", "d = S @ x", CSR + " x[n,200]", "f32 f64", torch=_bags("S")),
    *(
        _sparse(f"{name}_transposed", "d = S.T @ x", f"{CSR} {x}", given=_TRANSPOSED, reference="d = U @ x",
                torch="d = U @ x" + more, numpy="d = U @ x | d = S.T @ x", jax="d = U @ x")
        for name, x, more in [("spmv", "x[m]", ""), ("spmm", "x[m,24]", " | " + _bags("U"))]
    ),
    _sparse("dense_by_sparse", "d = x @ S", CSR + " x[24,m]", given=_TRANSPOSED, reference="d = (U @ x.T).T",
            torch=f"d = (U @ x.T).T | d = x @ S | {_bags('U', 'x.T.contiguous()')}.T", numpy="d = (U @ x.T).T",
            jax="d = (U @ x.T).T"),
    _sparse("sampled", "d = 0.5*d + x @ y.T", "d[m,n]~csr(16) x[m,16] y[n,16]", reference=_SAMPLED,
            torch=_SAMPLED.replace(")", ", out=d)")),
    _sparse("sum_rows", "d = sum(S, axis=1)", CSR + " u[n]~one", reference="d = S @ u", torch="d = S @ u",
            numpy="d = S.sum(1) | d = S @ u"),
    _sparse("sum_columns", "d = sum(S, axis=0)", CSR + " u[m]~one", given=_TRANSPOSED, reference="d = U @ u",
            torch="d = U @ u", numpy="d = S.sum(0) | d = U @ u"),
    _sparse("scale", "d *= -1", "d[m,n]~csr(16)", torch="d.values().mul_(-1)"),
    _sparse("scale_columns", "d *= u", "d[m,n]~csr(16) u[n]~sign", reference="d.values().mul_(u[d.col_indices()])",
            torch="d.values().mul_(u.index_select(0, d.col_indices()))", numpy="d.data *= np.take(u, d.indices)"),
    _sparse("top_k", _TOP_K, "d[m,4] j:i32[m,4] " + CSR, call="sn_sparse_top_k(d, j, S)"),
    _sparse("to_dense", "d = S.to_dense()", "d[m,n] S[m,n]~csr(16)", call="sweep_keep(sn_to_dense(S))",
            numpy="d = S.toarray()", jax="d = S.todense()"),
    _sparse("from_dense", "d = x.to_sparse_csr()", "x[m,n]~mostly_zero", call="sweep_keep(sn_to_csr(x))",
            numpy="d = csr_array(x)"),
    _sparse("to_csc", "d = S.to_sparse_csc()", CSR, call="sweep_keep(sn_to_csc(S))", numpy="d = S.tocsc()"),
    _sparse("take_rows", "d = S[i]", CSR + " i:i64[m]~below(m)",
            call="sweep_keep(sn_sparse_take_rows(S, i))", reference="d = S.values().view(m, 16)[i].view(-1)"),
]  # fmt: skip

# The peers work on whole matrices, but where SciPy's BLAS and LAPACK take the packed values, v. To convert, they get
# the positions beforehand.
_VALUES = "j = torch.ones_like(P).tril().view(-1).nonzero().view(-1); v = P.view(-1)[j]"
_UNPACKING = _VALUES + "; i = torch.ones_like(P).long().tril().view(-1).cumsum(0).view(n, n).sub(1).tril()"
_UNPACKING += "; i = maximum(i, i.T).reshape(-1)"
SYMMETRIC = "P[n,n]~symmetric"
PACKED = [
    Row("axpby", "d = 0.5*P + 0.25*Q", f"d[n,n]~symmetric {SYMMETRIC} Q[n,n]~symmetric"),
    Row("spmv", "d = P @ x", SYMMETRIC + " x[n]", "f32 f64", given=_VALUES,
        numpy="d = spmv(n, 1, v, x) | d = symv(1, P.T, x)"),
    Row("tpmv", "d = P @ x", "P[n,n]~lower x[n]", given=_VALUES,
        numpy="d = tpmv(n, v, x, trans=1) | d = trmv(P.T, x, trans=1)"),
    Row("spr", "d += outer(x, x)", "d[n,n]~symmetric x[n]", torch="d.addr_(x, x)",
        numpy="ger(1, x, x, a=d.T, overwrite_a=True)"),
    Row("gram", "d = x.T @ x", "d[n,n]~symmetric x[32,n]", scale=0.25),
    Row("matmul", "d = P @ x", SYMMETRIC + " x[n,32]", scale=0.25),
    Row("unpack", "d = take(v, i, 0).reshape(n, n)", SYMMETRIC, given=_UNPACKING, call="sn_assign(d, P)"),
    Row("unpack_lower", "d = lapack.stpttr(n, v)[0].T", "P[n,n]~lower", given=_VALUES,
        call="sn_assign(d, P)", reference="d = P", torch="d.zero_().view(-1).index_copy_(0, j, v)"),
    Row("pack", "d = take(P.reshape(-1), j, 0)", "P[n,n]", given=_VALUES, numpy="d = lapack.strttp(P.T)[0]",
        call="sweep_keep(sn_to_packed(P, SN_PACKED))"),
    Row("add_dense", "d = P + x", SYMMETRIC + " x[n,n]"),
    Row("sum_rows", "d = sum(P, axis=1)", SYMMETRIC + " u[n]~one", given=_VALUES, torch="d = P @ u",
        numpy="d = spmv(n, 1, v, u) | d = symv(1, P.T, u)"),
]  # fmt: skip


def _transfer(name: str, operands: str, formula: str = "d = x", source: str = "x") -> Row:
    return Row(name, formula, operands, call=f"sn_copy(d, {source})", device="cuda", scale=0.1)


COPIES = [
    Row("assign", "d = x", "x[n]", "f32 f16 i64 u8"),
    Row("copy", "d = x", "x[n]", call="sn_copy(d, x)"),
    Row("copy_transposed", "d = x.T", call="sn_copy(d, sn_transpose(x))"),
    Row("clone", "d = x.clone()", "x[n]", call="sweep_keep(sn_clone(x))", numpy="d = x.copy()", jax="d = x"),
    _transfer("to_device", "d[m,n] x[m,n]~host"),
    _transfer("to_device_pinned", "d[m,n] x[m,n]~pinned"),
    _transfer("to_device_transposed", "d[n,m] x[m,n]~host", "d = x.T", "sn_transpose(x)"),
    _transfer("to_device_block", "d[m,n] x[m,n+9]~host", "d = x[:, 9:]", "sn_narrow(x, 1, 9, n)"),
    _transfer("to_device_as_f16", "d:f16[m,n] x[m,n]~host"),
    _transfer("to_host", "d[m,n]~host x[m,n]"),
    _transfer("to_host_pinned", "d[m,n]~pinned x[m,n]"),
    _transfer("to_host_transposed", "d[n,m]~host x[m,n]", "d = x.T", "sn_transpose(x)"),
]

# native/sweep.h defines these.
USER_OPS = [
    Row("leaky_relu", "d = leaky_relu(x)", "x[m,n]", "f32 f16"),
    Row("swish", "d = swish(x)", "x[m,n]", "f32 f64"),
    Row("hypotenuse", "d = hypotenuse(x, y)", XY, torch="d = torch.hypot(x, y)"),
    Row("lerp", "d = lerp(x, y, z)", XY + " z[m,n]"),
    Row("summed", "d = sum(leaky_relu(x), axis=1)"),
]

FAMILIES = {
    "map": MAPS,
    "cast": CASTS,
    "layout": LAYOUTS,
    "view": VIEWS,
    "reduce": REDUCTIONS,
    "image": IMAGES,
    "rows": ROWS,
    "index": INDEXING,
    "random": RANDOM,
    "product": PRODUCTS,
    "sparse": SPARSE,
    "packed": PACKED,
    "copy": COPIES,
    "user": USER_OPS,
}

# The cases that are also timed on more threads.
SCALING = [
    "map/add/f32", "map/tanh/f32", "layout/transposed/f32", "reduce/sum_all/f32", "reduce/sum_columns/f32",
    "reduce/argmax_rows/f32", "reduce/softmax_rows/f32", "image/max_pool_3_by_2/f32", "index/gather_32_wide/f32",
    "index/scatter_add_rows/f32", "product/matmul/f32", "sparse/spmv/f32",
]  # fmt: skip


def cases(device: str, sizes: list[str], seed: int) -> Iterator[Case]:
    for family, rows in FAMILIES.items():
        for row in rows:
            if row.device in ("", device):
                yield from (
                    Case(family, row, dtype, size, device, seed) for dtype in row.dtypes.split() for size in sizes
                )


def find(name: str, device: str, seed: int) -> Case:
    return next(case for case in cases(device, [name.rpartition("/")[2]], seed) if case.name == name)
