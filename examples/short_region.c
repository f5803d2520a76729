/* A region of about a microsecond, entered a million times. It prints its own time.
 *
 *     cc -O2 $(carmtui roi --cflags) short_region.c -o short_region
 *
 * With -DBARE it has no markers, which shows what they cost.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef BARE
#define carm_region_begin(name)
#define carm_region_end(name)
#else
#include "carm_roi.h"
#endif

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static double sum;

__attribute__((noinline)) void step(long additions) {
    for (long i = 0; i < additions; i++)
        sum += 0.5;
}

int main(int argc, char **argv) {
    long additions = argc > 1 ? atol(argv[1]) : 1500;
    long entries = argc > 2 ? atol(argv[2]) : 1000000;
    double start = now();
    for (long entry = 0; entry < entries; entry++) {
        carm_region_begin("step");
        step(additions);
        carm_region_end("step");
    }
    printf("%.6f s for %ld additions\n", now() - start, (long)(2 * sum));
    return 0;
}
