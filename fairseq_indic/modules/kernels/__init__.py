"""Fused CPU kernels, compiled by numba. Each replaces several torch operators by one pass over memory."""
