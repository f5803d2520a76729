/* Runs generated kernels on pinned threads and times them.
 *
 *   harness BUFFER_BYTES MEASURE_CLOCK CPU...
 *
 * Each thread owns one buffer. Requests arrive on stdin and answers leave on stdout, as the
 * structs below; harness.py is the other end. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { MAX_STREAMS = 4, ILLEGAL_INSTRUCTION_STATUS = 4, HUGE_PAGE_BYTES = 2 << 20 };
enum request_kind { RUN, WRITE, READ };

struct request { uint64_t kind, offset, count; };
/* Addresses arrive as offsets into the buffer. */
struct arguments { uint64_t streams[MAX_STREAMS], steps, passes, image_in, image_out; };
struct job { uint64_t kernel; struct arguments arguments; };
struct timing { double seconds, clock_ghz; uint64_t returned; };
struct disturbance { double seconds, lost_seconds; };

struct worker {
    int cpu;
    char *buffer;
    double start, end;
    struct disturbance disturbance;
} __attribute__((aligned(256))); /* no cache line is shared, even on A64FX */

extern uint64_t (*const kernels[])(const struct arguments *);

static struct worker *workers;
static int worker_count, measure_clock;
static size_t buffer_bytes, job_count;
static struct job *jobs;
static struct timing *timings;
static pthread_barrier_t between_batches;

static void fail(const char *what)
{
    fprintf(stderr, "%s: %s\n", what, strerror(errno));
    _exit(1);
}

static void *allocate(size_t bytes)
{
    void *memory;
    if ((errno = posix_memalign(&memory, __alignof__(struct worker), bytes + 1)))
        fail("cannot allocate memory");
    return memory;
}

static double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static double now(void) { return seconds_on(CLOCK_MONOTONIC); }

/* A sleeping barrier would wake the threads tens of microseconds apart. */
static void spin_barrier(void)
{
    static int arrived, generation __attribute__((aligned(256)));
    int mine = __atomic_load_n(&generation, __ATOMIC_ACQUIRE);
    if (__atomic_add_fetch(&arrived, 1, __ATOMIC_ACQ_REL) == worker_count) {
        __atomic_store_n(&arrived, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&generation, mine + 1, __ATOMIC_RELEASE);
    }
    while (__atomic_load_n(&generation, __ATOMIC_ACQUIRE) == mine) {
#ifdef __x86_64__
        __builtin_ia32_pause(); /* leaves the core to an SMT sibling that is still being timed */
#endif
    }
}

#define TIMES_4(code) code code code code
enum { ADDS_A_TURN = 64 };

/* Each add waits for the one before, so it takes one cycle on any core: no cycle register is
 * needed. The addend is in a register because some cores fold constants away. */
static __attribute__((noinline)) double time_adds(int turns)
{
    uint64_t sum = 0, addend = 3;
    double start = now();
    while (turns--) {
        TIMES_4(TIMES_4(TIMES_4(sum += addend; __asm__ volatile("" : "+r"(sum), "+r"(addend));)))
    }
    return now() - start;
}

/* The difference between two chains cancels the cost of reading the time. */
static double clock_ghz(void)
{
    enum { SHORT = 16, LONG = 528, TRIES = 3 };
    double shorter = 1, longer = 1;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        double first = time_adds(SHORT), second = time_adds(LONG);
        shorter = first < shorter ? first : shorter;
        longer = second < longer ? second : longer;
    }
    return longer > shorter ? (LONG - SHORT) * ADDS_A_TURN / (longer - shorter) * 1e-9 : 0;
}

static double first_start_to_last_end(void)
{
    double start = workers->start, end = workers->end;
    for (struct worker *other = workers; other < workers + worker_count; other++) {
        start = other->start < start ? other->start : start;
        end = other->end > end ? other->end : end;
    }
    return end - start;
}

static void run_job(struct worker *self, const struct job *job, struct timing *timing)
{
    struct arguments arguments = job->arguments;
    for (int stream = 0; stream < MAX_STREAMS; stream++)
        arguments.streams[stream] += (uintptr_t)self->buffer;
    arguments.image_in += (uintptr_t)self->buffer;
    arguments.image_out += (uintptr_t)self->buffer;

    spin_barrier();
    self->start = now();
    uint64_t returned = kernels[job->kernel](&arguments);
    self->end = now();
    double ghz = measure_clock && self == workers ? clock_ghz() : 0;
    spin_barrier();
    if (self == workers)
        *timing = (struct timing){first_start_to_last_end(), ghz, returned};
}

