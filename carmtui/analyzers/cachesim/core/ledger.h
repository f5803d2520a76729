/* The file that all simulated processes share with Python. ledger.py mirrors this layout. */
#ifndef CARM_LEDGER_H
#define CARM_LEDGER_H

#include <stdint.h>

#define MAX_LEVELS 8
#define LEDGER_BYTES (1ull << 32) /* sparse; an offset into it fits 32 bits */

enum fault { FAULT_NONE, FAULT_NO_MEMORY, FAULT_LEDGER_FULL };

struct geometry {
    uint32_t instance; /* CPUs that share a cache give it the same number */
    uint32_t sets;
    uint32_t ways;
    uint32_t line_shift;
    uint32_t scattered; /* each page starts at a hashed set */
    uint32_t shared;    /* by several cores */
};

/* A CPU of the modelled machine. Threads take them in this order. */
struct seat {
    int64_t cpu; /* its id on this machine, or -1 */
    struct geometry levels[MAX_LEVELS];
};

struct ledger {
    uint64_t rows_end;      /* rows grow upwards from the seats, */
    uint64_t samples_start; /* and samples downwards from the end */
    uint64_t accesses;      /* so far, to show progress */
    uint64_t fault;
    uint64_t row_bytes;
    uint64_t level_count;
    uint64_t seat_count;
    uint64_t busy_ns; /* CPU time spent simulating, from a sample of the full batches */
    struct seat seats[];
};

struct level_counts {
    uint64_t compulsory, capacity, conflict, write_backs;
};

/* What one site did in one context. Rows are padded, so that threads share no real lines. */
struct row {
    uint64_t context;
    uint32_t site;
    uint32_t sample; /* offset of the accesses around one of its conflict misses, or 0 */
    uint64_t accesses;
    uint64_t streamed_bytes;
    struct level_counts levels[];
};

#endif
