/* Workloads for simulator.py: NAME SIZE PASSES. With -fopenmp, threads share the same work. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) static double

static double *filled(long count) {
    double *array = aligned_alloc(4096, (count * sizeof *array + 4095) & -4096);
#pragma omp parallel for
    for (long i = 0; i < count; i++)
        array[i] = i & 7;
    return array;
}

KERNEL stencil(long n, const double *restrict in, double *restrict out) {
#pragma omp parallel for
    for (long i = 1; i < n - 1; i++)
        for (long j = i * n + 1; j < i * n + n - 1; j++)
            out[j] = 0.2 * (in[j] + in[j - 1] + in[j + 1] + in[j - n] + in[j + n]);
    return out[n + 1];
}

/* The textbook order, which walks down the columns of b. */
KERNEL product(long n, const double *a, const double *b, double *c) {
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) {
            double sum = 0;
            for (long k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
    return c[0];
}

/* The order that compiles to vector FMA. */
KERNEL row_product(long n, const double *a, const double *restrict b, double *restrict c) {
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        for (long k = 0; k < n; k++)
            for (long j = 0; j < n; j++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
    return c[0];
}

KERNEL gather(long n, const double *table, uint64_t seed) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (long i = 0; i < n; i++) {
        uint64_t mixed = (seed + i) * 0x9e3779b97f4a7c15;
        mixed = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9;
        sum += table[(mixed >> 32) * n >> 32];
    }
    return sum;
}

KERNEL columns(long n, const double *matrix) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (long j = 0; j < n; j++)
        for (long i = 0; i < n; i++)
            sum += matrix[i * n + j];
    return sum;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    const char *name = argv[1];
    long n = atol(argv[2]), passes = atol(argv[3]);
    int has_one_array = !strcmp(name, "gather") || !strcmp(name, "columns");
    double *a = filled(n * n), sum = 0;
    double *b = has_one_array ? a : filled(n * n), *c = has_one_array ? a : filled(n * n);
    for (long pass = 0; pass < passes; pass++) {
        a[0] = pass;
        if (!strcmp(name, "stencil"))
            sum += stencil(n, a, b);
        else if (!strcmp(name, "product"))
            sum += product(n, a, b, c);
        else if (!strcmp(name, "row_product"))
            sum += row_product(n, a, b, c);
        else if (!strcmp(name, "gather"))
            sum += gather(n * n, a, pass * n * n);
        else
            sum += columns(n, a);
    }
    printf("%g\n", sum);
    return 0;
}
