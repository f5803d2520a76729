/* One set-associative LRU cache. */
#ifndef CARM_CACHE_H
#define CARM_CACHE_H

#include "order.h"
#include "shadow.h"

#define NO_LINE (~0ull)

/* Every line ever seen has a trail, so no set is ever searched. It holds the line's latest stamp,
 * and the way that it was last put in. */
typedef uint64_t trail;
#define WAY_BITS 16
INLINE uint64_t trail_stamp(trail trail) { return trail >> WAY_BITS; }
INLINE uint64_t trail_way(trail trail) { return (uint16_t)trail; }

struct slot {
    uint64_t line;
    uint64_t writer; /* the row that made it dirty, or 0 */
};

/* In the first level, a hit renews `stamp` and nothing else. So a set's order is that in which its
 * lines came, and while a line is present its trail is its slot's address plus one. */
struct first_slot {
    struct slot slot;
    uint64_t stamp, came;
    trail *trail;
};

/* The trails of consecutive lines; together they fill a huge page. */
#define CHUNK_SHIFT 18
#define CHUNK_BUCKETS 1024
struct chunk {
    uint64_t number;
    uintptr_t trail_of_line_0; /* as if the chunk went back that far */
};

struct far_chunk {
    struct chunk chunk;
    struct far_chunk *next;
};

/* What one level asks of the next: a fetch (SIM_LOAD), a write-back (SIM_STORE) or SIM_STREAM. */
struct request {
    uint64_t address;
    uint32_t row;
    uint32_t bytes_and_kind;
};

#define HINT_BITS 12

struct cache {
    /* These belong to the thread that holds the lock. */
    struct shadow shadow;
    struct elders elders;
    struct request *requests_end;
    uint32_t *row_to_sample;

    int lock __attribute__((aligned(128)));

    struct geometry geometry __attribute__((aligned(128)));
    char *slots; /* way by way, so that a stream walks through them in order */
    uint64_t *orders;
    uint64_t slot_bytes, way_bytes, set_mask, newest_unit;
    char *counts;           /* add a row's offset to get its counts at this level */
    uint64_t most_accesses; /* lines that one batch can touch */
    struct ledger *ledger;
    unsigned chunk_count;
    struct chunk chunks[CHUNK_BUCKETS];
    struct far_chunk *far_chunks[CHUNK_BUCKETS]; /* all of a bucket's, the above among them */
    struct first_slot *hints[]; /* in the first level: by a line's hash, where it may be */
};

struct cache *cache_create(struct ledger *ledger, const struct geometry *geometry, unsigned level,
                           uint64_t most_accesses);
trail *cache_seek_trail(struct cache *cache, uint64_t line);

/* Only right if the line's chunk is in its bucket, but any address will do for a prefetch. */
INLINE trail *likely_trail(const struct cache *cache, uint64_t line)
{
    const struct chunk *chunk = &cache->chunks[(line >> CHUNK_SHIFT) % CHUNK_BUCKETS];
    return (trail *)(chunk->trail_of_line_0 + line * sizeof(trail));
}

#define LOOK_AHEAD 32 /* entries of a batch; enough to hide a real miss */

INLINE void prefetch_trail(const struct cache *cache, uint64_t line)
{
    __builtin_prefetch(likely_trail(cache, line), 0, 2);
}

INLINE int is_in_bucket(const struct cache *cache, uint64_t line)
{
    return cache->chunks[(line >> CHUNK_SHIFT) % CHUNK_BUCKETS].number == line >> CHUNK_SHIFT;
}

INLINE trail *find_trail(struct cache *cache, uint64_t line)
{
    return likely(is_in_bucket(cache, line)) ? likely_trail(cache, line)
                                             : cache_seek_trail(cache, line);
}

/* What the inner loops like to know when they are compiled. */
struct shape {
    uint32_t line_shift, slot_bytes;
    int packed;
    int masked; /* the number of sets is a power of two */
    int scattered;
};

INLINE struct shape shape_of(const struct cache *cache)
{
    const struct geometry *geometry = &cache->geometry;
    return (struct shape){geometry->line_shift, cache->slot_bytes, geometry->ways <= PACKED_WAYS,
                          !(geometry->sets & cache->set_mask), geometry->scattered};
}

struct set {
    char *slots;
    uint64_t way_bytes;
    struct order order;
};

INLINE struct set set_at(const struct cache *cache, uint64_t index, struct shape shape)
{
    uint64_t ways = cache->geometry.ways;
    uint64_t *words = cache->orders + index * (shape.packed ? 1 : ways);
    return (struct set){cache->slots + index * shape.slot_bytes, cache->way_bytes,
                        {words, ways, cache->newest_unit, shape.packed}};
}

/* Scattering turns each run of `sets` lines by a hashed number of pages. A contiguous array still
 * fills the sets evenly, and only the part of a stride below the page size can crowd them. */
INLINE struct set find_set(const struct cache *cache, uint64_t line, struct shape shape)
{
    uint64_t sets = cache->geometry.sets;
    if (shape.scattered) {
        uint32_t run = (shape.masked ? line | cache->set_mask : line - line % sets + sets - 1) >> 4;
        uint32_t hash = run * 0x9e3779b1u;
        line += (uint64_t)((hash ^ hash >> 15) * 0x9e3779b1u >> 12) << 12 >> shape.line_shift;
    }
    return set_at(cache, shape.masked ? line & cache->set_mask : line % sets, shape);
}

INLINE struct slot *slot_of(struct set set, uint64_t way)
{
    return (struct slot *)(set.slots + way * set.way_bytes);
}

#endif
