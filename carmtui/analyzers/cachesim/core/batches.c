/* A batch goes through one level at a time, and leaves requests for the next. */
#include "lines.h"

static struct cache *enter(struct thread *thread, unsigned level)
{
    struct cache *cache = thread->stages[level].cache;
    lock(&cache->lock);
    cache->requests_end = thread->stages[level].queue_end;
    cache->row_to_sample = &thread->row_to_sample;
    shadow_prepare(&cache->shadow, cache->most_accesses);
    return cache;
}

static void leave(struct thread *thread, unsigned level)
{
    struct stage *stage = &thread->stages[level];
    stage->queue_end = stage->cache->requests_end;
    unlock(&stage->cache->lock);
}

/* Hand a level's requests to the next. */
static void pass_on(struct thread *thread, unsigned level);

static void pass_on_if_due(struct thread *thread, unsigned level)
{
    struct stage *stage = &thread->stages[level];
    long waiting = stage->queue_end - stage->queue;
    if (level + 1 == thread->ledger->level_count)
        stage->queue_end = stage->queue;
    else if (waiting >= ENOUGH_REQUESTS &&
             (waiting >= MOST_REQUESTS || !is_locked(&stage[1].cache->lock)))
        pass_on(thread, level);
}

static void pass_on(struct thread *thread, unsigned level)
{
    struct stage *stage = &thread->stages[level];
    for (struct request *next = stage->queue; next < stage->queue_end; next += REQUEST_BATCH) {
        long left = stage->queue_end - next;
        enter(thread, level + 1);
        run_outer_level(thread, level + 1, next,
                        next + (left < REQUEST_BATCH ? left : REQUEST_BATCH));
        leave(thread, level + 1);
        pass_on_if_due(thread, level + 1);
    }
    stage->queue_end = stage->queue;
}

void pass_everything_on(struct thread *thread)
{
    for (unsigned level = 0; level + 1 < thread->ledger->level_count; level++)
        pass_on(thread, level);
}

const struct sim_access *simulate(struct thread *thread, const struct sim_access *access,
                                  const struct sim_access *end)
{
    enter(thread, 0);
    const struct sim_access *stop = run_first_level(thread, access, end);
    leave(thread, 0);
    pass_on_if_due(thread, 0);
    thread->unreported += stop - access;
    if (unlikely(thread->row_to_sample))
        keep_sample(thread, access, stop - access);
    return stop;
}

/* Write back the dirty lines of the thread's cache at a level. */
void write_back_level(struct thread *thread, unsigned level)
{
    struct cache *cache = thread->stages[level].cache;
    struct shape shape = shape_of(cache);
    uint64_t sets = cache->geometry.sets;
    for (uint64_t way = 0; way < cache->geometry.ways; way++)
        for (uint64_t first = 0; first < sets; first += SIM_BATCH) {
            enter(thread, level);
            for (uint64_t index = first; index < sets && index < first + SIM_BATCH; index++)
                clean(cache, slot_of(set_at(cache, index, shape), way), shape);
            leave(thread, level);
            pass_everything_on(thread);
        }
}