/* Time in which a thread wanted its CPU and did not have it went to a neighbour. */
static void run_batch(struct worker *self)
{
    pthread_barrier_wait(&between_batches);
    double start = now(), used = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (size_t job = 0; job < job_count; job++)
        run_job(self, &jobs[job], &timings[job]);
    used = seconds_on(CLOCK_THREAD_CPUTIME_ID) - used;
    double seconds = now() - start;
    self->disturbance = (struct disturbance){seconds, seconds - used};
    pthread_barrier_wait(&between_batches);
}

/* The thread touches its own buffer first, which places it on the thread's NUMA node. */
static void settle(struct worker *self)
{
    cpu_set_t *cpus = CPU_ALLOC(self->cpu + 1);
    size_t set_bytes = CPU_ALLOC_SIZE(self->cpu + 1);
    CPU_ZERO_S(set_bytes, cpus);
    CPU_SET_S(self->cpu, set_bytes, cpus);
    if (sched_setaffinity(0, set_bytes, cpus))
        fail("cannot pin a thread to its CPU");
    CPU_FREE(cpus);

    size_t mapped_bytes = buffer_bytes + 2 * HUGE_PAGE_BYTES;
    char *map = mmap(0, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED)
        fail("cannot allocate the working set");
    madvise(map, mapped_bytes, MADV_HUGEPAGE); /* where it is refused, small pages serve */
    self->buffer = map + (-(uintptr_t)map & (HUGE_PAGE_BYTES - 1));
    /* A normal number in every precision, and not the zeros that some cores avoid writing. */
    memset(self->buffer, 0x3f, buffer_bytes);
    pthread_barrier_wait(&between_batches);
}

static void *work(void *self)
{
    settle(self);
    for (;;)
        run_batch(self);
    return NULL;
}

/* The end of the input is the end of the work. */
static void receive(void *data, size_t bytes)
{
    if (fread(data, 1, bytes, stdin) != bytes)
        _exit(0);
}

static void run_and_answer(size_t count)
{
    job_count = count;
    jobs = allocate(count * sizeof *jobs);
    timings = allocate(count * sizeof *timings);
    receive(jobs, count * sizeof *jobs);
    run_batch(workers);
    fwrite(timings, sizeof *timings, count, stdout);
    for (int index = 0; index < worker_count; index++)
        fwrite(&workers[index].disturbance, sizeof workers->disturbance, 1, stdout);
    free(jobs);
    free(timings);
}

static void serve(struct request request)
{
    char *place = workers->buffer + request.offset;
    if (request.kind == RUN) {
        run_and_answer(request.count);
    } else if (request.kind == READ) {
        fwrite(place, 1, request.count, stdout);
    } else {
        receive(place, request.count);
        for (int index = 1; index < worker_count; index++)
            memcpy(workers[index].buffer + request.offset, place, request.count);
    }
    fflush(stdout);
}

static void on_illegal_instruction(int number)
{
    (void)number;
    _exit(ILLEGAL_INSTRUCTION_STATUS);
}

int main(int argc, char **argv)
{
    /* The parent decides what an interruption keeps; the harness only ends with it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGILL, on_illegal_instruction);

    buffer_bytes = strtoull(argv[1], NULL, 10);
    measure_clock = atoi(argv[2]);
    worker_count = argc - 3;
    workers = allocate(worker_count * sizeof *workers);
    pthread_barrier_init(&between_batches, NULL, worker_count);
    for (int index = 0; index < worker_count; index++) {
        pthread_t thread;
        workers[index].cpu = atoi(argv[3 + index]);
        if (index && (errno = pthread_create(&thread, NULL, work, &workers[index])))
            fail("cannot start a thread");
    }
    settle(workers);
    /* Whatever an emulator has printed so far ends here. */
    puts("\ncarmtui harness ready");
    fflush(stdout);
    for (;;) {
        struct request request;
        receive(&request, sizeof request);
        serve(request);
    }
}
