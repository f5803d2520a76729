"""The Cache-Aware Roofline Model in a terminal."""

__version__ = "0.1.0"
