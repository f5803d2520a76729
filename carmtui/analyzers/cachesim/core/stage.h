/* What happens to a line at any level. */
#ifndef CARM_STAGE_H
#define CARM_STAGE_H

#include "thread.h"

#define SAMPLE_AFTER 256 /* conflict misses of one row */

INLINE struct level_counts *counts_of(struct stage *stage, uint32_t row)
{
    return (struct level_counts *)(stage->counts + row);
}

INLINE void request_line(struct stage *stage, uint64_t line, uint32_t row, enum sim_kind kind,
                         struct shape shape)
{
    *stage->queue_end++ =
        (struct request){line << shape.line_shift, row, 4u << shape.line_shift | kind};
}

/* Count a miss on the line whose latest stamp this is, and show the access to the shadow. */
INLINE void classify_miss(struct stage *stage, struct shadow *shadow, uint64_t stamp, uint32_t row)
{
    struct level_counts *counts = counts_of(stage, row);
    if (shadow_access(shadow, stamp)) {
        uint64_t conflicts = ++counts->conflict;
        if (unlikely(!(conflicts & (conflicts - 1))) && conflicts >= SAMPLE_AFTER)
            *stage->row_to_sample = row;
    } else {
        ++*(stamp == NEVER_SEEN ? &counts->compulsory : &counts->capacity);
    }
}

/* A dirty line is sure to be written back once, so that is counted now, for the store at fault. */
INLINE void make_dirty(struct stage *stage, struct slot *slot, uint32_t row)
{
    if (!slot->writer) {
        slot->writer = row;
        counts_of(stage, row)->write_backs++;
    }
}

INLINE void clean(struct stage *stage, struct slot *slot, struct shape shape)
{
    if (slot->writer) {
        request_line(stage, slot->line, slot->writer, SIM_STORE, shape);
        slot->writer = 0;
    }
}

/* A non-temporal store goes to memory, and takes its line out of each cache on the way. */
INLINE void drop_line(struct stage *stage, struct set set, uint64_t line, trail *trail,
                      struct shape shape)
{
    if (trail_stamp(*trail) <= FORGOTTEN)
        return;
    uint64_t way = trail_way(*trail);
    struct slot *slot = slot_of(set, way);
    if (slot->line == line) {
        clean(stage, slot, shape);
        slot->line = NO_LINE;
        make_newest(set, way);
        *set.oldest = way;
    }
    struct shadow *shadow = &stage->cache->shadow;
    shadow->vacant += shadow_remove(shadow, trail_stamp(*trail));
    *trail = FORGOTTEN << WAY_BITS;
}

#endif
