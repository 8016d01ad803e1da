"""The formulas' functions in each peer: its own where it has one, and else a short composition.

Where a library lacks a function altogether, the name is missing, and the library sits that case out.
"""

import functools
import math
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.special
import torch
import torch.nn.functional as F

from bench.wide.cases import DTYPES

Names = dict[str, Any]

TORCH_DTYPES = {name: getattr(torch, long_name) for name, long_name in DTYPES.items()}

# These have one name everywhere.
COMMON = """abs sign sqrt square exp expm1 log log1p log2 sin cos tan arctan arctan2 sinh cosh tanh floor ceil round
    maximum minimum where isnan isfinite clip sum prod mean argmax argmin any all matmul outer trace reshape swapaxes
    broadcast_to diagonal concatenate stack add subtract multiply divide floor_divide remainder pow negative less
    less_equal greater greater_equal not_equal bitwise_and bitwise_or bitwise_xor bitwise_not""".split()  # noqa: SIM905

# The padding that makes the last windows of the table's cut-off pooling whole.
_CUT = ((0, 0), (0, 0), (0, 1), (0, 1))


def _composed(f: Names) -> Names:
    """Functions in terms of a library's others, which are looked up in `f` at each call."""

    def norm(x: Any) -> Any:
        return f["sqrt"](f["row_dot"](x, x))

    def cosine_grad(q: Any, d: Any, g: Any, eps: float) -> Any:
        q_norm, d_norm = norm(q), norm(d)
        divisor = q_norm * d_norm + eps
        along = g * f["row_dot"](q, d) * d_norm / (q_norm * divisor * divisor)
        return (g / divisor)[:, None] * d - along[:, None] * q

    return {
        "row_dot": lambda x, y: f["sum"](x * y, axis=-1),
        "row_dot_at": lambda x, i, y, j: f["row_dot"](f["take"](x, i, 0), f["take"](y, j, 0)),
        "cosine": lambda x, y, eps: f["row_dot"](x, y) / (norm(x) * norm(y) + eps),
        "cosine_at": lambda x, i, y, j, eps: f["cosine"](f["take"](x, i, 0), f["take"](y, j, 0), eps),
        "cosine_grad": cosine_grad,
        "hypotenuse": lambda x, y: f["sqrt"](x * x + y * y),
        "lerp": lambda x, y, z: x + (y - x) * z,
        "leaky_relu": lambda x: f["maximum"](x, 0.01 * x),
        "swish": lambda x: x * f["sigmoid"](x),
        "tanh_grad": lambda y, dy: dy * (1 - y * y),
        "softmax_grad": lambda y, dy, axis: y * (dy - f["sum"](y * dy, axis=axis, keepdims=True)),
        "axpby": lambda a, x, b, y: a * x + b * y,
        "accumulate": lambda keep, old, term: keep * old + term,
        "broadcast_axis": lambda v, axis, shape: f["broadcast_to"](v.reshape(-1, *[1] * len(shape[axis + 1 :])), shape),
        "repmat": lambda v, rows: f["broadcast_to"](v, (rows, len(v))),
        "sum_except": lambda x, axis: f["sum"](x, axis=tuple(i for i in range(x.ndim) if i != axis)),
        "sum_rows": lambda x: f["sum"](x.reshape(-1, x.shape[-1]), axis=0),
        "index": lambda x, axis: f["arange"](x.shape[axis]).reshape(-1, *[1] * (x.ndim - 1 - axis)),
        "uniform_between": lambda low, high, *rest: low + (high - low) * f["uniform"](*rest),
        "pad_image": lambda x, py, px: f["pad"](x, ((0, 0), (0, 0), (py, py), (px, px))),
        "crop": lambda x, height, width, top, left: x[..., top : top + height, left : left + width],
        "mirror": lambda x: f["flip"](x, 3),
        "mean_pool": lambda x, ky, kx, stride: f["sum_pool"](x, ky, kx, stride) / (ky * kx),
        "mean_unpool": lambda x, p, g, ky, kx, stride: f["sum_unpool"](x, p, g / (ky * kx), ky, kx, stride),
        "patch2col": lambda x, ky, kx, stride: f["stack"](
            [f["swapaxes"](tap, 0, 1) for tap in _taps(x, ky, kx, stride)], 1
        ).reshape(x.shape[1] * ky * kx, -1),
    }


