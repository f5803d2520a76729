/* One set-associative LRU cache. */
#ifndef CARM_CACHE_H
#define CARM_CACHE_H

#include "shadow.h"

#define NO_LINE (~0ull)

/* The ways of a set form a ring by age, so a miss only turns the ring by one. */
struct slot {
    uint64_t line;
    uint32_t writer; /* the row that made it dirty, or 0 */
    uint16_t older, newer;
};

/* In the first level, a hit renews `stamp` and nothing else. So the ring keeps the order in which
 * lines came, and a line's trail gets its stamp only when the line leaves. */
struct first_slot {
    struct slot slot;
    uint64_t stamp, came;
    uint64_t *trail;
};

/* Every line ever seen has a trail: its latest stamp, and the way that it was last put in. */
typedef uint64_t trail;
#define WAY_BITS 16
INLINE uint64_t trail_stamp(trail trail) { return trail >> WAY_BITS; }
INLINE uint64_t trail_way(trail trail) { return (uint16_t)trail; }

/* The trails of consecutive lines; together they fill a huge page. */
#define CHUNK_SHIFT 18
#define CHUNK_BUCKETS 1024
struct chunk {
    uint64_t key; /* the lines' common high bits, inverted so that 0 is none */
    trail *trails;
    struct chunk *next;
};

#define HINT_BITS 12

struct cache {
    int lock;
    struct shadow shadow;
    struct elders elders;

    /* Apart from the above, since the threads that share a cache rarely write what follows. */
    struct geometry geometry __attribute__((aligned(128)));
    char *slots;      /* way by way, so that a stream walks through them in order */
    uint16_t *oldest; /* way, for each set */
    uint64_t slot_bytes, way_bytes;
    uint64_t most_accesses; /* lines that one batch can touch */
    struct ledger *ledger;
    unsigned chunk_count;
    struct chunk chunks[CHUNK_BUCKETS];
    struct first_slot *hints[]; /* in the first level: by a line's hash, where it may be */
};

struct cache *cache_create(struct ledger *ledger, const struct geometry *geometry, unsigned level,
                           uint64_t most_accesses);
trail *cache_far_trails(struct cache *cache, uint64_t key);

INLINE trail *find_trail(struct cache *cache, uint64_t line)
{
    uint64_t number = line >> CHUNK_SHIFT;
    struct chunk *chunk = &cache->chunks[number % CHUNK_BUCKETS];
    trail *trails = likely(chunk->key == ~number) ? chunk->trails : cache_far_trails(cache, ~number);
    return trails + line % (1 << CHUNK_SHIFT);
}

/* Harmless for any line: at worst it prefetches from the wrong chunk. */
INLINE void prefetch_trail(struct cache *cache, uint64_t line)
{
    uintptr_t trails = (uintptr_t)cache->chunks[(line >> CHUNK_SHIFT) % CHUNK_BUCKETS].trails;
    __builtin_prefetch((void *)(trails + line % (1 << CHUNK_SHIFT) * sizeof(trail)), 1);
}

/* What the inner loops like to know when they are compiled. */
struct shape {
    uint32_t line_shift, slot_bytes;
    int masked; /* the number of sets is a power of two */
    int scattered;
};

INLINE struct shape shape_of(const struct cache *cache)
{
    const struct geometry *geometry = &cache->geometry;
    return (struct shape){geometry->line_shift, cache->slot_bytes,
                          !(geometry->sets & (geometry->sets - 1)), geometry->scattered};
}

struct set {
    char *slots;
    uint64_t way_bytes;
    uint16_t *oldest;
};

INLINE struct set set_at(const struct cache *cache, uint64_t index, uint64_t slot_bytes)
{
    return (struct set){cache->slots + index * slot_bytes, cache->way_bytes, cache->oldest + index};
}

/* Scattering turns each run of `sets` lines by a hashed number of pages. A contiguous array still
 * fills the sets evenly, and only the part of a stride below the page size can crowd them. */
INLINE struct set find_set(const struct cache *cache, uint64_t line, struct shape shape)
{
    uint64_t sets = cache->geometry.sets;
    if (shape.scattered) {
        uint64_t hash = (shape.masked ? line & -sets : line - line % sets) * 0x9e3779b97f4a7c15;
        line += (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 40 << 12 >> shape.line_shift;
    }
    return set_at(cache, shape.masked ? line & (sets - 1) : line % sets, shape.slot_bytes);
}

INLINE struct slot *slot_of(struct set set, uint64_t way)
{
    return (struct slot *)(set.slots + way * set.way_bytes);
}

INLINE void make_newest(struct set set, uint64_t way)
{
    struct slot *slot = slot_of(set, way);
    uint64_t oldest = *set.oldest, newer = slot->newer;
    if (way == oldest) {
        *set.oldest = newer;
    } else if (newer != oldest) {
        uint64_t older = slot->older;
        slot_of(set, older)->newer = newer;
        slot_of(set, newer)->older = older;
        struct slot *first = slot_of(set, oldest);
        uint64_t newest = first->older;
        slot_of(set, newest)->newer = way;
        first->older = way;
        slot->older = newest;
        slot->newer = oldest;
    }
}

#endif
