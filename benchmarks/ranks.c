/* Rank r runs r + 1 triads in each step and then waits for the others. Rank 0 appends the time
 * of all steps to the file that is named. */
#include <mpi.h>
#include <stdio.h>

#include "carm_roi.h"

enum { N = 1 << 20, STEPS = 600 };
double a[N], b[N], c[N];

__attribute__((noinline)) void triad(double factor) {
    for (int i = 0; i < N; i++) a[i] = b[i] + factor * c[i];
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < N; i++) a[i] = b[i] = c[i] = 1;
    MPI_Barrier(MPI_COMM_WORLD);

    double start = MPI_Wtime();
    carm_region_begin("solve");
    for (int step = 0; step < STEPS; step++) {
        for (int pass = 0; pass <= rank; pass++) triad(3.0);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    carm_region_end("solve");
    double time_s = MPI_Wtime() - start;

    FILE *log = rank ? NULL : fopen(argv[1], "a");
    if (log) fprintf(log, "%f\n", time_s), fclose(log);
    return MPI_Finalize();
}
