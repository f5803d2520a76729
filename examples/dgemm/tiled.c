/* A tile of C stays in registers, so that each value loaded feeds several multiply-adds. */
#include <string.h>

#include "dgemm.h"

/* The tile takes three quarters of the vector registers. */
#if defined(__AVX512F__)
enum { LANES = 8, ROWS = 6, VECTORS = 4 };
#elif defined(__AVX__)
enum { LANES = 4, ROWS = 6, VECTORS = 2 };
#elif defined(__aarch64__)
enum { LANES = 2, ROWS = 6, VECTORS = 4 };
#else
enum { LANES = 2, ROWS = 6, VECTORS = 2 };
#endif
enum { COLUMNS = LANES * VECTORS, STRIPS = BLOCK / COLUMNS };
typedef double vector __attribute__((vector_size(8 * LANES), may_alias));

static void multiply_tile(long n, const double *a, vector strip[BLOCK][VECTORS], double *c) {
    vector tile[ROWS][VECTORS] = {0};
    for (int k = 0; k < BLOCK; k++)
#pragma GCC unroll 8
        for (int i = 0; i < ROWS; i++)
#pragma GCC unroll 8
            for (int j = 0; j < VECTORS; j++) tile[i][j] += a[i * n + k] * strip[k][j];
#pragma GCC unroll 8
    for (int i = 0; i < ROWS; i++)
#pragma GCC unroll 8
        for (int j = 0; j < VECTORS; j++) ((vector *)&c[i * n])[j] += tile[i][j];
}

void dgemm(int n, const double *restrict a, const double *restrict b, double *restrict c) {
    /* Columns of C are independent, so threads can share them out. */
#pragma omp parallel for
    for (long j0 = 0; j0 < n; j0 += BLOCK)
        for (long k0 = 0; k0 < n; k0 += BLOCK) {
            vector block[STRIPS][BLOCK][VECTORS];
            for (long k = 0; k < BLOCK; k++)
                for (long s = 0; s < STRIPS; s++)
                    memcpy(block[s][k], &b[(k0 + k) * n + j0 + s * COLUMNS], sizeof block[s][k]);
            for (long i = 0; i < n; i += ROWS)
                for (long s = 0; s < STRIPS; s++)
                    multiply_tile(n, &a[i * n + k0], block[s], &c[i * n + j0 + s * COLUMNS]);
        }
}