def _vocabulary(library: Any, **own: Any) -> Names:
    names: Names = {name: getattr(library, name) for name in COMMON}
    names |= {name: getattr(library, long_name, None) for name, long_name in DTYPES.items()}
    names.update(_composed(names), **own)
    return names


def _tap_indices(shape: tuple[int, ...], ky: int, kx: int, stride: int) -> list[tuple[Any, ...]]:
    """For each position in a window, the index that picks it out of all the windows."""
    height, width = shape[-2] - ky + 1, shape[-1] - kx + 1
    return [(..., slice(u, u + height, stride), slice(v, v + width, stride)) for u in range(ky) for v in range(kx)]


def _taps(x: Any, ky: int, kx: int, stride: int) -> list[Any]:
    return [x[index] for index in _tap_indices(x.shape, ky, kx, stride)]


def _columns(matrix: Any, ky: int, kx: int, stride: int, shape: tuple[int, ...]) -> list[Any]:
    """What each position in a window adds to the images, from the matrix of col2patch."""
    parts = matrix.reshape(shape[1], ky * kx, shape[0], (shape[2] - ky) // stride + 1, -1)
    return [parts[:, tap].swapaxes(0, 1) for tap in range(ky * kx)]


def _spread(images: Any, parts: list[Any], ky: int, kx: int, stride: int) -> Any:
    for index, part in zip(_tap_indices(images.shape, ky, kx, stride), parts, strict=True):
        images[index] += part
    return images


def numpy_names(dtype: str, _device: str) -> Names:
    generator = np.random.default_rng(0)
    kind = np.float64 if dtype == "f64" else np.float32

    def fold(op: Any, parts: list[Any]) -> Any:
        result = op(parts[0], parts[1])
        for part in parts[2:]:
            op(result, part, out=result)
        return result

    def max_pool(x: Any, ky: int, kx: int, stride: int, *cut: int) -> Any:
        return fold(np.maximum, _taps(np.pad(x, _CUT, "edge") if cut else x, ky, kx, stride))

    def pool_channels(op: Any, x: Any, size: int) -> Any:
        result = x.copy()
        for shift in range(1, size // 2 + 1):
            op(result[:, shift:], x[:, :-shift], out=result[:, shift:])
            op(result[:, :-shift], x[:, shift:], out=result[:, :-shift])
        return result

    def softmax(x: Any, axis: int | None = None, out: Any = None) -> Any:
        e = np.subtract(x, x.max(axis, keepdims=True), out=out)
        return np.divide(np.exp(e, out=e), e.sum(axis, keepdims=True), out=e)

    def logsumexp(x: Any, axis: int | None = None) -> Any:
        top = x.max(axis, keepdims=True)
        return np.log(np.exp(x - top).sum(axis)) + top.squeeze(axis)

    return _vocabulary(
        np,
        np=np,
        lapack=scipy.linalg.lapack,
        **{name: scipy.linalg.get_blas_funcs(name, dtype=kind) for name in ("ger", "spmv", "symv", "tpmv", "trmv")},
        csr_array=scipy.sparse.csr_array,
        **{name: getattr(np, name) for name in ("equal", "var", "std", "flip", "transpose", "pad", "take", "arange")},
        astype=np.astype,
        erf=scipy.special.erf,
        gelu=lambda x: x * scipy.special.ndtr(x),
        round=np.rint,
        sum=functools.partial(np.add.reduce, axis=None),
        max=functools.partial(np.maximum.reduce, axis=None),
        min=functools.partial(np.minimum.reduce, axis=None),
        argmax=np.ndarray.argmax,
        argmin=np.ndarray.argmin,
        relu=lambda x, out=None: np.maximum(x, 0, out=out),
        rsqrt=lambda x, out=None: np.divide(1, np.sqrt(x, out=out), out=out),
        sigmoid=lambda x, out=None: np.divide(1, 1 + np.exp(-x), out=out),
        softplus=lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
        gelu_tanh=lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))),
        softmax=softmax,
        logsumexp=logsumexp,
        log_softmax=lambda x, axis: x - np.expand_dims(logsumexp(x, axis), axis),
        windows=lambda x, axis, size, _step: np.lib.stride_tricks.sliding_window_view(x, size, axis),
        row_dot=lambda x, y: np.vecdot(x, y, dtype=np.int64 if x.dtype.kind == "i" else None),
        uniform=lambda _seed, _offset, shape, out=None: generator.random(shape, kind, out),
        normal=lambda _seed, _offset, shape, out=None: generator.standard_normal(shape, kind, out),
        max_pool=max_pool,
        sum_pool=lambda x, *window: fold(np.add, _taps(x, *window)),
        max_unpool=lambda x, p, g, *at: _spread(np.zeros_like(x), [g * (tap == p) for tap in _taps(x, *at)], *at),
        sum_unpool=lambda x, _p, g, ky, kx, stride: _spread(np.zeros_like(x), [g] * (ky * kx), ky, kx, stride),
        max_pool_channels=functools.partial(pool_channels, np.maximum),
        sum_pool_channels=functools.partial(pool_channels, np.add),
        col2patch=lambda x, *rest: _spread(np.zeros(rest[3], x.dtype), _columns(x, *rest), *rest[:3]),
    )


