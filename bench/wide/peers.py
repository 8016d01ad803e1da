"""The peers' ways to compute a case. Each way is tried, and those that give the right result are timed."""

import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from bench import language
from bench.wide import spelling, vocabulary
from bench.wide.cases import Case
from bench.wide.operands import Tensors

# Makes that many calls back to back, waits for them, and gives the last result.
Runner = Callable[[int], Any]
# Gives a runner on these operands, and keeps what it has compiled.
Way = Callable[[Tensors], Runner]


def _formulas(case: Case, own: str) -> dict[str, str]:
    return {"": case.formula} | {f"own{i or ''}-": case.spell(text) for i, text in enumerate(own.split(" | ")) if text}


class Peer:
    version: str

    def __init__(self, device: str, threads: int) -> None:
        self.device = device

    def ways(self, case: Case) -> dict[str, Way]:
        raise NotImplementedError

    def as_tensor(self, result: Any) -> Any:
        return result


def _eager_ways(case: Case, own: str, names: vocabulary.Names, bind: Callable[..., Runner]) -> dict[str, Way]:
    return {
        prefix + how: functools.partial(bind, language.define("run", lines, names))
        for prefix, formula in _formulas(case, own).items()
        for how, lines in spelling.eager(formula, case.names).items()
    }


class Numpy(Peer):
    version = np.__version__

    def ways(self, case: Case) -> dict[str, Way]:
        # Its products of f16 run without BLAS, a hundred times slower than the other peers'.
        if "bf16" in case.name or (case.dtype == "f16" and case.family == "product"):
            return {}
        names = vocabulary.numpy_names(case.dtype, self.device)
        names |= {"assign": functools.partial(np.copyto, casting="unsafe"), "add_at": np.add.at}
        return _eager_ways(case, case.row.numpy, names, self.bind)

    def bind(self, run: Callable[..., Any], tensors: Tensors) -> Runner:
        return functools.partial(run, **{name: x.numpy() for name, x in tensors.items()})

    def as_tensor(self, result: Any) -> Any:
        array = np.asarray(result)
        return torch.from_numpy(array) if array.flags.c_contiguous else None


class Torch(Peer):
    version = torch.__version__

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        torch.set_float32_matmul_precision("highest")

    def ways(self, case: Case) -> dict[str, Way]:
        names = vocabulary.torch_names(case.dtype, self.device) | {"assign": torch.Tensor.copy_}
        # Without `add_at` there is no way for `d[i] += x` but the row's own, which is faster than index_put_.
        return _eager_ways(case, case.row.torch, names, self.bind)

    def bind(self, run: Callable[..., Any], tensors: Tensors) -> Runner:
        def runner(calls: int) -> Any:
            result = run(calls, **tensors)
            if self.device == "cuda":
                torch.cuda.synchronize()
            return result

        return runner


class Jax(Peer):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # others share the GPU
        import jax

        self.jax, self.version = jax, jax.__version__
        jax.config.update("jax_platforms", device)
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        jax.devices()

    def ways(self, case: Case) -> dict[str, Way]:
        formulas = _formulas(case, case.row.jax)
        return {prefix + "jit": self.way(case, formula) for prefix, formula in formulas.items()}

    def way(self, case: Case, formula: str) -> Way:
        """An updated d is donated, so that it is updated in place."""
        jax, jnp = self.jax, self.jax.numpy
        arguments = case.names if case.updates else case.names[1:]
        names = vocabulary.jax_names(case.dtype, self.device)
        like: list[Any] = []
        names["stored"] = lambda d: jnp.copy(jnp.broadcast_to(d, like[0]).astype(like[1]))
        function = language.define("step", spelling.functional(formula, arguments), names)
        step = jax.jit(function, donate_argnums=[0] if case.updates else [])

        def bind(tensors: Tensors) -> Runner:
            d, *inputs = (jax.dlpack.from_dlpack(tensors[name]) for name in case.names)
            like[:] = d.shape, d.dtype
            state = [jnp.copy(d)] if case.updates else []

            def run(calls: int) -> Any:
                for _ in range(calls - 1):
                    step(*inputs)
                return step(*inputs).block_until_ready()

            def update(calls: int) -> Any:
                for _ in range(calls):
                    state[0] = step(state[0], *inputs)
                return state[0].block_until_ready()

            return update if case.updates else run

        return bind

    def as_tensor(self, result: Any) -> Any:
        return torch.from_dlpack(result)


PEERS = {"numpy": Numpy, "torch": Torch, "jax": Jax}
