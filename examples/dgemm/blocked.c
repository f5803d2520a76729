/* One block of B is copied together, and stays in L2 while every row of A passes over it. */
#include <string.h>

#include "dgemm.h"

void dgemm(int n, const double *restrict a, const double *restrict b, double *restrict c) {
    static _Alignas(64) double block[BLOCK][BLOCK];
    for (long k0 = 0; k0 < n; k0 += BLOCK)
        for (long j0 = 0; j0 < n; j0 += BLOCK) {
            for (long k = 0; k < BLOCK; k++) memcpy(block[k], &b[(k0 + k) * n + j0], sizeof block[k]);
            for (long i = 0; i < n; i++)
                for (long k = 0; k < BLOCK; k++)
                    for (long j = 0; j < BLOCK; j++)
                        c[i * n + j0 + j] += a[i * n + k0 + k] * block[k][j];
        }
}
