"""A NumPy matrix product, of 2 n^3 FLOPs: carmtui analyze -- python matrix_product.py [N]"""

import sys
import time

import numpy as np

from carmtui.roi import region

n = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
a, b = np.ones((n, n)), np.ones((n, n))
start = time.perf_counter()
with region("product"):
    c = a @ b
print(f"{2 * n**3} FLOPs in {time.perf_counter() - start:.6f} s, c[0, 0] = {c[0, 0]}")
