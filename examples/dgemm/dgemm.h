/* C += A * B, for square matrices stored row by row. */
void dgemm(int n, const double *restrict a, const double *restrict b, double *restrict c);

/* A 192 x 192 block of B takes 288 KiB, which fits most L2 caches. n is a multiple of it. */
enum { BLOCK = 192 };
