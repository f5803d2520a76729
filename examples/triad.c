/* The STREAM triad: 2 FLOPs and 24 bytes an element, so 1/12 FLOP/byte.
 *
 *     cc -O3 -march=native -g $(carmtui roi --cflags) triad.c -o triad
 *     carmtui analyze -- ./triad [ELEMENTS] [PASSES]
 *
 * With -fopenmp it uses all threads.
 */
#include <stdio.h>
#include <stdlib.h>

#include "carm_roi.h"

__attribute__((noinline)) void triad(long n, double *restrict a, const double *restrict b,
                                     const double *restrict c, double scale) {
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        a[i] = b[i] + scale * c[i];
}

int main(int argc, char **argv) {
    long n = argc > 1 ? atol(argv[1]) : 16384;
    long passes = argc > 2 ? atol(argv[2]) : 100000;
    size_t bytes = (n * sizeof(double) + 63) / 64 * 64;
    double *a = aligned_alloc(64, bytes), *b = aligned_alloc(64, bytes);
    double *c = aligned_alloc(64, bytes);
    if (n < 1 || !a || !b || !c) {
        fprintf(stderr, "Cannot allocate three arrays of %ld elements.\n", n);
        return 1;
    }
    for (long i = 0; i < n; i++) {
        a[i] = 0;
        b[i] = 1;
        c[i] = 2;
    }

    carm_region_begin("triad");
    for (long pass = 0; pass < passes; pass++)
        triad(n, a, b, c, 3);
    carm_region_end("triad");

    printf("%ld FLOPs, %ld bytes, a[0] = %g\n", 2 * n * passes, 24 * n * passes, a[0]);
    return 0;
}
