/* The program in the screenshot: four functions that each meet another roof. */
#include <stdio.h>
#include <stdlib.h>

enum { LARGE = 1 << 24, SIDE = 512, SMALL = 1024 };

static double grid[SIDE][SIDE], next[SIDE][SIDE];

void triad(double *restrict a, const double *restrict b, const double *restrict c) {
    for (int i = 0; i < LARGE; i++)
        a[i] = b[i] + 3 * c[i];
}

void stencil(void) {
    for (int i = 1; i < SIDE - 1; i++)
        for (int j = 1; j < SIDE - 1; j++)
            next[i][j] = 0.25 * (grid[i - 1][j] + grid[i + 1][j] +
                                 grid[i][j - 1] + grid[i][j + 1]);
}

void polynomial(double *x) {
    for (int i = 0; i < SMALL; i++) {
        double y = x[i];
        for (int k = 0; k < 14; k++)
            y = y * x[i] + 0.1;
        x[i] = y;
    }
}

double column_sum(void) {
    double sum = 0;
    for (int j = 0; j < SIDE; j++)
        for (int i = 0; i < SIDE; i++)
            sum += next[i][j];
    return sum;
}

int main(void) {
    double *a = calloc(LARGE, sizeof *a), *b = malloc(LARGE * sizeof *b);
    double *c = malloc(LARGE * sizeof *c), sum = 0;
    for (int i = 0; i < LARGE; i++)
        b[i] = c[i] = grid[i / SIDE % SIDE][i % SIDE] = i % 7;
    for (int r = 0; r < 800000; r++)
        polynomial(a);
    for (int r = 0; r < 40; r++)
        triad(a, b, c);
    for (int r = 0; r < 6000; r++) {
        stencil();
        if (r % 20 == 0)
            sum += column_sum();
    }
    printf("%g\n", sum + a[1]);
    return 0;
}
