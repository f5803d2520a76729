/* Times one version of C += A * B on n x n matrices, and checks its result. */
#include <stdio.h>
#include <stdlib.h>

#include "carm_roi.h"
#include "dgemm.h"

static double *matrix(int n, int period) {
    double *m = aligned_alloc(64, sizeof(double) * n * n);
    if (!m) {
        fprintf(stderr, "not enough memory for n = %d\n", n);
        exit(1);
    }
    for (long i = 0; i < (long)n * n; i++) m[i] = i % period;
    return m;
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1536;
    if (n < BLOCK || n % BLOCK) {
        fprintf(stderr, "n must be a multiple of %d\n", BLOCK);
        return 2;
    }
    double *a = matrix(n, 7), *b = matrix(n, 11), *c = matrix(n, 1);

    carm_region_begin("dgemm");
    dgemm(n, a, b, c);
    carm_region_end("dgemm");

    /* The entries are small whole numbers, so every order of summing gives the same result. */
    for (long i = 0; i < n; i++) {
        long j = i * 37 % n;
        double expected = 0;
        for (long k = 0; k < n; k++) expected += a[i * n + k] * b[k * n + j];
        if (c[i * n + j] != expected) {
            fprintf(stderr, "C[%ld][%ld] is %g, not %g\n", i, j, c[i * n + j], expected);
            return 1;
        }
    }
    return 0;
}
