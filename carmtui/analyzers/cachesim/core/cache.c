/* The memory of a cache. */
#include "cache.h"

/* A program's stack, heap and libraries are sparse; its later chunks are arrays. */
#define SPARSE_CHUNKS 4

struct cache *cache_create(struct ledger *ledger, const struct geometry *geometry, unsigned level,
                           uint64_t most_accesses)
{
    uint64_t ways = geometry->ways, sets = geometry->sets, lines = sets * ways;
    uint64_t hints = level ? 0 : 1 << HINT_BITS;
    struct cache *cache = allocate(ledger, sizeof(struct cache) + hints * sizeof(void *));
    cache->ledger = ledger;
    cache->geometry = *geometry;
    cache->most_accesses = most_accesses;
    cache->slot_bytes = level ? sizeof(struct slot) : sizeof(struct first_slot);
    cache->way_bytes = sets * cache->slot_bytes + 64; /* or its ways conflict in real caches */
    cache->slots = allocate_dense(ledger, ways * cache->way_bytes);
    cache->oldest = allocate(ledger, sets * sizeof(uint16_t));
    for (uint64_t way = 0; way < ways; way++) {
        struct slot empty = {NO_LINE, 0, (way + ways - 1) % ways, (way + 1) % ways};
        for (uint64_t index = 0; index < sets; index++)
            *slot_of(set_at(cache, index, cache->slot_bytes), way) = empty;
    }
    for (uint64_t hint = 0; hint < hints; hint++)
        cache->hints[hint] = (struct first_slot *)cache->slots;

    uint64_t ring = 64;
    while (ring < 3 * lines + 2 * most_accesses)
        ring *= 2;
    struct shadow *shadow = &cache->shadow;
    shadow->live = allocate(ledger, ring + 8);
    shadow->mask = ring - 1;
    shadow->now = shadow->floor = shadow->marked = FIRST_STAMP;
    shadow->vacant = lines;
    shadow->elders = &cache->elders;
    cache->elders.capacity = 2 * lines;
    cache->elders.stamps = allocate(ledger, cache->elders.capacity * sizeof(uint64_t));
    return cache;
}

/* The trails of a chunk that is new, or not the first in its bucket. */
trail *cache_far_trails(struct cache *cache, uint64_t key)
{
    struct chunk *chunk = &cache->chunks[~key % CHUNK_BUCKETS];
    for (; chunk->key && chunk->key != key; chunk = chunk->next)
        if (!chunk->next)
            chunk->next = allocate(cache->ledger, sizeof(struct chunk));
    if (!chunk->key) {
        size_t bytes = sizeof(trail) << CHUNK_SHIFT;
        chunk->key = key;
        chunk->trails = cache->chunk_count++ < SPARSE_CHUNKS ? allocate(cache->ledger, bytes)
                                                             : allocate_dense(cache->ledger, bytes);
    }
    return chunk->trails;
}
