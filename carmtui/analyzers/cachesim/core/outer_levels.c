/* The levels beyond the first, where no operation depends on the number of ways. */
#include "stage.h"

#define LOOK_AHEAD 32 /* requests; enough to hide a real miss on the trails */

INLINE void fetch(struct stage *stage, uint64_t line, uint32_t row, struct shape shape, int last)
{
    struct cache *cache = stage->cache;
    trail *trail = find_trail(cache, line);
    uint64_t stamp = trail_stamp(*trail), way = trail_way(*trail);
    struct set set = find_set(cache, line, shape);
    if (slot_of(set, way)->line == line) {
        make_newest(set, way);
        *trail = cache->shadow.now++ << WAY_BITS | way;
        shadow_access(&cache->shadow, stamp);
        return;
    }
    way = *set.oldest;
    struct slot *slot = slot_of(set, way);
    *set.oldest = slot->newer;
    *trail = cache->shadow.now++ << WAY_BITS | way;
    if (last) {
        slot->writer = 0;
    } else {
        clean(stage, slot, shape);
        request_line(stage, line, row, SIM_LOAD, shape);
    }
    slot->line = line;
    classify_miss(stage, &cache->shadow, stamp, row);
}

/* A write-back fetches nothing and displaces nothing: if the line has gone, it travels on. */
INLINE void write_back(struct stage *stage, uint64_t line, uint32_t row, struct shape shape)
{
    struct cache *cache = stage->cache;
    struct slot *slot = slot_of(find_set(cache, line, shape), trail_way(*find_trail(cache, line)));
    if (likely(slot->line == line)) {
        make_dirty(stage, slot, row);
    } else {
        counts_of(stage, row)->write_backs++;
        request_line(stage, line, row, SIM_STORE, shape);
    }
}

/* A request that is non-temporal, or is wider than a line here. */
OUTLINE void run_unusual(struct stage *stage, const struct request *request)
{
    struct cache *cache = stage->cache;
    struct shape shape = shape_of(cache);
    enum sim_kind kind = request->bytes_and_kind & 3;
    uint64_t last = (request->address + (request->bytes_and_kind >> 2) - 1) >> shape.line_shift;
    for (uint64_t line = request->address >> shape.line_shift; line <= last; line++) {
        if (kind == SIM_LOAD)
            fetch(stage, line, request->row, shape, 0);
        else if (kind == SIM_STORE)
            write_back(stage, line, request->row, shape);
        else
            drop_line(stage, find_set(cache, line, shape), line, find_trail(cache, line), shape);
    }
    if (kind == SIM_STREAM)
        *stage->queue_end++ = *request;
}

INLINE void run(struct stage *stage, const struct request *request, const struct request *end,
                struct shape shape, int last)
{
    for (; request < end; request++) {
        prefetch_trail(stage->cache, request[LOOK_AHEAD].address >> shape.line_shift);
        uint64_t line = request->address >> shape.line_shift;
        if (likely((request->bytes_and_kind & 3) == SIM_LOAD))
            fetch(stage, line, request->row, shape, last);
        else if (likely((request->bytes_and_kind & 3) == SIM_STORE))
            write_back(stage, line, request->row, shape);
        else
            run_unusual(stage, request);
    }
}

/* The commonest caches get loops of their own, without the tests that others need. */
void run_outer_level(struct thread *thread, unsigned level, const struct request *request,
                     const struct request *end)
{
    struct stage *stage = &thread->stages[level];
    shadow_prepare(&stage->cache->shadow, stage->cache->most_accesses);
    struct shape shape = shape_of(stage->cache);
    int last = level + 1 == thread->ledger->level_count;
    int common = shape.line_shift == 6 && shape.masked;
    if (stage[-1].cache->geometry.line_shift > shape.line_shift)
        for (; request < end; request++)
            run_unusual(stage, request);
    else if (common && !shape.scattered && !last)
        run(stage, request, end, (struct shape){6, sizeof(struct slot), 1, 0}, 0);
    else if (common && shape.scattered && last)
        run(stage, request, end, (struct shape){6, sizeof(struct slot), 1, 1}, 1);
    else
        run(stage, request, end, shape, last);
}
