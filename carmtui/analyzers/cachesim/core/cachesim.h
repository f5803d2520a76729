/* The cache simulator, as an instrumenting back end calls it inside the analysed process.
 *
 * It needs no libc and no vector registers, and has no global data. Instrumented code appends
 * accesses to its thread's buffer and calls sim_drain when that is full. Counts go straight to a
 * shared file, the ledger, so nothing has to be read out of a process before it ends.
 */
#ifndef CARM_CACHESIM_H
#define CARM_CACHESIM_H

#include <stdint.h>

enum sim_kind {
    SIM_LOAD,
    SIM_STORE,    /* also a read-modify-write */
    SIM_STREAM,   /* a non-temporal store */
    SIM_COMPOUND, /* `shape` says which, and operand records follow */
};

/* A site is one memory operand of the program. The back end numbers them. */
#define SIM_MAX_SITES (1u << 22)
#define SIM_MAX_BYTES 256u
#define SIM_TAG(site, bytes, kind) ((uint32_t)(site) << 10 | (kind) << 8 | ((bytes) - 1u))

struct sim_access {
    uint64_t address;
    uint32_t tag;
    uint32_t shape; /* read for SIM_COMPOUND only */
};

/* A compound's tag gives the bytes of one element. Operands are in the records after it. */
enum sim_form {
    SIM_MASKED, /* [1].address has a bit for each active lane */
    SIM_GATHER, /* the same, and [2] to [5] hold signed indices, to scale and add to `address` */
    SIM_REPEAT, /* [1].address elements in a row; a negative number runs downwards */
    SIM_COPY,   /* the same, each loaded from [2].address onwards before it is stored */
    SIM_PACKED, /* as SIM_MASKED, but the active lanes lie side by side in memory */
};
#define SIM_SHAPE(form, kind, lanes, index_bytes, scale) \
    ((form) | (kind) << 4 | (lanes) << 8 | (index_bytes) << 16 | (scale) << 24)

/* Drain once `cursor` has reached `full`. Up to SIM_SLACK more records may lie beyond it. */
#define SIM_BATCH 1024
#define SIM_SLACK 1024

struct sim_thread {
    struct sim_access *cursor; /* where the next access goes */
    struct sim_access *full;
    uint64_t context; /* the back end's name for this thread and its open regions */
};

struct sim;

#pragma GCC visibility push(default)

/* Once in each process, and again in the child of a fork, whose threads must also begin anew.
 * A fault that stops the simulation, here or later, is written to the ledger and ends the process.
 */
struct sim *sim_open(const char *ledger_path);

/* Give a new thread its buffer, and the caches of the first free CPU. */
struct sim_thread *sim_thread_begin(struct sim *sim, uint64_t context);

/* Simulate the buffer, on behalf of the present `context`, and empty it. Also call it before
 * changing `context` and before a system call, so that a waiting thread holds nothing back.
 * It takes locks and under 4 KiB of stack; the thread must not enter it again from a signal.
 */
void sim_drain(struct sim_thread *thread);

/* Drain, and free the thread's CPU for the next thread. */
void sim_thread_end(struct sim_thread *thread);

/* Before exit_group or exec: drain, and write all dirty lines back. Tracing may go on after it. */
void sim_flush(struct sim_thread *thread);

#pragma GCC visibility pop

#endif
