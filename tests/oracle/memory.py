"""Host memory for a program's buffers: aligned, or against a closed page, which turns a stray read into a crash."""

import ctypes as c
import mmap

import numpy as np

from .dtypes import Array

ALIGNMENT = 64
PROT_NONE = 0


def aligned_copy(values: Array) -> Array:
    block = np.empty(values.nbytes + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    copy = block[start : start + values.nbytes].view(values.dtype)
    copy[...] = values
    return copy


def fenced_copy(values: Array, side: int) -> Array:
    """The closed page follows the last element, or with a side of -1 comes before the first."""
    page = mmap.PAGESIZE
    room = -(-values.nbytes // page) * page
    block = np.frombuffer(mmap.mmap(-1, room + page), np.uint8)
    start, fence = (room - values.nbytes, room) if side > 0 else (page, 0)
    if c.CDLL(None).mprotect(c.c_void_p(block.ctypes.data + fence), c.c_size_t(page), PROT_NONE):
        raise OSError("cannot close a page")
    copy = block[start : start + values.nbytes].view(values.dtype)
    copy[...] = values
    return copy
