/* The first level, where nearly every access hits. */
#include "stage.h"

INLINE struct first_slot **hint_for(struct cache *cache, uint64_t line)
{
    return &cache->hints[(uint32_t)line * 0x9e3779b1u >> (32 - HINT_BITS)];
}

INLINE struct first_slot *first_slot_of(struct set set, uint64_t way)
{
    return (struct first_slot *)slot_of(set, way);
}

/* The least recently used way. A line that came after some line's last use cannot be it. */
INLINE uint64_t choose_victim(struct set set)
{
    uint64_t oldest = *set.oldest, victim = oldest;
    const struct first_slot *slot = first_slot_of(set, oldest);
    uint64_t least = slot->stamp;
    if (least == slot->came) {
        *set.oldest = slot->slot.newer;
        return oldest;
    }
    for (uint64_t way = slot->slot.newer; way != oldest; way = slot->slot.newer) {
        slot = first_slot_of(set, way);
        if (slot->came > least)
            break;
        if (slot->stamp < least)
            least = slot->stamp, victim = way;
    }
    make_newest(set, victim);
    return victim;
}

INLINE struct first_slot *use_line(struct stage *stage, uint64_t line, uint32_t row,
                                   struct shape shape)
{
    struct cache *cache = stage->cache;
    trail *trail = find_trail(cache, line);
    struct set set = find_set(cache, line, shape);
    struct first_slot *slot = first_slot_of(set, trail_way(*trail));
    uint64_t now = cache->shadow.now++;
    if (slot->slot.line == line) {
        shadow_access(&cache->shadow, slot->stamp);
    } else {
        classify_miss(stage, &cache->shadow, trail_stamp(*trail), row);
        uint64_t way = choose_victim(set);
        slot = first_slot_of(set, way);
        if (likely(slot->slot.line != NO_LINE))
            *slot->trail = slot->stamp << WAY_BITS;
        clean(stage, &slot->slot, shape);
        request_line(stage, line, row, SIM_LOAD, shape);
        *trail = way;
        slot->slot.line = line;
        slot->trail = trail;
        slot->came = now;
    }
    slot->stamp = now;
    return *hint_for(cache, line) = slot;
}

static void stream_line(struct stage *stage, uint64_t line)
{
    struct shape shape = shape_of(stage->cache);
    trail *trail = find_trail(stage->cache, line);
    struct set set = find_set(stage->cache, line, shape);
    struct first_slot *slot = first_slot_of(set, trail_way(*trail));
    if (slot->slot.line == line) {
        *trail |= slot->stamp << WAY_BITS;
        slot->stamp = slot->came = 0;
    }
    drop_line(stage, set, line, trail, shape);
}

/* An access that is non-temporal, spans lines or is the first of its site. */
OUTLINE void run_unusual(struct thread *thread, const struct sim_access *access)
{
    struct stage *stage = &thread->stages[0];
    struct shape shape = shape_of(stage->cache);
    uint32_t tag = access->tag, row = thread->pages->rows[tag_site(tag)];
    row = row ? row : add_row(thread, tag_site(tag));
    struct row *totals = (struct row *)((char *)thread->ledger + row);
    uint64_t last = (access->address + tag_last_byte(tag)) >> shape.line_shift;
    for (uint64_t line = access->address >> shape.line_shift; line <= last; line++) {
        totals->accesses++;
        if (tag_kind(tag) == SIM_STREAM) {
            stream_line(stage, line);
        } else {
            struct first_slot *slot = use_line(stage, line, row, shape);
            if (tag_kind(tag) == SIM_STORE)
                make_dirty(stage, &slot->slot, row);
        }
    }
    if (tag_kind(tag) == SIM_STREAM) {
        uint32_t bytes = tag_last_byte(tag) + 1;
        totals->streamed_bytes += bytes;
        *stage->queue_end++ = (struct request){access->address, row, bytes << 2 | SIM_STREAM};
    }
}

/* The hot loop: accesses that hit in both the sets and the shadow, and dirty no further line. */
INLINE const struct sim_access *run_hits(struct thread *thread, const struct sim_access *access,
                                         const struct sim_access *end, struct shape shape)
{
    struct cache *cache = thread->stages[0].cache;
    const uint32_t *rows = thread->pages->rows;
    char *ledger = (char *)thread->ledger;
    uint8_t *live = cache->shadow.live;
    uint64_t now = cache->shadow.now, floor = cache->shadow.floor, mask = cache->shadow.mask;
    do {
        uint32_t tag = access->tag, row = rows[tag_site(tag)];
        uint64_t line = access->address >> shape.line_shift;
        struct first_slot *slot = *hint_for(cache, line);
        if (unlikely(slot->slot.line != line || !row || slot->stamp < floor))
            break;
        if (unlikely((access->address + tag_last_byte(tag)) >> shape.line_shift != line))
            break;
        if (tag_kind(tag) != SIM_LOAD && unlikely(tag_kind(tag) != SIM_STORE || !slot->slot.writer))
            break;
        uint64_t previous = slot->stamp;
        slot->stamp = now++;
        live[previous & mask] = 0;
        ((struct row *)(ledger + row))->accesses++;
    } while (++access < end);
    cache->shadow.now = now;
    return access;
}

/* Accesses that miss, and the one after them. Stops at once at an unusual one. */
INLINE const struct sim_access *run_misses(struct thread *thread, const struct sim_access *access,
                                           const struct sim_access *end, struct shape shape)
{
    struct stage *stage = &thread->stages[0];
    uint64_t line = access->address >> shape.line_shift;
    do {
        uint32_t tag = access->tag, row = thread->pages->rows[tag_site(tag)];
        if (unlikely(!row || tag_kind(tag) > SIM_STORE ||
                     (access->address + tag_last_byte(tag)) >> shape.line_shift != line))
            break;
        ((struct row *)((char *)thread->ledger + row))->accesses++;
        struct first_slot *slot = use_line(stage, line, row, shape);
        if (tag_kind(tag) == SIM_STORE)
            make_dirty(stage, &slot->slot, row);
        line = (++access)->address >> shape.line_shift;
    } while (access < end && (*hint_for(stage->cache, line))->slot.line != line);
    return access;
}

INLINE const struct sim_access *run(struct thread *thread, const struct sim_access *access,
                                    const struct sim_access *end, struct shape shape)
{
    while (access < end && (access = run_hits(thread, access, end, shape)) < end) {
        const struct sim_access *next = run_misses(thread, access, end, shape);
        if (unlikely(next == access)) {
            if (tag_kind(access->tag) == SIM_COMPOUND)
                break;
            run_unusual(thread, next++);
        }
        access = next;
    }
    return access;
}

const struct sim_access *run_first_level(struct thread *thread, const struct sim_access *access,
                                         const struct sim_access *end)
{
    struct cache *cache = thread->stages[0].cache;
    shadow_prepare(&cache->shadow, cache->most_accesses);
    struct shape shape = shape_of(cache);
    if (shape.line_shift == 6 && shape.masked)
        return run(thread, access, end, (struct shape){6, sizeof(struct first_slot), 1, 0});
    return run(thread, access, end,
               (struct shape){shape.line_shift, sizeof(struct first_slot), shape.masked, 0});
}
