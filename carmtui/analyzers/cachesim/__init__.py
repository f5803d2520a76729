"""The cache simulator: a C core that runs inside the analysed process, and what surrounds it."""
