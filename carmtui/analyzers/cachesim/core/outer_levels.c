/* The levels beyond the first. */
#include "lines.h"

INLINE void fetch(struct cache *cache, uint64_t line, trail *trail, uint32_t row, uint64_t now,
                  struct shape shape, int last)
{
    uint64_t stamp = trail_stamp(*trail), way = trail_way(*trail);
    struct set set = find_set(cache, line, shape);
    if (slot_of(set, way)->line == line) {
        order_renew(set.order, way);
        *trail = now << WAY_BITS | way;
        shadow_access(&cache->shadow, stamp);
        return;
    }
    way = order_turn(set.order);
    *trail = now << WAY_BITS | way;
    struct slot *slot = slot_of(set, way);
    if (last) {
        slot->writer = 0;
    } else {
        clean(cache, slot, shape);
        request_line(cache, line, row, SIM_LOAD, shape);
    }
    slot->line = line;
    classify_miss(cache, stamp, row);
}

/* A write-back fetches nothing and displaces nothing: if the line has gone, it travels on. */
INLINE void write_back(struct cache *cache, uint64_t line, trail *trail, uint32_t row,
                       struct shape shape)
{
    struct slot *slot = slot_of(find_set(cache, line, shape), trail_way(*trail));
    if (likely(slot->line == line)) {
        make_dirty(cache, slot, row);
    } else {
        counts_of(cache, row)->write_backs++;
        request_line(cache, line, row, SIM_STORE, shape);
    }
}

/* Any request: also one that is non-temporal, or is wider than a line here. */
OUTLINE void run_one(struct cache *cache, const struct request *request)
{
    struct shape shape = shape_of(cache);
    enum sim_kind kind = request->bytes_and_kind & 3;
    uint64_t last = (request->address + (request->bytes_and_kind >> 2) - 1) >> shape.line_shift;
    for (uint64_t line = request->address >> shape.line_shift; line <= last; line++) {
        trail *trail = find_trail(cache, line);
        if (kind == SIM_LOAD)
            fetch(cache, line, trail, request->row, cache->shadow.now++, shape, 0);
        else if (kind == SIM_STORE)
            write_back(cache, line, trail, request->row, shape);
        else
            drop_line(cache, find_set(cache, line, shape), line, trail, shape);
    }
    if (kind == SIM_STREAM)
        *cache->requests_end++ = *request;
}

/* The hot loop. It stops at a request that needs `run_one`. */
INLINE const struct request *run_many(struct cache *cache, const struct request *request,
                                      const struct request *end, struct shape shape, int last)
{
    uint64_t now = cache->shadow.now;
    for (; request < end; request++) {
        prefetch_trail(cache, request[LOOK_AHEAD].address >> shape.line_shift);
        uint64_t line = request->address >> shape.line_shift;
        if (unlikely(!is_in_bucket(cache, line)))
            break;
        if (likely((request->bytes_and_kind & 3) == SIM_LOAD))
            fetch(cache, line, likely_trail(cache, line), request->row, now++, shape, last);
        else if (likely(request->bytes_and_kind & SIM_STORE))
            write_back(cache, line, likely_trail(cache, line), request->row, shape);
        else
            break;
    }
    cache->shadow.now = now;
    return request;
}

/* The commonest caches get loops of their own, without the tests that others need. */
OUTLINE const struct request *run_plain(struct cache *cache, const struct request *request,
                                        const struct request *end)
{
    struct shape shape = {6, sizeof(struct slot), .packed = 1, .masked = 1};
    return run_many(cache, request, end, shape, 0);
}

OUTLINE const struct request *run_scattered_last(struct cache *cache, const struct request *request,
                                                 const struct request *end)
{
    struct shape shape = {6, sizeof(struct slot), .packed = 1, .masked = 1, .scattered = 1};
    return run_many(cache, request, end, shape, 1);
}

OUTLINE const struct request *run_other(struct cache *cache, const struct request *request,
                                        const struct request *end)
{
    return run_many(cache, request, end, shape_of(cache), 0);
}

void run_outer_level(struct thread *thread, unsigned level, const struct request *request,
                     const struct request *end)
{
    struct cache *cache = thread->stages[level].cache;
    struct shape shape = shape_of(cache);
    int last = level + 1 == thread->ledger->level_count;
    int common = shape.line_shift == 6 && shape.packed && shape.masked && shape.scattered <= last;
    int splits = thread->stages[level - 1].cache->geometry.line_shift > shape.line_shift;
    __auto_type run = !common ? run_other : shape.scattered ? run_scattered_last : run_plain;
    while (request < end) {
        if (!splits)
            request = run(cache, request, end);
        if (request < end)
            run_one(cache, request++);
    }
}
