/* Kernels whose FLOPs and bytes follow from a formula, in any precision and vector width.
 *
 *     cc -O2 -fno-tree-vectorize -mavx2 -mfma -DREAL=float -DVECTOR_BYTES=32 \
 *        $(carmtui roi --cflags) known_answers.c -o known_answers
 *
 * Each line of its output has a region's name, its FLOPs and its bytes.
 */
#include <stdio.h>
#include <stdlib.h>

#include "carm_roi.h"

#ifndef REAL
#define REAL double
#endif
#ifdef VECTOR_BYTES
typedef REAL vector __attribute__((vector_size(VECTOR_BYTES)));
#else
typedef REAL vector;
#endif

#define ELEMENTS 16384
#define VECTORS (ELEMENTS * sizeof(REAL) / sizeof(vector))
#define KERNEL __attribute__((noinline)) void

vector a[VECTORS], b[VECTORS], c[VECTORS], total;

KERNEL triad(REAL scale) {
    for (size_t i = 0; i < VECTORS; i++)
        a[i] = b[i] + scale * c[i];
}

KERNEL dot(REAL start) {
    vector sum = {0};
    sum = start ? total : sum;
    for (size_t i = 0; i < VECTORS; i++)
        sum += b[i] * c[i];
    total = sum;
}

KERNEL cubic(REAL k) {
    for (size_t i = 0; i < VECTORS; i++) {
        vector x = *(volatile vector *)&b[i]; /* or the compiler may load it for each use */
        a[i] = ((x * k + k) * x + k) * x + k;
    }
}

KERNEL divide(REAL numerator) {
    for (size_t i = 0; i < VECTORS; i++)
        a[i] = numerator / c[i];
}

static void run(const char *name, void (*kernel)(REAL), long passes, long flops, long accesses) {
    volatile REAL unknown = 3; /* so that the compiler cannot simplify the arithmetic */
    carm_region_begin(name);
    for (long pass = 0; pass < passes; pass++)
        kernel(unknown);
    carm_region_end(name);
    long elements = passes * ELEMENTS;
    printf("%s %ld %ld\n", name, flops * elements, accesses * elements * (long)sizeof(REAL));
}

int main(int argc, char **argv) {
    long passes = argc > 1 ? atol(argv[1]) : 10000;
    for (size_t i = 0; i < VECTORS; i++) {
        b[i] += 1;
        c[i] += 2;
    }
    run("triad", triad, passes, 2, 3);
    run("dot", dot, passes, 2, 2);
    run("cubic", cubic, passes, 6, 2);
    run("divide", divide, passes, 1, 2);
    return 0;
}
