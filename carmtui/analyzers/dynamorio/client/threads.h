/* Threads, their open regions, and the tally that each one counts into.
 *
 * A thread has a tally for each context: the regions open on it and on the threads that created
 * it. Python decides afterwards which of them hold its work. All this is kept in the journal, since
 * a region that one process opens also switches the tallies of its child processes.
 */
#ifndef CARM_THREADS_H
#define CARM_THREADS_H

#include "journal.h"

#define MAX_OPEN_REGIONS 128

struct opening {
    ref name;
    uint32_t thread, parallel;
    uint32_t depth; /* a region may be entered again while it is open */
};

struct thread {
    struct record record;
    int64_t to_counters; /* from this field: the one that instrumented code reads */
    uint32_t number;
    ref first_tally, tally;
    ref creator, newest_child, older_sibling, older;
    uint32_t has_ended;
    uint32_t executing_pid; /* set while it is in an exec, for the new image to find it */
    uint32_t open_count;
    uint64_t born_in; /* the key of its first context */
    struct opening open[MAX_OPEN_REGIONS];
};

struct thread *begin_thread(struct thread *creator);
/* The thread that became this process image, or else a new one. */
struct thread *first_thread_of_process(uint32_t pid);
void end_thread(struct thread *thread);

void open_region(struct thread *thread, ref name, uint32_t parallel);
void close_region(struct thread *thread, ref name);

static inline uint64_t *counters_of(struct thread *thread)
{
    return (uint64_t *)((char *)&thread->to_counters + thread->to_counters);
}

#endif
