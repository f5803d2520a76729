/* The first level, where nearly every access hits. */
#include "lines.h"

#define PATIENCE 8 /* turns without a repeat, after which a batch is not searched for more */

/* Bits of a tag. A compound has both. */
enum { STORES = SIM_TAG(0, 1, SIM_STORE), BYPASSES = SIM_TAG(0, 1, SIM_STREAM) };

INLINE struct first_slot **hint_for(struct cache *cache, uint64_t line)
{
    return &cache->hints[(uint32_t)line * 0x9e3779b1u >> (32 - HINT_BITS)];
}

INLINE uint32_t offset_of(const struct cache *cache, const struct row *row)
{
    return (char *)row - (char *)cache->ledger;
}

INLINE int spans_lines(const struct sim_access *access, uint64_t line, struct shape shape)
{
    return (access->address + tag_last_byte(access->tag)) >> shape.line_shift != line;
}

INLINE struct first_slot *first_slot_of(struct set set, uint64_t way)
{
    return (struct first_slot *)slot_of(set, way);
}

/* The least recently used way. A line that came after another's last use cannot be it. */
INLINE struct first_slot *choose_victim(struct set set)
{
    uint64_t way = order_at(set.order, 0);
    struct first_slot *victim = first_slot_of(set, way);
    if (victim->stamp == victim->came) {
        order_turn(set.order);
        return victim;
    }
    for (uint64_t position = 1; position < set.order.ways; position++) {
        uint64_t other_way = order_at(set.order, position);
        struct first_slot *other = first_slot_of(set, other_way);
        if (other->came > victim->stamp)
            break;
        if (other->stamp < victim->stamp)
            victim = other, way = other_way;
    }
    order_renew(set.order, way);
    return victim;
}

INLINE struct first_slot *use_line(struct cache *cache, uint64_t line, trail *trail, uint32_t row,
                                   uint64_t now, struct shape shape)
{
    struct first_slot *slot;
    if (*trail & 1) {
        slot = (struct first_slot *)(*trail - 1);
        shadow_access(&cache->shadow, slot->stamp);
    } else {
        classify_miss(cache, trail_stamp(*trail), row);
        slot = choose_victim(find_set(cache, line, shape));
        if (likely(slot->trail))
            *slot->trail = slot->stamp << WAY_BITS;
        clean(cache, &slot->slot, shape);
        request_line(cache, line, row, SIM_LOAD, shape);
        *trail = (uintptr_t)slot + 1;
        slot->slot.line = line;
        slot->trail = trail;
        slot->came = now;
    }
    slot->stamp = now;
    return *hint_for(cache, line) = slot;
}

INLINE void touch_line(struct cache *cache, struct row *totals, uint32_t tag, uint64_t line,
                       trail *trail, struct shape shape)
{
    uint32_t row = offset_of(cache, totals);
    totals->accesses++;
    struct first_slot *slot = use_line(cache, line, trail, row, cache->shadow.now++, shape);
    if (tag & STORES)
        make_dirty(cache, &slot->slot, row);
}

static void stream_line(struct cache *cache, uint64_t line)
{
    struct shape shape = shape_of(cache);
    trail *trail = find_trail(cache, line);
    struct set set = find_set(cache, line, shape);
    if (*trail & 1) {
        struct first_slot *slot = (struct first_slot *)(*trail - 1);
        *trail = slot->stamp << WAY_BITS | ((char *)slot - set.slots) / set.way_bytes;
        slot->stamp = slot->came = 0;
        slot->trail = 0;
    }
    drop_line(cache, set, line, trail, shape);
}

/* Any plain access: also one that is non-temporal, or the first of its site or in its chunk. */
OUTLINE void run_one(struct thread *thread, struct cache *cache, const struct sim_access *access)
{
    struct shape shape = shape_of(cache);
    uint32_t tag = access->tag;
    struct row *totals = thread->pages->rows[tag_site(tag)];
    totals = totals ? totals : add_row(thread, tag_site(tag));
    uint32_t row = offset_of(cache, totals);
    uint64_t last = (access->address + tag_last_byte(tag)) >> shape.line_shift;
    for (uint64_t line = access->address >> shape.line_shift; line <= last; line++) {
        if (tag_kind(tag) == SIM_STREAM) {
            totals->accesses++;
            stream_line(cache, line);
        } else {
            touch_line(cache, totals, tag, line, find_trail(cache, line), shape);
        }
    }
    if (tag_kind(tag) == SIM_STREAM) {
        uint32_t bytes = tag_last_byte(tag) + 1;
        totals->streamed_bytes += bytes;
        *cache->requests_end++ = (struct request){access->address, row, bytes << 2 | SIM_STREAM};
    }
}

/* The hot loop: hits in both the sets and the shadow, which dirty no further line. */
INLINE const struct sim_access *run_hits(struct cache *cache, struct row *const *rows,
                                         const struct sim_access *access,
                                         const struct sim_access *end, struct shape shape)
{
    uint8_t *live = cache->shadow.live;
    uint64_t now = cache->shadow.now;
    /* Bytes are cleared two accesses late, or each access would wait for the last one's address. */
    uint64_t latest = cache->shadow.mask + 1, earlier = latest;
    do {
        uint64_t line = access->address >> shape.line_shift;
        struct first_slot *slot = *hint_for(cache, line);
        if (unlikely(slot->slot.line != line))
            break;
        uint32_t tag = access->tag;
        struct row *row = rows[tag_site(tag)];
        uint64_t previous = slot->stamp;
        if (unlikely(!row || previous < cache->shadow.floor || spans_lines(access, line, shape)))
            break;
        if (unlikely(tag & (STORES | BYPASSES)) && (tag & BYPASSES || !slot->slot.writer))
            break;
        slot->stamp = now++;
        row->accesses++;
        live[earlier] = 0;
        earlier = latest;
        latest = previous & cache->shadow.mask;
    } while (++access < end);
    live[earlier] = live[latest] = 0;
    cache->shadow.now = now;
    return access;
}

