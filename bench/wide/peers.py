"""The peers' ways to compute a case. Each way is tried, and those that give the right result are timed."""

import functools
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
import torch

from bench import language
from bench.wide import spelling, vocabulary
from bench.wide.cases import Case
from bench.wide.contender import Contender, Runner, Tensors, Way


def _formulas(case: Case, own: str) -> dict[str, str]:
    formulas = {} if case.row.reference and not case.row.call else {"": case.formula}
    return formulas | {f"own{i or ''}-": case.spell(text) for i, text in enumerate(own.split(" | ")) if text}


def _csr_arrays(x: Any) -> tuple[Any, Any, Any]:
    return x.values(), x.col_indices(), x.crow_indices()


def _eager_ways(case: Case, own: str, names: vocabulary.Names, bind: Callable[..., Runner]) -> dict[str, Way]:
    return {
        prefix + how: functools.partial(bind, language.define("run", lines, names))
        for prefix, formula in _formulas(case, own).items()
        for how, lines in spelling.eager(formula, case.names).items()
    }


class Numpy(Contender):
    """With SciPy for sparse matrices and special functions."""

    version = f"NumPy {np.__version__}, SciPy {scipy.__version__}"

    def __init__(self, device: str) -> None:
        self.device = device

    def ways(self, case: Case) -> dict[str, Way]:
        # Its products of f16 run without BLAS, a hundred times slower than the other peers'.
        if "bf16" in case.name or (case.dtype == "f16" and case.family == "product"):
            return {}
        names = vocabulary.numpy_names(case.dtype, self.device)
        names |= {"assign": functools.partial(np.copyto, casting="unsafe"), "add_at": np.add.at}
        return _eager_ways(case, case.row.numpy, names, self.bind)

    def bind(self, run: Callable[..., Any], tensors: Tensors) -> Runner:
        def array(x: Any) -> Any:
            if x.is_sparse_csr:
                return scipy.sparse.csr_array(tuple(each.numpy() for each in _csr_arrays(x)), x.shape)
            return x.numpy()

        return functools.partial(run, **{name: array(x) for name, x in tensors.items()})

    def as_tensor(self, result: Any) -> Any:
        array = result.data if scipy.sparse.issparse(result) else np.asarray(result)
        return torch.from_numpy(array) if array.flags.c_contiguous else None


class Torch(Contender):
    version = f"PyTorch {torch.__version__}"

    def __init__(self, device: str) -> None:
        self.device = device
        torch.set_float32_matmul_precision("highest")

    def ways(self, case: Case) -> dict[str, Way]:
        names = vocabulary.torch_names(case.dtype, self.device)
        names |= {"assign": torch.Tensor.copy_, "add_at": lambda d, i, x: d.index_add_(0, i, x)}
        return _eager_ways(case, case.row.torch, names, self.bind)

    def bind(self, run: Callable[..., Any], tensors: Tensors) -> Runner:
        def runner(calls: int) -> Any:
            result = run(calls, **tensors)
            if self.device == "cuda":
                torch.cuda.synchronize()
            return result

        return runner

    def as_tensor(self, result: Any) -> Any:
        return result


class Jax(Contender):
    def __init__(self, device: str) -> None:
        self.device = device
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # others share the GPU
        import jax
        import jax.experimental.sparse

        self.jax, self.version = jax, f"JAX {jax.__version__}"
        jax.config.update("jax_platforms", device)
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        jax.config.update("jax_bcoo_cusparse_lowering", True)
        jax.devices()

    def ways(self, case: Case) -> dict[str, Way]:
        if case.crosses_devices:
            return {}
        formulas = _formulas(case, case.row.jax)
        return {prefix + "jit": self.way(case, formula) for prefix, formula in formulas.items()}

    def array(self, x: Any) -> Any:
        if x.is_sparse_csr:
            return self.jax.experimental.sparse.BCSR(tuple(map(self.array, _csr_arrays(x))), shape=tuple(x.shape))
        return self.jax.dlpack.from_dlpack(x)

    def way(self, case: Case, formula: str) -> Way:
        """An updated d is donated, so that it is updated in place."""
        jax, jnp = self.jax, self.jax.numpy
        # An operand that is there for another spelling would add to the cost of a call.
        used = [name for name in case.names[1:] if name in re.findall(r"\w+", formula)]
        arguments = ["d", *used] if case.updates else used
        names = vocabulary.jax_names(case.dtype, self.device)

        @functools.cache
        def jitted(shape: tuple[int, ...], dtype: Any) -> Any:
            # Without the copy, a result that is an input would be handed back as it is.
            names["stored"] = lambda d: jnp.copy(jnp.broadcast_to(d, shape).astype(dtype))
            function = language.define("step", spelling.functional(formula, arguments), names)
            return jax.jit(function, donate_argnums=[0] if case.updates else [])

        def bind(tensors: Tensors) -> Runner:
            d, *inputs = (self.array(tensors[name]) for name in ["d", *used])
            step = jitted(d.shape, d.dtype)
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


PEERS: dict[str, Callable[[str], Contender]] = {"numpy": Numpy, "torch": Torch, "jax": Jax}
