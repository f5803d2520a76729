/* Which caches a thread uses. */
#include "thread.h"

#define AFFINITY_WORDS 64

/* How many lines of a level one batch can touch. */
static uint64_t most_accesses(const struct seat *seat, unsigned level)
{
    uint64_t widest = SIM_MAX_BYTES;
    if (level && 1ull << seat->levels[level - 1].line_shift > widest)
        widest = 1ull << seat->levels[level - 1].line_shift;
    return (level ? REQUEST_BATCH : SIM_BATCH) * ((widest >> seat->levels[level].line_shift) + 2);
}

/* Threads beyond the machine's CPUs would take turns in long slices, and hardly disturb each
 * other's private caches. So a later round of places shares only what cores share. */
static struct cache *cache_for(struct sim *sim, const struct place *place, unsigned level)
{
    const struct geometry *geometry = &place->seat->levels[level];
    for (const struct place *other = sim->places; other; other = other->next)
        if (other->caches[level] && other->seat->levels[level].instance == geometry->instance &&
            (geometry->shared || other->round == place->round))
            return other->caches[level];
    return cache_create(sim->ledger, geometry, level, most_accesses(place->seat, level));
}

/* The first place without a thread or, given a seat, the first such place on it. */
static struct place *find_place(struct sim *sim, const struct seat *seat)
{
    struct ledger *ledger = sim->ledger;
    struct place **link = &sim->places;
    for (uint64_t number = 0;; number++, link = &(*link)->next) {
        if (!*link) {
            struct place *place = allocate(ledger, sizeof(struct place));
            place->seat = &ledger->seats[number % ledger->seat_count];
            place->round = number / ledger->seat_count;
            *link = place;
        }
        if (!(*link)->taken && (!seat || (*link)->seat == seat))
            return *link;
    }
}

void use_caches(struct thread *thread, const struct place *place)
{
    for (unsigned level = 0; level < thread->ledger->level_count; level++)
        thread->stages[level].cache = place->caches[level];
}

/* The seat of the one CPU that this thread may run on, if it is pinned and that CPU is modelled. */
static const struct seat *pinned_seat(const struct ledger *ledger)
{
    uint64_t allowed[AFFINITY_WORDS];
    long words = system_call(AFFINITY, 0, sizeof allowed, (long)allowed, 0, 0) / 8;
    const struct seat *found = 0;
    for (uint64_t i = 0; i < ledger->seat_count; i++) {
        int64_t cpu = ledger->seats[i].cpu;
        if (cpu < 0 || cpu / 64 >= words || !(allowed[cpu / 64] >> cpu % 64 & 1))
            continue;
        if (found)
            return 0;
        found = &ledger->seats[i];
    }
    return found;
}

void leave_seat(struct thread *thread)
{
    lock(&thread->sim->lock);
    thread->place->taken = 0;
    unlock(&thread->sim->lock);
}

/* Seat a new thread, or move one that has pinned itself since. */
void take_seat(struct thread *thread)
{
    struct sim *sim = thread->sim;
    const struct seat *seat = pinned_seat(sim->ledger);
    if (thread->place) {
        if (!seat || seat == thread->place->seat)
            return;
        pass_everything_on(thread);
        leave_seat(thread);
    }
    lock(&sim->lock);
    struct place *place = thread->place = find_place(sim, seat);
    place->taken = 1;
    for (unsigned level = 0; level < sim->ledger->level_count; level++)
        if (!place->caches[level])
            place->caches[level] = cache_for(sim, place, level);
    unlock(&sim->lock);
    use_caches(thread, place);
}
