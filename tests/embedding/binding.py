"""Uses the library as another language's binding would: loaded by dlopen, through plain functions and DLPack.

Usage: python3 -m tests.embedding.binding LIBRARY numpy|torch|torch-cuda
"""

import ctypes as c
import gc
import importlib
import math
import sys
import unittest
import weakref
from typing import Any

from tests.abi import Argument, Expr, Ints, Sizes, Statement, Tensor, declare

SKIPPED = 77  # Meson's status
CPU, CUDA = 0, 1
DTYPES = ["float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8", "bool"]
F32 = DTYPES.index("float32")
SET, SET_ADD = 0, 1
SUM, VIEW_TRANSPOSE, MEMORY_ZEROED = 0, 4, 0
SITE = b"binding.py"

pointer, text, number, size = c.c_void_p, c.c_char_p, c.c_int, c.c_size_t
python = declare(
    c.pythonapi,
    PyCapsule_New=(c.py_object, pointer, text, pointer),
    PyCapsule_GetPointer=(pointer, c.py_object, text),
    PyCapsule_SetName=(number, c.py_object, text),
)
sinter = declare(
    c.CDLL(sys.argv[1]),
    sn_error=(text,),
    sn_check=(number, Tensor),
    sn_free=(number, pointer),
    sn_set_stream=(None, pointer),
    sn_held_bytes=(size, number),
    sn_from_dlpack=(Tensor, pointer),
    sn_from_dlpack_legacy=(Tensor, pointer),
    sn_to_dlpack=(number, pointer, Tensor),
    sn_to_dlpack_legacy=(number, pointer, Tensor),
    sn_tensor_make=(Tensor, number, number, number, number, pointer, text),
    sn_tensor_wrap=(Tensor, pointer, c.c_bool, number, number, number, pointer, pointer, text),
    sn_tensor_view=(Tensor, pointer, number, Ints, text),
    sn_op_by_name=(pointer, text),
    sn_expr_tensor=(Expr, pointer),
    sn_expr_real=(Expr, c.c_double),
    sn_expr_named=(Expr, text, Expr, text),
    sn_expr_binary=(Expr, Expr, Expr, pointer, text),
    sn_expr_reduce=(Expr, number, Expr, Ints, text),
    sn_temp=(Expr,),
    sn_statement=(Statement, Expr, Expr, number, text),
    sn_prepare_array=(number, pointer, pointer, size),
    sn_plan_run_array=(number, pointer, pointer, size, text, text),
    sn_plan_free=(None, pointer),
    sn_formula_array=(number, text, pointer, size, text),
)

peer_name, _, on_gpu = sys.argv[2].partition("-")
try:
    peer: Any = importlib.import_module(peer_name)
except ImportError:
    sys.exit(SKIPPED)
if on_gpu and not (sinter.sn_cuda_count() and peer.cuda.is_available()):
    sys.exit(SKIPPED)
DEVICE = CUDA if on_gpu else CPU

# A capsule borrows its name, so these must last. The second marks it as taken.
CAPSULE_NAMES = {False: (b"dltensor_versioned", b"used_dltensor_versioned"), True: (b"dltensor", b"used_dltensor")}


class SinterError(Exception):
    pass


def check(status: int) -> None:
    if status:
        raise SinterError(status, sinter.sn_error().decode())


def take(array: Any, legacy: bool = False) -> Tensor:
    capsule = array.__dlpack__() if legacy else array.__dlpack__(max_version=(1, 0))
    fresh, used = CAPSULE_NAMES[legacy]
    function = sinter.sn_from_dlpack_legacy if legacy else sinter.sn_from_dlpack
    tensor: Tensor = function(python.PyCapsule_GetPointer(capsule, fresh))
    check(sinter.sn_check(tensor))
    python.PyCapsule_SetName(capsule, used)
    return tensor


class Offer:
    """A tensor for the peer's from_dlpack, which always takes the capsule that it asks for."""

    def __init__(self, tensor: Tensor, legacy: bool = False) -> None:
        self.tensor, self.legacy = tensor, legacy

    def __dlpack_device__(self) -> tuple[int, int]:
        return (2 if on_gpu else 1), 0

    def __dlpack__(self, **_options: Any) -> Any:
        managed = pointer()
        check((sinter.sn_to_dlpack_legacy if self.legacy else sinter.sn_to_dlpack)(c.byref(managed), self.tensor))
        return python.PyCapsule_New(managed, CAPSULE_NAMES[self.legacy][0], None)


def free(*tensors: Tensor) -> None:
    for tensor in tensors:
        check(sinter.sn_free(c.byref(tensor)))


def lazy(tensor: Tensor) -> Any:
    return sinter.sn_expr_tensor(c.byref(tensor))


def formula(source: str, **tensors: Tensor) -> None:
    arguments = (Argument * len(tensors))(*[Argument(name.encode(), lazy(x)) for name, x in tensors.items()])
    check(sinter.sn_formula_array(source.encode(), arguments, len(arguments), SITE))


def counting(*shape: int, dtype: str = "float32") -> Any:
    """The peer's array of 0, 1, 2 and so on."""
    values = peer.arange(math.prod(shape)).reshape(shape)
    return values.astype(dtype) if peer_name == "numpy" else values.to(on_gpu or "cpu", getattr(peer, dtype))


def address(array: Any) -> int:
    return int(array.ctypes.data if peer_name == "numpy" else array.data_ptr())


