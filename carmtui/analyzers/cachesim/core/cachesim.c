/* The entry points. */
#include "thread.h"

#define PINNING_PERIOD 128        /* drains */
#define TIMING_PERIOD 251         /* drains; a prime, so that it follows no loop */
#define PROGRESS_PERIOD (1 << 20) /* accesses */

struct sim *sim_open(const char *ledger_path)
{
    long file = system_call(OPENAT, AT_CWD, (long)ledger_path, OPEN_READ_WRITE, 0, 0);
    long address = system_call(MMAP, 0, LEDGER_BYTES, READ_WRITE, SHARED, file);
    if (address < 0)
        give_up(0, FAULT_NO_MEMORY);
    system_call(CLOSE, file, 0, 0, 0, 0);
    system_call(MADVISE, address, LEDGER_BYTES, ADVISE_NO_DUMP, 0, 0);
    struct sim *sim = allocate((struct ledger *)address, sizeof(struct sim));
    sim->ledger = (struct ledger *)address;
    return sim;
}

struct sim_thread *sim_thread_begin(struct sim *sim, uint64_t context)
{
    struct ledger *ledger = sim->ledger;
    struct thread *thread = allocate(ledger, sizeof(struct thread));
    thread->public = (struct sim_thread){thread->buffer, thread->buffer + SIM_BATCH, context};
    thread->sim = sim;
    thread->ledger = ledger;
    take_seat(thread);
    for (unsigned level = 0; level < ledger->level_count; level++) {
        /* An access leaves at most a write-back and a fetch. */
        struct stage *stage = &thread->stages[level];
        stage->queue_bytes =
            (MOST_REQUESTS + 2 * stage->cache->most_accesses) * sizeof(struct request);
        stage->queue = stage->queue_end = allocate(ledger, stage->queue_bytes);
    }
    return &thread->public;
}

void sim_drain(struct sim_thread *public)
{
    struct thread *thread = (struct thread *)public;
    const struct sim_access *access = thread->buffer, *end = public->cursor;
    int is_timed = end >= public->full && thread->drains % TIMING_PERIOD == TIMING_PERIOD - 1;
    uint64_t start_ns = is_timed ? thread_cpu_ns() : 0;
    turn_to_context(thread);
    while (access < end) {
        const struct sim_access *limit = end - access > SIM_BATCH ? access + SIM_BATCH : end;
        access = simulate(thread, access, limit);
        if (access < limit) {
            simulate_compounds(thread, access, end);
            break;
        }
    }
    if (is_timed)
        __atomic_fetch_add(&thread->ledger->busy_ns, (thread_cpu_ns() - start_ns) * TIMING_PERIOD,
                           __ATOMIC_RELAXED);
    public->cursor = thread->buffer;
    if (end < public->full)
        pass_everything_on(thread);
    if (thread->drains++ % PINNING_PERIOD == 0)
        take_seat(thread);
    if (thread->unreported >= PROGRESS_PERIOD) {
        __atomic_fetch_add(&thread->ledger->accesses, thread->unreported, __ATOMIC_RELAXED);
        thread->unreported = 0;
    }
}

void sim_thread_end(struct sim_thread *public)
{
    struct thread *thread = (struct thread *)public;
    sim_drain(public);
    pass_everything_on(thread);
    leave_seat(thread);
    for (struct page *page = thread->pages, *next; page; page = next) {
        next = page->next;
        release(page, sizeof(struct page));
    }
    for (unsigned level = 0; level < thread->ledger->level_count; level++)
        release(thread->stages[level].queue, thread->stages[level].queue_bytes);
    release(thread, sizeof(struct thread));
}

void sim_flush(struct sim_thread *public)
{
    struct thread *thread = (struct thread *)public;
    sim_drain(public);
    pass_everything_on(thread);
    lock(&thread->sim->lock);
    /* The last level counted its write-backs as its lines became dirty. */
    for (unsigned level = 0; level + 1 < thread->ledger->level_count; level++)
        for (const struct place *place = thread->sim->places; place; place = place->next)
            if (place->caches[level]) {
                use_caches(thread, place);
                write_back_level(thread, level);
            }
    unlock(&thread->sim->lock);
    use_caches(thread, thread->place);
}
