"""Measuring roofs: plan the kernels, build them, sample them and keep the best."""