/* Mostly a miss. Returns 0, and does nothing, for an access that needs `run_one`. */
INLINE int run_miss(struct cache *cache, struct row *const *rows, const struct sim_access *access,
                    struct shape shape)
{
    uint64_t line = access->address >> shape.line_shift;
    struct row *totals = rows[tag_site(access->tag)];
    if (unlikely(!totals || access->tag & BYPASSES || !is_in_bucket(cache, line)))
        return 0;
    trail *trail = likely_trail(cache, line);
    prefetch_trail(cache, access[LOOK_AHEAD].address >> shape.line_shift);
    if (unlikely(spans_lines(access, line, shape))) {
        if (tag_last_byte(access->tag) >> shape.line_shift || !is_in_bucket(cache, line + 1))
            return 0;
        touch_line(cache, totals, access->tag, line, trail, shape);
        touch_line(cache, totals, access->tag, line + 1, likely_trail(cache, line + 1), shape);
    } else {
        touch_line(cache, totals, access->tag, line, trail, shape);
    }
    return 1;
}

INLINE const struct sim_access *run_many(struct cache *cache, struct row *const *rows,
                                         const struct sim_access *access,
                                         const struct sim_access *end, struct shape shape)
{
    for (; access < end; access++) {
        uint64_t line = access->address >> shape.line_shift;
        if ((*hint_for(cache, line))->slot.line == line)
            access = run_hits(cache, rows, access, end, shape);
        if (access == end || !run_miss(cache, rows, access, shape))
            break;
    }
    return access;
}

/* The accesses in a turn of the loop that a batch starts in, or 0 if a set could not hold them. */
INLINE long turn_length(const struct cache *cache, const struct sim_access *access,
                        const struct sim_access *end)
{
    for (long length = 1; length <= cache->geometry.ways && access + length < end; length++)
        if (access[length].tag == access->tag)
            return length;
    return 0;
}

INLINE int repeats_turn(const struct sim_access *access, const struct sim_access *turn, long length,
                        struct shape shape)
{
    for (long i = 0; i < length; i++) {
        uint64_t first = access[i].address, last = first + tag_last_byte(access[i].tag);
        if (((first ^ turn[i].address) | (first ^ last)) >> shape.line_shift ||
            access[i].tag != turn[i].tag)
            return 0;
    }
    return 1;
}

/* A turn that touches the same lines as the one before can only hit, and leaves every order as it
 * is. So such turns are only counted. Returns the first that differs. */
INLINE const struct sim_access *skip_repeats(struct row *const *rows, const struct sim_access *turn,
                                             const struct sim_access *end, long length,
                                             struct shape shape)
{
    const struct sim_access *access = turn + length;
    uint64_t repeats = 0;
    for (; access + length <= end && repeats_turn(access, turn, length, shape); access += length)
        repeats++;
    for (long i = 0; repeats && i < length; i++)
        rows[tag_site(turn[i].tag)]->accesses += repeats;
    return access;
}

INLINE const struct sim_access *run_turns(struct cache *cache, struct row *const *rows,
                                          const struct sim_access *access,
                                          const struct sim_access *end, struct shape shape)
{
    long length = turn_length(cache, access, end);
    for (int patience = length ? PATIENCE : 0;;) {
        const struct sim_access *turn = access;
        const struct sim_access *stop = patience && turn + length < end ? turn + length : end;
        uint64_t now_without_spans = cache->shadow.now + length;
        access = run_many(cache, rows, turn, stop, shape);
        if (access < stop || access == end)
            return access;
        if (cache->shadow.now == now_without_spans)
            access = skip_repeats(rows, turn, end, length, shape);
        patience = access == stop ? patience - 1 : PATIENCE;
    }
}

/* The commonest caches get a loop of their own, without the tests that others need. */
OUTLINE const struct sim_access *run_common(struct cache *cache, struct row *const *rows,
                                            const struct sim_access *access,
                                            const struct sim_access *end)
{
    struct shape shape = {6, sizeof(struct first_slot), .packed = 1, .masked = 1};
    return run_turns(cache, rows, access, end, shape);
}

OUTLINE const struct sim_access *run_other(struct cache *cache, struct row *const *rows,
                                           const struct sim_access *access,
                                           const struct sim_access *end)
{
    return run_turns(cache, rows, access, end, shape_of(cache));
}

const struct sim_access *run_first_level(struct thread *thread, const struct sim_access *access,
                                         const struct sim_access *end)
{
    struct cache *cache = thread->stages[0].cache;
    struct shape shape = shape_of(cache);
    int common = shape.line_shift == 6 && shape.packed && shape.masked;
    for (;; access++) {
        access = (common ? run_common : run_other)(cache, thread->pages->rows, access, end);
        if (access == end || tag_kind(access->tag) == SIM_COMPOUND)
            return access;
        run_one(thread, cache, access);
    }
}
