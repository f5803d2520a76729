#include "cases.h"

#include "carm_roi.h"

#define REGION(name, work) (carm_region_begin(name), (work), carm_region_end(name))
#define SSC_MARK(id) __asm__ volatile("movl %0, %%ebx; .byte 0x64, 0x67, 0x90" : : "i"(id) : "ebx")

static pthread_barrier_t barrier;
static pthread_t threads[2];
static volatile int turn, finished;

static void meet(void) { pthread_barrier_wait(&barrier); }

static void start(int count, void *(*run)(void *)) {
    pthread_barrier_init(&barrier, 0, count + 1);
    for (int i = 0; i < count; i++) pthread_create(threads + i, 0, run, 0);
}

static void join(int count) {
    for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
}

static void recurse(int depth) {
    if (depth) REGION("recursive", (ADD(1), recurse(depth - 1)));
}

CASE(nested) {
    carm_region_end("never opened");
    ADD(1);
    REGION("outer", (ADD(10), REGION("inner", ADD(100)), recurse(5000)));
    REGION("inner", ADD(1000));
}

CASE(repeated) {
    for (long i = atol(arguments[2]); i; i--) REGION("short", ADD(1));
}

CASE(bare_marks) {
    ADD(1), ({ SSC_MARK(0xFACE); }), ADD(10), ({ SSC_MARK(0xDEAD); }), ADD(100);
    ({ SSC_MARK(0x1234); }), ADD(1000);
}

CASE(openmp_pool) {
#pragma omp parallel num_threads(3)
    ADD(1);
    for (int i = 0; i < 20; i++) {
        carm_region_begin("outer");
#pragma omp parallel num_threads(3)
        ADD(10), REGION("inner", ADD(100));
        carm_region_end("outer");
#pragma omp parallel num_threads(3)
        ADD(1000);
    }
}

CASE(openmp_sections) {
    pthread_barrier_init(&barrier, 0, 2);
#pragma omp parallel num_threads(2)
    if (gettid() == getpid())
        REGION("left", (meet(), ADD(10), meet()));
    else
        meet(), ADD(100), REGION("right", ADD(1000)), meet();
}

static void *spin_for_work(void *unused) {
    for (int i = 1; i <= 20; i++) {
        while (turn != i) {}
        ADD(100);
        finished = i;
    }
    return 0;
}

CASE(spinning_pool) { /* the worker makes no call between jobs */
    start(1, spin_for_work);
    for (int i = 1; i <= 20; i++) {
        if (i % 2) carm_region_begin("odd");
        for (turn = i; finished != i;) sched_yield();
        if (i % 2) carm_region_end("odd");
    }
    join(1);
}

static void *work_inside(void *unused) { return meet(), REGION("inner", ADD(1000000)), meet(), NULL; }

CASE(pool_with_inner_regions) {
    start(2, work_inside);
    REGION("outer", (meet(), meet()));
    join(2);
}

CASE(threads_born_inside) { REGION("outer", (start(2, work_inside), meet(), ADD(500000), meet(), join(2))); }

CASE(beside_the_main_thread) {
    start(1, work_inside);
    REGION("main", (meet(), ADD(500000), meet()));
    join(1);
}

static void *share(void *unused) { return meet(), ADD(1), REGION("shared", ADD(100)), meet(), NULL; }

CASE(opened_by_all) {
    start(2, share);
    REGION("shared", (meet(), ADD(100), meet()));
    join(2);
}

static void *lead_a_team(void *unused) {
    const char *name = __sync_fetch_and_add(&turn, 1) ? "one" : "other";
    carm_region_begin(name);
    meet();
#pragma omp parallel num_threads(2)
    ADD(100);
    meet();
    carm_region_end(name);
    return 0;
}

CASE(two_teams) {
    start(2, lead_a_team);
    meet(), ADD(1), meet();
    join(2);
}

CASE(thousand) { ADD(1000); }

CASE(children) {
    int ends[2];
    pipe(ends);
    carm_region_begin("starting");
    if (!fork()) execl(arguments[0], arguments[0], "thousand", NULL);
    wait(0);
    if (!fork()) read(ends[0], ends, 1), ADD(10), exit(0); /* it outlives the region */
    carm_region_end("starting");
    write(ends[1], "", 1);
    wait(0);
}
