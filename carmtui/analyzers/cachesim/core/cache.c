/* The memory of a cache. */
#include "cache.h"

/* A program's stack, heap and libraries are sparse; its later chunks are arrays. */
#define SPARSE_CHUNKS 4
/* Long enough that a loop over the whole first level makes no elders. */
#define SHORTEST_RING (1 << 17)
/* Or a line's trail and its set's order would lie at the same place in their pages, and the real
 * core would hold a load of one until it knew that a store to the other was elsewhere. */
#define ORDERS_OFFSET 200

static void create_sets(struct cache *cache, uint64_t slot_bytes)
{
    uint64_t ways = cache->geometry.ways, sets = cache->geometry.sets;
    cache->slot_bytes = slot_bytes;
    cache->way_bytes = sets * slot_bytes + 64; /* or its ways would conflict in real caches */
    cache->set_mask = sets - 1;
    cache->newest_unit = 1ull << 4 * ((ways - 1) % PACKED_WAYS);
    struct shape shape = shape_of(cache);
    cache->slots = allocate_dense(cache->ledger, ways * cache->way_bytes);
    uint64_t order_words = ORDERS_OFFSET + sets * (shape.packed ? 1 : ways);
    cache->orders = allocate(cache->ledger, order_words * sizeof(uint64_t));
    cache->orders += ORDERS_OFFSET;
    for (uint64_t index = 0; index < sets; index++) {
        struct set set = set_at(cache, index, shape);
        order_reset(set.order);
        for (uint64_t way = 0; way < ways; way++)
            slot_of(set, way)->line = NO_LINE;
    }
}

static void create_shadow(struct cache *cache)
{
    uint64_t lines = (uint64_t)cache->geometry.ways * cache->geometry.sets, ring = SHORTEST_RING;
    while (ring < 3 * lines + 2 * cache->most_accesses)
        ring *= 2;
    struct shadow *shadow = &cache->shadow;
    shadow->live = allocate(cache->ledger, ring + 8);
    shadow->mask = ring - 1;
    shadow->now = shadow->floor = shadow->marked = FIRST_STAMP;
    shadow->vacant = lines;
    shadow->elders = &cache->elders;
    cache->elders.capacity = 2 * lines;
    cache->elders.stamps = allocate(cache->ledger, cache->elders.capacity * sizeof(uint64_t));
}

struct cache *cache_create(struct ledger *ledger, const struct geometry *geometry, unsigned level,
                           uint64_t most_accesses)
{
    uint64_t hints = level ? 0 : 1 << HINT_BITS;
    struct cache *cache = allocate(ledger, sizeof(struct cache) + hints * sizeof(void *));
    cache->ledger = ledger;
    cache->counts = (char *)&((struct row *)ledger)->levels[level];
    cache->geometry = *geometry;
    cache->most_accesses = most_accesses;
    cache->chunks[0].number = NO_LINE; /* in any other bucket, 0 matches no line */
    create_sets(cache, level ? sizeof(struct slot) : sizeof(struct first_slot));
    create_shadow(cache);
    for (uint64_t hint = 0; hint < hints; hint++)
        cache->hints[hint] = (struct first_slot *)cache->slots;
    return cache;
}

static struct chunk create_chunk(struct cache *cache, uint64_t number)
{
    size_t bytes = sizeof(trail) << CHUNK_SHIFT;
    void *trails = cache->chunk_count++ < SPARSE_CHUNKS ? allocate(cache->ledger, bytes)
                                                        : allocate_dense(cache->ledger, bytes);
    return (struct chunk){number, (uintptr_t)trails - number * bytes};
}

/* Bring a line's chunk into its bucket: a new one, or one that another chunk pushed out. */
trail *cache_seek_trail(struct cache *cache, uint64_t line)
{
    uint64_t number = line >> CHUNK_SHIFT, bucket = number % CHUNK_BUCKETS;
    struct far_chunk *far = cache->far_chunks[bucket];
    while (far && far->chunk.number != number)
        far = far->next;
    if (!far) {
        far = allocate(cache->ledger, sizeof(struct far_chunk));
        *far = (struct far_chunk){create_chunk(cache, number), cache->far_chunks[bucket]};
        cache->far_chunks[bucket] = far;
    }
    cache->chunks[bucket] = far->chunk;
    return likely_trail(cache, line);
}
