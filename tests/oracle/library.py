"""Runs a program in this process, through the library's plain functions."""

import ctypes as c
from dataclasses import dataclass
from typing import Any

from tests.abi import Argument, Expr, Result, Sizes, declare
from tests.abi import Tensor as Descriptor

from .dtypes import NAMES, Array
from .memory import aligned_copy, fenced_copy
from .program import PACKED, Number, Program, Shape, Tensor

CPU, CUDA = 0, 1
MEMORY_UNWRITTEN = 1
FIRST_PACKED_LAYOUT = 3
SITE = b"oracle"


def load(path: str) -> Any:
    pointer, text, number, size = c.c_void_p, c.c_char_p, c.c_int, c.c_size_t
    return declare(
        c.CDLL(path),
        sn_error=(text,),
        sn_free=(number, pointer),
        sn_set_simd=(number, text),
        sn_set_fusion=(None, c.c_bool),
        sn_tensor_make=(Descriptor, number, number, number, number, pointer, text),
        sn_tensor_wrap=(Descriptor, pointer, c.c_bool, number, number, number, pointer, pointer, text),
        sn_tensor_wrap_packed=(Descriptor, pointer, c.c_bool, number, number, number, c.c_int64, text),
        sn_tensor_copy=(number, Descriptor, Descriptor, text),
        sn_expr_tensor=(Expr, pointer),
        sn_expr_real=(Expr, c.c_double),
        sn_expr_integer=(Expr, c.c_int64),
        sn_expr_bool=(Expr, c.c_bool),
        sn_formula_array=(number, text, pointer, size, text),
        sn_formula_results=(number, pointer, size, pointer, text, pointer, size, text),
    )


class Refusal(Exception):
    pass


@dataclass
class Memory:
    """A buffer on the host, and its twin on the GPU if that is the target."""

    host: Array
    address: int  # of the buffer's first element, whether or not `host` starts there
    twin: Descriptor | None = None
    part: slice | None = None  # of the buffer, if `host` holds only that


def fenced(values: Array, tensors: list[Tensor], side: int) -> Memory:
    """Leaves out the margin on one side."""
    first = min((x.start - x.reach(-1) for x in tensors), default=0)
    end = max((x.start + x.reach(1) + 1 for x in tensors), default=values.size)
    part = slice(0, end) if side > 0 else slice(first, None)
    host = fenced_copy(values[part], side)
    return Memory(host, host.ctypes.data - part.start * host.itemsize, part=part)


class Library:
    def __init__(self, path: str) -> None:
        self.calls = load(path)

    def has(self, target: str) -> bool:
        """A target is "cuda" or a SIMD level."""
        return bool(self.calls.sn_cuda_count() if target == "cuda" else self.calls.sn_set_simd(target.encode()) == 0)

    def check(self, status: int) -> None:
        if status:
            raise Refusal(self.calls.sn_error().decode())

    def wrap(self, address: int, device: int, dtype: str, shape: Shape, strides: Shape) -> Any:
        layout = len(shape), Sizes(*shape), Sizes(*strides)
        return self.calls.sn_tensor_wrap(address, False, device, NAMES.index(dtype), *layout, SITE)

    def as_bytes(self, host: Array) -> Any:
        return self.wrap(host.ctypes.data, CPU, "u8", (host.nbytes,), (1,))

    def place(self, program: Program, name: str, values: Array, device: int) -> Memory:
        if device == CPU and program.fence:
            return fenced(values, program.tensors_in(name), program.fence)
        host = aligned_copy(values)
        if device == CPU:
            return Memory(host, host.ctypes.data)
        twin = self.calls.sn_tensor_make(MEMORY_UNWRITTEN, device, NAMES.index("u8"), 1, Sizes(host.nbytes), SITE)
        self.check(self.calls.sn_tensor_copy(twin, self.as_bytes(host), SITE))
        return Memory(host, twin.data, twin)

    def fetch(self, memory: Memory, before: Array) -> Array:
        if memory.part:
            whole = before.copy()
            whole[memory.part] = memory.host
            return whole
        if memory.twin:
            self.check(self.calls.sn_tensor_copy(self.as_bytes(memory.host), memory.twin, SITE))
            self.check(self.calls.sn_free(c.byref(memory.twin)))
        return memory.host

    def expression(self, name: str, operand: Tensor | Number, memories: dict[str, Memory], device: int) -> Any:
        if isinstance(operand, Tensor):
            memory = memories[operand.inside or name]
            address = memory.address + operand.start * memory.host.itemsize
            if operand.packed:
                matrix = (
                    NAMES.index(operand.dtype),
                    FIRST_PACKED_LAYOUT + PACKED.index(operand.packed),
                    operand.shape[0],
                )
                tensor = self.calls.sn_tensor_wrap_packed(address, False, device, *matrix, SITE)
            else:
                tensor = self.wrap(address, device, operand.dtype, operand.shape, operand.strides)
            return self.calls.sn_expr_tensor(c.byref(tensor))
        if isinstance(operand, float):
            return self.calls.sn_expr_real(operand)
        return self.calls.sn_expr_bool(operand) if isinstance(operand, bool) else self.calls.sn_expr_integer(operand)

    def arguments(self, program: Program, memories: dict[str, Memory], device: int) -> Any:
        bound = [
            Argument(name.encode(), self.expression(name, x, memories, device)) for name, x in program.named.items()
        ]
        return (Argument * len(bound))(*bound)

    def results(self, program: Program, buffers: dict[str, Array]) -> dict[str, tuple[str, Shape]]:
        """The dtype and shape of each result that is not an operand."""
        memories = {name: Memory(values, values.ctypes.data) for name, values in buffers.items()}
        arguments = self.arguments(program, memories, CPU)
        results, found = (Result * 64)(), c.c_size_t()
        formula = program.text.encode(), arguments, len(arguments), SITE
        self.check(self.calls.sn_formula_results(results, len(results), c.byref(found), *formula))
        likes = {result.name.decode(): result.like for result in results[: found.value] if result.argument < 0}
        return {name: (NAMES[like.dtype], tuple(like.shape[: like.rank])) for name, like in likes.items()}

    def run(self, program: Program, buffers: dict[str, Array], target: str) -> tuple[dict[str, Array], str]:
        """Copies of the buffers after the program has run on them, and the message if it was refused."""
        device = CUDA if target == "cuda" else CPU
        if device == CPU:
            self.check(self.calls.sn_set_simd(target.encode()))
        self.calls.sn_set_threads(program.threads)
        self.calls.sn_set_fusion(program.fusion)
        self.calls.sn_set_products(int(program.blas_only))
        memories = {name: self.place(program, name, values, device) for name, values in buffers.items()}
        arguments = self.arguments(program, memories, device)
        status = self.calls.sn_formula_array(program.text.encode(), arguments, len(arguments), SITE)
        message = self.calls.sn_error().decode() if status or (device == CUDA and self.calls.sn_sync()) else ""
        return {name: self.fetch(memory, buffers[name]) for name, memory in memories.items()}, message
