"""PyTorch: eager, through torch.compile, and that replayed as a CUDA graph."""

import functools
import math
import os
from collections.abc import Callable
from typing import Any

# Other workers compile beside this one.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

import torch
import torch._dynamo

from bench import language
from bench.patterns import Array, Pattern
from bench.peers import steps, torch_sparse
from bench.peers.peer import Arrays, Peer, Runner, Variant, repeating
from bench.suite import Case, Row, Sizes

DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
OWN = {
    "gelu_tanh": functools.partial(torch.nn.functional.gelu, approximate="tanh"),
    "max": torch.amax,
    "outer": torch.outer,
    "rsqrt": torch.rsqrt,
    "sigmoid": torch.sigmoid,
}


def spellings(row: Row) -> dict[str, Callable[..., Any]]:
    names = language.namespace(torch, **OWN, relu=torch.relu, softmax=torch.softmax, concatenate=torch.cat) | {
        "torch": torch
    }
    formulas = {"formula": row.formula, "builtin": row.builtin}
    return {name: language.function(row, names, text, update="copy_") for name, text in formulas.items() if text}


class Eager(Peer):
    version = torch.__version__

    def __init__(self, device: str, threads: int) -> None:
        self.device = device
        self.wait = torch.cuda.synchronize if device == "cuda" else lambda: None
        torch.set_num_threads(threads or 1)
        torch.set_grad_enabled(False)
        torch.set_float32_matmul_precision("highest")

    def variants(self, case: Case) -> dict[str, Variant]:
        if case.row.law and not case.row.is_program:
            ways = torch_sparse.SPELLINGS[case.row.kind]
            return {name: functools.partial(self.sparse_calls, case.row, way) for name, way in ways.items()}
        calls: dict[str, Variant]
        calls = {name: functools.partial(self.calls, case.row, f) for name, f in spellings(case.row).items()}
        return {**calls} if case.row.is_program else {**calls, "out": functools.partial(self.preallocated, case)}

    def calls(self, row: Row, function: Callable[..., Any], arrays: Arrays) -> Runner:
        inputs, names = [arrays[name] for name in row.inputs], row.results

        def run(calls: int) -> None:
            # Dropping each result at once lets the next call have the same memory.
            for _ in range(calls - 1):
                function(*inputs)
            arrays.update(zip(names, function(*inputs), strict=True))
            self.wait()

        return run

    def sparse_calls(self, row: Row, spelling: torch_sparse.Spelling, arrays: Arrays) -> Runner:
        return repeating(spelling(arrays[row.sparse_operand], arrays), self.wait)

    def preallocated(self, case: Case, arrays: Arrays) -> Runner:
        traced = steps.trace(case.row, arrays, OWN)
        for step in traced:
            if step.op == "sum" and not step.options:
                step.options = {"dim": ()}  # only this form takes `out`
        functions = {step.op: OWN.get(step.op) or getattr(torch, step.op) for step in traced}
        scalar = torch.float64 if case.dtype == "f64" else torch.float32
        return steps.runner(
            traced, functions, lambda x: x if torch.is_tensor(x) else torch.tensor(x, dtype=scalar), self.wait
        )

    def tile(self, period: Array, shape: Sizes, dtype: str) -> Any:
        values = torch.from_numpy(period.view("u1")).view(DTYPES[dtype]).to(self.device)
        array = torch.empty(shape, dtype=DTYPES[dtype], device=self.device)
        whole, rest = divmod(math.prod(shape), len(values))
        array.view(-1)[: whole * len(values)].view(whole, -1).copy_(values)
        array.view(-1)[whole * len(values) :].copy_(values[:rest])
        return array

    def sparse(self, values: Any, pattern: Pattern, shape: Sizes) -> Any:
        offsets, indices = (torch.from_numpy(each).to(self.device) for each in (pattern.offsets, pattern.indices))
        return torch.sparse_csr_tensor(offsets, indices, values, shape)

    def read(self, array: Any, start: int, count: int) -> bytes:
        array = array.values() if array.is_sparse_csr else array
        return bytes(array.reshape(-1)[start : start + count].cpu().view(torch.uint8).numpy())

    def release(self) -> None:
        if self.device == "cuda":
            torch.cuda.empty_cache()


class Compiled(Eager):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        # Each size and dtype of a row counts as a recompilation, and by default the ninth is refused.
        torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10_000
        if device == "cpu":
            from torch._inductor import cpu_vec_isa

            # If its probe of the compiler fails, it quietly emits scalar code.
            if not cpu_vec_isa.pick_vec_isa():
                raise RuntimeError("torch.compile cannot emit vector code here")

    def variants(self, case: Case) -> dict[str, Variant]:
        variants: dict[str, Variant] = {}
        for name, function in spellings(language.with_padded_rows(case.row)).items():
            # The other built-in functions are taken apart into the formula again.
            if name == "builtin" and case.name not in ("softmax", "layernorm") and not case.row.is_product:
                continue
            compiled = torch.compile(function, fullgraph=True, dynamic=False)
            variants[name] = functools.partial(self.calls, case.row, compiled)
            if self.device == "cuda":
                variants[f"graph:{name}"] = functools.partial(self.replays, case.row, compiled)
        return variants

    def sparse(self, values: Any, pattern: Pattern, shape: Sizes) -> Any:
        return tuple(torch.from_numpy(each).to(self.device) for each in pattern.padded(values.cpu().numpy()))

    @functools.cached_property
    def side_stream(self) -> Any:
        return torch.cuda.Stream()

    def replays(self, row: Row, function: Callable[..., Any], arrays: Arrays) -> Runner:
        graph, names = torch.cuda.CUDAGraph(), row.results
        self.wait()
        with torch.cuda.stream(self.side_stream):
            # A library may allocate on its first use of a stream. Copies keep the operands as they are.
            function(*(arrays[name].clone() if name in names else arrays[name] for name in row.inputs))
            self.wait()
            graph.capture_begin()
            try:
                results = function(*(arrays[name] for name in row.inputs))
            finally:
                graph.capture_end()

        def run(calls: int) -> None:
            replay = graph.replay
            for _ in range(calls):
                replay()
            arrays.update(zip(names, results, strict=True))
            self.wait()

        return run
