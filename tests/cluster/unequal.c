/* Rank r runs (r + 1) * PASSES triads over N elements: 2 FLOPs and 24 bytes for each.
 *
 *   unequal [sleep MILLISECONDS | exit | crash | abort | read]
 *
 * `sleep` keeps the others waiting for rank 0, and `read` scales rank 0's work by its input.
 * The other modes make rank 1 fail.
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "carm_roi.h"

enum { N = 100000, PASSES = 20 };
double a[N], b[N], c[N];

__attribute__((noinline)) void triad(double factor) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) a[i] = b[i] + factor * c[i];
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int share = rank + 1;
    if (rank == 0 && !strcmp(mode, "read") && scanf("%d", &share) != 1) return 9;
    if (rank == 1 && !strcmp(mode, "exit")) return 7;
    if (rank == 1 && !strcmp(mode, "crash")) raise(SIGSEGV);
    if (rank == 1 && !strcmp(mode, "abort")) MPI_Abort(MPI_COMM_WORLD, 5);

    carm_region_begin("step");
    carm_region_begin("work");
    for (int pass = 0; pass < share * PASSES; pass++) triad(3.0);
    carm_region_end("work");
    if (rank == 0 && !strcmp(mode, "sleep")) usleep(1000 * atoi(argv[2]));
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    carm_region_end("step");

    printf("rank %d of %d\n", rank, size);
    MPI_Finalize();
    return sum != size * (size - 1) / 2;
}
