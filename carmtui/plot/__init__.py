"""Plots: one description of a figure, drawn in the terminal or for a paper."""
