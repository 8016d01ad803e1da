"""The wide sweep: every operation, dtype and layout, beside NumPy, PyTorch and JAX.

table.py lists the cases. session.py gives them to worker processes, where trials.py checks and times each contender:
Sinter (native.py, on C from macros.py) and the peers (peers.py, on Python from spelling.py and vocabulary.py).
files.py times the files and the tool. docs/benchmark.md describes the method.
"""
