/* What happens to a line at any level. */
#ifndef CARM_LINES_H
#define CARM_LINES_H

#include "thread.h"

#define SAMPLE_AFTER 256 /* conflict misses of one row */

INLINE struct level_counts *counts_of(struct cache *cache, uint64_t row)
{
    return (struct level_counts *)(cache->counts + row);
}

INLINE void request_line(struct cache *cache, uint64_t line, uint32_t row, enum sim_kind kind,
                         struct shape shape)
{
    *cache->requests_end++ =
        (struct request){line << shape.line_shift, row, 4u << shape.line_shift | kind};
}

/* Count a miss on the line whose latest stamp this is, and show the access to the shadow. */
INLINE void classify_miss(struct cache *cache, uint64_t stamp, uint32_t row)
{
    struct level_counts *counts = counts_of(cache, row);
    if (shadow_remove(&cache->shadow, stamp)) {
        uint64_t conflicts = ++counts->conflict;
        if (unlikely(!(conflicts & (conflicts - 1))) && conflicts >= SAMPLE_AFTER)
            *cache->row_to_sample = row;
    } else {
        ++*(stamp == NEVER_SEEN ? &counts->compulsory : &counts->capacity);
        shadow_make_room(&cache->shadow);
    }
}

/* A dirty line is sure to be written back once, so that is counted now, for the store at fault. */
INLINE void make_dirty(struct cache *cache, struct slot *slot, uint32_t row)
{
    if (!slot->writer) {
        slot->writer = row;
        counts_of(cache, row)->write_backs++;
    }
}

INLINE void clean(struct cache *cache, struct slot *slot, struct shape shape)
{
    if (slot->writer) {
        request_line(cache, slot->line, slot->writer, SIM_STORE, shape);
        slot->writer = 0;
    }
}

/* A non-temporal store goes to memory, and takes its line out of each cache on the way. */
INLINE void drop_line(struct cache *cache, struct set set, uint64_t line, trail *trail,
                      struct shape shape)
{
    if (trail_stamp(*trail) <= FORGOTTEN)
        return;
    struct slot *slot = slot_of(set, trail_way(*trail));
    if (slot->line == line) {
        clean(cache, slot, shape);
        slot->line = NO_LINE;
        order_make_oldest(set.order, trail_way(*trail));
    }
    cache->shadow.vacant += shadow_remove(&cache->shadow, trail_stamp(*trail));
    *trail = FORGOTTEN << WAY_BITS;
}

#endif
