"""Benchmark kernels: a spec becomes assembly, together with the counts of its work."""
