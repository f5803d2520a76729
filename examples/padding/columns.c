/* The norm of each column of a matrix. The walk down a column has a stride of one row.
 *
 * With rows of exactly 4096 bytes, a whole column falls into one set of L1, so each line is gone
 * before the next column wants it. PAD adds unused doubles to each row.
 */
#include <stdio.h>

#include "carm_roi.h"

#ifndef PAD
#define PAD 0
#endif
#ifndef PASSES
#define PASSES 2000
#endif
#ifndef ROWS
#define ROWS 384
#endif
#define COLUMNS 512

double grid[ROWS][COLUMNS + PAD], squared_norms[COLUMNS];

__attribute__((noinline)) void column_norms(void) {
    for (int column = 0; column < COLUMNS; column++) {
        double sum = 0;
        for (int row = 0; row < ROWS; row++)
            sum += grid[row][column] * grid[row][column];
        squared_norms[column] += sum;
    }
}

int main(void) {
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            grid[row][column] = row % 7 + column % 5;

    carm_region_begin("norms");
    for (int pass = 0; pass < PASSES; pass++)
        column_norms();
    carm_region_end("norms");

    printf("%g\n", squared_norms[COLUMNS - 1] / PASSES);
    return 0;
}
