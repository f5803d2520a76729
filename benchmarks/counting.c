/* Workloads for benchmarks/counting.py. Each run adds its own time to a log.
 *
 *     work LOG WORKLOAD [marked]
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "carm_roi.h"

#define APART __attribute__((noipa))
enum { SMALL = 1024, LARGE = 1 << 22, SIDE = 256 };

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *, const double *, double *,
            const int *);

static double a[LARGE] __attribute__((aligned(64))), b[LARGE], c[LARGE];
static volatile double sink;

APART static void triad(long n, double *restrict x, const double *y, const double *z) {
    for (long i = 0; i < n; i++) x[i] = y[i] + 3 * z[i];
}

static void triad_l1(void) {
    for (int pass = 0; pass < 2000000; pass++) triad(SMALL, a, a + SMALL, a + 2 * SMALL);
}

static void triad_dram(void) {
    for (int pass = 0; pass < 50; pass++) triad(LARGE, a, b, c);
}

static void stencil(void) {
    for (int pass = 0; pass < 8000; pass++) {
        const double *restrict old = pass % 2 ? a : b;
        double *restrict new = pass % 2 ? b : a;
        for (int i = SIDE; i < SIDE * (SIDE - 1); i += SIDE)
            for (int j = i + 1; j < i + SIDE - 1; j++)
                new[j] = 0.25 * (old[j - 1] + old[j + 1] + old[j - SIDE] + old[j + SIDE]);
    }
}

static void sparse(void) {
    static int starts[8193], columns[8192 * 16];
    for (int row = 0; row < 8192; row++) starts[row + 1] = starts[row] + 4 + rand() % 12;
    for (int k = 0; k < starts[8192]; k++) columns[k] = rand() % 8192;
    for (int pass = 0; pass < 3000; pass++)
        for (int row = 0; row < 8192; row++) {
            double sum = 0;
            for (int k = starts[row]; k < starts[row + 1]; k++) sum += a[k] * b[columns[k]];
            c[row] += sum;
        }
}

static void blas(void) {
    int n = 1500;
    double one = 1;
    for (int pass = 0; pass < 3; pass++) dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &one, c, &n);
}

static void libm(void) {
    for (int i = 1; i < 8000000; i++) sink = sin(i * 1e-6) + exp(i * 1e-7) + log(i);
}

static int compare(const void *x, const void *y) {
    return (*(double *)x > *(double *)y) - (*(double *)x < *(double *)y);
}

static void sort(void) {
    for (int i = 0; i < 1500000; i++) a[i] = rand();
    qsort(a, 1500000, sizeof *a, compare);
}

APART static double fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
static void recursion(void) { sink = fibonacci(38); }

static const struct { const char *name; void (*run)(void); } WORKLOADS[] = {
    {"triad_l1", triad_l1}, {"triad_dram", triad_dram}, {"stencil", stencil}, {"sparse", sparse},
    {"blas", blas},         {"libm", libm},             {"sort", sort},       {"recursion", recursion},
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int count, char **words) {
    for (long i = 0; i < LARGE; i++) a[i] = b[i] = c[i] = 1;
    if (count > 3) carm_region_begin("work");
    double start = now();
    for (size_t i = 0; i < sizeof WORKLOADS / sizeof *WORKLOADS; i++)
        if (!strcmp(words[2], WORKLOADS[i].name)) WORKLOADS[i].run();
    double seconds = now() - start;
    if (count > 3) carm_region_end("work");
    fprintf(fopen(words[1], "a"), "%f\n", seconds);
}