class Exchange(unittest.TestCase):
    def test_every_dtype_goes_in_and_out_without_a_copy(self) -> None:
        for legacy in (False, True):
            for code, dtype in enumerate(DTYPES):
                if not hasattr(peer, dtype):
                    continue
                with self.subTest(dtype=dtype, legacy=legacy):
                    array = counting(2, 3, dtype=dtype)
                    x = take(array, legacy)
                    self.assertEqual((x.data, x.dtype, x.device), (address(array), code, DEVICE))
                    formula("x = x[::-1]", x=x)
                    back = peer.from_dlpack(Offer(x, legacy))
                    free(x)
                    self.assertEqual((address(back), back.dtype), (address(array), array.dtype))
                    self.assertEqual(back.tolist(), counting(2, 3, dtype=dtype).tolist()[::-1])

    def test_strides(self) -> None:
        views = ["a.T", "a[1:, 1::2]", "a[2]", "a[:, 3]", "a[1, 2, ...]", "a[:0]", "a[:, None, 2:]"]
        for view in views + (["a[::-1, ::-2]"] if peer_name == "numpy" else []):
            with self.subTest(view=view):
                array, expected = counting(4, 6), counting(4, 6)
                part = eval(view, {"a": array})
                x = take(part)
                formula("x = 2 * x + 1", x=x)
                exec(f"v = {view}; v *= 2; v += 1", {"a": expected})
                self.assertEqual(array.tolist(), expected.tolist())
                self.assertEqual(peer.from_dlpack(Offer(x)).tolist(), part.tolist())
                free(x)

    def test_an_import_keeps_its_array_alive(self) -> None:
        array = counting(1000)
        x = take(array)
        alive = weakref.ref(array if peer_name == "numpy" else array.untyped_storage())
        del array
        gc.collect()
        self.assertIsNotNone(alive())
        free(x)
        gc.collect()
        self.assertIsNone(alive())

    def test_an_export_keeps_its_memory_alive(self) -> None:
        check(sinter.sn_cleanup())
        before = sinter.sn_held_bytes(DEVICE)
        x = sinter.sn_tensor_make(MEMORY_ZEROED, DEVICE, F32, 2, Sizes(1 << 12, 1 << 12), SITE)
        formula("x += arange(4096)", x=x)
        array = peer.from_dlpack(Offer(sinter.sn_tensor_view(c.byref(x), VIEW_TRANSPOSE, Ints(), SITE)))
        free(x)
        check(sinter.sn_cleanup())
        self.assertEqual(array[:3, -1].tolist(), [0, 1, 2])
        self.assertGreaterEqual(sinter.sn_held_bytes(DEVICE), 4 << 24)
        del array
        check(sinter.sn_cleanup())
        self.assertEqual(sinter.sn_held_bytes(DEVICE), before)

    @unittest.skipUnless(peer_name == "numpy", "PyTorch has no read-only tensors")
    def test_read_only(self) -> None:
        x = take(peer.broadcast_to(counting(3), (2, 3)))
        with self.assertRaisesRegex(SinterError, "read-only"):
            formula("x[0] = 1", x=x)
        back = peer.from_dlpack(Offer(x))
        free(x)
        self.assertEqual((back.flags.writeable, back.strides, back.tolist()), (False, (0, 4), [[0, 1, 2]] * 2))

    def test_a_refused_array_is_still_the_peers(self) -> None:
        array = counting(3, dtype="int16")
        with self.assertRaisesRegex(SinterError, "16 bits"):
            take(array)
        self.assertEqual(array.tolist(), [0, 1, 2])

    @unittest.skipUnless(on_gpu, "only a GPU has streams")
    def test_on_the_peers_stream_and_in_its_graph(self) -> None:
        array, stream, graph = counting(4), peer.cuda.Stream(), peer.cuda.CUDAGraph()
        x = take(array)
        sinter.sn_set_stream(stream.cuda_stream)
        try:
            with peer.cuda.graph(graph, stream=stream):
                array += 1
                formula("x = x[::-1] + sum(x)", x=x)
        finally:
            sinter.sn_set_stream(None)
        graph.replay()
        graph.replay()
        self.assertEqual(array.tolist(), [66, 67, 68, 69])
        free(x)

    def test_statements_lists_and_plans(self) -> None:
        array, sums = counting(2, 3), counting(2)
        x = sinter.sn_tensor_wrap(address(array), True, DEVICE, F32, 2, Sizes(2, 3), None, SITE)
        y = sinter.sn_tensor_wrap(address(sums), False, DEVICE, F32, 1, Sizes(2), None, SITE)

        def scale(value: float) -> Any:
            return sinter.sn_expr_named(b"scale", sinter.sn_expr_real(value), SITE)

        temporary, plan = sinter.sn_temp(), pointer()
        scaled = sinter.sn_expr_binary(lazy(x), scale(1), sinter.sn_op_by_name(b"mul"), SITE)
        total = sinter.sn_expr_reduce(SUM, temporary, Ints(Sizes(1), 1), SITE)
        statements = (Statement * 2)(
            sinter.sn_statement(temporary, scaled, SET, SITE), sinter.sn_statement(lazy(y), total, SET_ADD, SITE)
        )
        check(sinter.sn_prepare_array(c.byref(plan), statements, 2))
        check(sinter.sn_plan_run_array(plan, (Expr * 1)(scale(10)), 1, None, SITE))
        sinter.sn_plan_free(plan)
        self.assertEqual(sums.tolist(), [30, 121])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
