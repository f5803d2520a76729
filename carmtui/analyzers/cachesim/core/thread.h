/* A simulated thread and its process. */
#ifndef CARM_THREAD_H
#define CARM_THREAD_H

#include "cache.h"
#include "cachesim.h"

/* Requests wait until they are worth taking a lock for, and longer while another thread has it. */
#define ENOUGH_REQUESTS 512
#define MOST_REQUESTS 8192
#define REQUEST_BATCH 2048

/* A level as one thread sees it, with the requests that the thread has yet to pass on from it. */
struct stage {
    struct cache *cache;
    struct request *queue, *queue_end;
    size_t queue_bytes;
};

/* The rows of one context. */
struct page {
    uint64_t context;
    struct page *next;
    struct row *rows[SIM_MAX_SITES];
};

/* A seat in this process. There are more places than seats when threads outnumber CPUs. */
struct place {
    struct place *next;
    const struct seat *seat;
    uint64_t round;
    int taken;
    struct cache *caches[MAX_LEVELS]; /* made when the first thread comes */
};

struct sim {
    struct ledger *ledger;
    int lock;
    struct place *places;
};

struct thread {
    struct sim_thread public;
    struct sim *sim;
    struct ledger *ledger;
    struct page *pages; /* the present one first */
    struct place *place;
    uint64_t drains, unreported;
    uint32_t row_to_sample;
    struct stage stages[MAX_LEVELS];
    struct sim_access buffer[SIM_BATCH + SIM_SLACK];
    struct sim_access expanded[SIM_BATCH];
};

INLINE enum sim_kind tag_kind(uint32_t tag) { return tag >> 8 & 3; }
INLINE uint32_t tag_last_byte(uint32_t tag) { return (uint8_t)tag; }
INLINE uint32_t tag_site(uint32_t tag) { return tag >> 10; }

#pragma GCC visibility push(hidden)

/* compound.c */
void simulate_compounds(struct thread *thread, const struct sim_access *access,
                        const struct sim_access *end);

/* first_level.c. It stops at a compound, and returns where it stopped. */
const struct sim_access *run_first_level(struct thread *thread, const struct sim_access *access,
                                         const struct sim_access *end);

/* outer_levels.c */
void run_outer_level(struct thread *thread, unsigned level, const struct request *request,
                     const struct request *end);

/* batches.c. `simulate` takes up to SIM_BATCH accesses, and returns as `run_first_level` does. */
const struct sim_access *simulate(struct thread *thread, const struct sim_access *access,
                                  const struct sim_access *end);
void pass_everything_on(struct thread *thread);
void write_back_level(struct thread *thread, unsigned level);

/* rows.c */
void turn_to_context(struct thread *thread);
struct row *add_row(struct thread *thread, uint32_t site);
void keep_sample(struct thread *thread, const struct sim_access *batch, uint64_t count);

/* seats.c */
void take_seat(struct thread *thread);
void use_caches(struct thread *thread, const struct place *place);
void leave_seat(struct thread *thread);

#pragma GCC visibility pop

#endif
