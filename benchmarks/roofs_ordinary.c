/* Ordinary loops, timed in the way that favours them most: the best of many short samples.
 *
 *   roofs_ordinary daxpy|triad BYTES    prints GB/s
 *   roofs_ordinary dgemm BYTES          prints GFLOP/s */
#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static __attribute__((noinline)) void triad(long n, double *restrict a, const double *b,
                                            const double *c)
{
    for (long i = 0; i < n; i++)
        a[i] = b[i] + 1e-3 * c[i];
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int is_daxpy = !strcmp(argv[1], "daxpy"), is_dgemm = !strcmp(argv[1], "dgemm");
    long bytes = atol(argv[2]), n = bytes / 8 / (is_daxpy ? 2 : 3) / 64 * 64;
    int side = fmin(sqrt(n), 2000);
    double *a = aligned_alloc(2 << 20, bytes), *b = a + n, *c = b + n;
    madvise(a, bytes, MADV_HUGEPAGE);
    for (long i = 0; i < bytes / 8; i++)
        a[i] = 1;

    double work = is_dgemm ? 2.0 * side * side * side : 24.0 * n, best = 0;
    long repeats = 1 + 2e8 / work;
    for (double end = now() + 0.4, start; (start = now()) < end;) {
        for (long repeat = 0; repeat < repeats; repeat++) {
            if (is_dgemm)
                cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, side, side, side, 1, b, side,
                            c, side, 0, a, side);
            else if (is_daxpy)
                cblas_daxpy(n, 1e-3, b, 1, a, 1);
            else
                triad(n, a, b, c);
        }
        best = fmax(best, work * repeats / (now() - start));
    }
    printf("%f\n", best / 1e9);
}
