"""jax.jit at the highest precision. Operands that a row updates are tried with and without donation."""

import functools
import os
from collections.abc import Callable
from typing import Any

# Other workers share the GPU.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.numpy as jnp
import numpy as np

from bench import language
from bench.patterns import Array, Pattern
from bench.peers.peer import Arrays, Peer, Runner, Variant
from bench.suite import Case, Row, Sizes

DTYPES = {"f16": jnp.float16, "bf16": jnp.bfloat16, "f32": jnp.float32, "f64": jnp.float64}
NAMES = language.namespace(jnp, gelu_tanh=jax.nn.gelu, outer=jnp.outer, rsqrt=jax.lax.rsqrt, sigmoid=jax.nn.sigmoid)
NAMES |= {"relu": jax.nn.relu, "softmax": jax.nn.softmax}

_tile = jax.jit(jnp.resize, static_argnums=1)
_window = jax.jit(lambda x, start, count: jax.lax.dynamic_slice(x.ravel(), (start,), (count,)), static_argnums=2)


class Jax(Peer):
    version = jax.__version__

    def __init__(self, device: str, threads: int) -> None:
        self.device = device
        jax.config.update("jax_platforms", device)
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        if device == "cpu":
            # It has no setting for its threads, and starts one for each core that it may use.
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(os.getppid()))[-threads:])
            jax.config.update("jax_cpu_enable_async_dispatch", False)
        jax.devices()

    def variants(self, case: Case) -> dict[str, Variant]:
        row = language.with_padded_rows(case.row)
        # Donation is not always a gain.
        variants = {"jit": variant(row, row.inputs, donates=False)}
        if set(row.results) & set(row.inputs):
            variants["donated"] = variant(row, row.inputs, donates=True)
        if self.device == "cpu" and not set(row.results) <= set(row.inputs):
            variants["out"] = variant(row, list(row.axes), donates=True)
        return variants

    def tile(self, period: Array, shape: Sizes, dtype: str) -> Any:
        return _tile(period.view(DTYPES[dtype]), shape).block_until_ready()

    def sparse(self, values: Any, pattern: Pattern, shape: Sizes) -> Any:
        return tuple(map(jnp.asarray, pattern.padded(np.asarray(values))))

    def read(self, array: Any, start: int, count: int) -> bytes:
        return np.asarray(_window(array, start, count)).tobytes()


def variant(row: Row, arguments: list[str], donates: bool) -> Variant:
    """If it donates, the results that are among the arguments are computed in place."""
    listed, results = ", ".join(arguments), ", ".join(row.results)
    lines = [f"def {row.name}({listed}):", f"    return formula({', '.join(row.inputs)})"]
    function = language.define(row.name, lines, {"formula": language.function(row, NAMES)})
    donated = [i for i, name in enumerate(arguments) if donates and name in row.results]
    names = {"step": jax.jit(function, donate_argnums=donated, keep_unused=True), "wait": jax.block_until_ready}
    lines = [
        "def run(arrays, calls):",
        *(f"    {name} = arrays['{name}']" for name in arguments),
        "    for _ in range(calls):",
        f"        {results}, = step({listed})",
        *(f"    arrays['{name}'] = wait({name})" for name in row.results),
    ]
    run: Callable[[Arrays, int], None] = language.define("run", lines, names)

    def bind(arrays: Arrays) -> Runner:
        return functools.partial(run, arrays)

    return bind