def torch_names(dtype: str, device: str) -> Names:
    made: Names = {"dtype": TORCH_DTYPES[dtype], "device": device}

    def pad(x: Any, widths: Any) -> Any:
        return F.pad(
            x, [widths] * 2 * x.ndim if isinstance(widths, int) else [n for pair in widths[::-1] for n in pair]
        )

    def over_all(function: Any) -> Any:
        """These need an axis."""

        def apply(x: Any, axis: int | None = None, **out: Any) -> Any:
            return function(x.view(-1), 0).view(x.shape) if axis is None and not out else function(x, axis, **out)

        return apply

    def sum_unpool(x: Any, _p: Any, g: Any, ky: int, kx: int, stride: int, divisor: int | None = 1) -> Any:
        return torch.ops.aten.avg_pool2d_backward(g, x, (ky, kx), (stride, stride), (0, 0), False, True, divisor)

    return _vocabulary(
        torch,
        torch=torch,
        F=F,
        aten=torch.ops.aten,
        **{name: getattr(torch, name) for name in ("erf", "rsqrt", "sigmoid", "relu")},
        equal=torch.eq,
        astype=torch.Tensor.to,
        max=torch.amax,
        min=torch.amin,
        var=functools.partial(torch.var, correction=0),
        std=functools.partial(torch.std, correction=0),
        softplus=F.softplus,
        leaky_relu=F.leaky_relu,
        swish=F.silu,
        lerp=torch.lerp,
        gelu=F.gelu,
        gelu_tanh=functools.partial(F.gelu, approximate="tanh"),
        softmax=over_all(torch.softmax),
        log_softmax=over_all(torch.log_softmax),
        logsumexp=lambda x, axis=(0, 1), **out: torch.logsumexp(x, axis, **out),
        flip=torch.Tensor.flip,
        transpose=torch.permute,
        pad=pad,
        take=lambda x, i, axis, **out: torch.index_select(x, axis, i, **out),
        windows=torch.Tensor.unfold,
        arange=functools.partial(torch.arange, device=device),
        uniform=lambda _seed, _offset, shape: torch.rand(shape, **made),
        normal=lambda _seed, _offset, shape: torch.randn(shape, **made),
        max_pool=lambda x, ky, kx, stride, *cut: F.max_pool2d(x, (ky, kx), stride, ceil_mode=bool(cut)),
        mean_pool=lambda x, ky, kx, stride: F.avg_pool2d(x, (ky, kx), stride),
        sum_pool=lambda x, ky, kx, stride: F.avg_pool2d(x, (ky, kx), stride, divisor_override=1),
        max_unpool=lambda x, p, g, *at: _spread(torch.zeros_like(x), [g * (tap == p) for tap in _taps(x, *at)], *at),
        sum_unpool=sum_unpool,
        mean_unpool=functools.partial(sum_unpool, divisor=None),
        max_pool_channels=lambda x, size: F.max_pool3d(x, (size, 1, 1), 1, (size // 2, 0, 0)),
        sum_pool_channels=lambda x, size: F.avg_pool3d(x, (size, 1, 1), 1, (size // 2, 0, 0), divisor_override=1),
        patch2col=lambda x, ky, kx, stride: (
            x.unfold(2, ky, stride).unfold(3, kx, stride).permute(1, 4, 5, 0, 2, 3).reshape(x.shape[1] * ky * kx, -1)
        ),
        col2patch=lambda x, ky, kx, stride, shape: F.fold(
            x.view(len(x), shape[0], -1).swapaxes(0, 1), shape[2:], (ky, kx), stride=stride
        ),
    )


def jax_names(dtype: str, _device: str) -> Names:
    import jax
    import jax.numpy as jnp
    from jax import lax

    def max_pool(x: Any, ky: int, kx: int, stride: int, *cut: int) -> Any:
        padding = _CUT if cut else "VALID"
        return lax.reduce_window(x, -np.inf, lax.max, (1, 1, ky, kx), (1, 1, stride, stride), padding)

    def sum_pool(x: Any, ky: int, kx: int, stride: int) -> Any:
        return lax.reduce_window(x, 0.0, lax.add, (1, 1, ky, kx), (1, 1, stride, stride), "VALID")

    def gradient(function: Any, x: Any, g: Any, *window: int) -> Any:
        return jax.vjp(lambda x: function(x, *window), x)[1](g)[0]

    def pool_channels(start: float, op: Any, x: Any, size: int) -> Any:
        return lax.reduce_window(x, start, op, (1, size, 1, 1), (1, 1, 1, 1), "SAME")

    own = ("equal", "max", "min", "var", "std", "flip", "transpose", "pad", "take", "arange", "astype")
    names: Names = _vocabulary(
        jnp,
        jax=jax,
        jnp=jnp,
        fold=functools.reduce,
        taps=_taps,
        **{name: getattr(jnp, name) for name in own},
        **{name: getattr(jax.nn, name) for name in ("sigmoid", "relu", "softplus", "log_softmax", "logsumexp")},
        erf=lax.erf,
        rsqrt=lax.rsqrt,
        gelu=functools.partial(jax.nn.gelu, approximate=False),
        gelu_tanh=jax.nn.gelu,
        softmax=lambda x, axis=None: jax.nn.softmax(x, axis),
        windows=lambda x, _axis, size, _step: jnp.stack([x[i : len(x) - size + 1 + i] for i in range(size)], 1),
        uniform=lambda seed, _offset, shape: jax.random.uniform(jax.random.key(seed), shape, names[dtype]),
        normal=lambda seed, _offset, shape: jax.random.normal(jax.random.key(seed), shape, names[dtype]),
        max_pool=max_pool,
        sum_pool=sum_pool,
        max_unpool=lambda x, _p, g, *window: gradient(max_pool, x, g, *window),
        sum_unpool=lambda x, _p, g, *window: gradient(sum_pool, x, g, *window),
        max_pool_channels=functools.partial(pool_channels, -np.inf, lax.max),
        sum_pool_channels=functools.partial(pool_channels, 0.0, lax.add),
        col2patch=lambda x, *rest: gradient(names["patch2col"], jnp.zeros(rest[3], x.dtype), x, *rest[:3]),
    )
    return names
