"""The wide sweep: every operation, dtype and layout, beside NumPy, PyTorch and JAX. See __main__.py."""
