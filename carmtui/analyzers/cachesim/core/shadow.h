/* A fully associative LRU cache of the same size: a miss that it would not have is a conflict.
 *
 * It stores no lines. Each access gets the next stamp, and each line remembers its latest. A ring
 * has a byte for each recent stamp, which is set while that stamp is some line's latest. So a line
 * is present if its stamp is at least `floor`, a hit clears one byte, and a miss raises `floor`
 * past one set byte. Lines that stay unused while the ring goes round move to a sorted list.
 */
#ifndef CARM_SHADOW_H
#define CARM_SHADOW_H

#include "system.h"

enum { NEVER_SEEN = 0, FORGOTTEN = 1, FIRST_STAMP = 64 };

typedef uint64_t __attribute__((aligned(1), may_alias)) eight_bytes;

/* Stamps that are older than the ring, ascending. Each is doubled, plus one while it is live. */
struct elders {
    uint64_t *stamps;
    uint64_t first, end, capacity;
    uint64_t next; /* after the last one found: a loop comes back in the order in which it left */
};

struct shadow {
    uint8_t *live;
    uint64_t mask;
    uint64_t now, floor;
    uint64_t marked; /* the bytes from `now` up to here are set in advance */
    uint64_t vacant; /* lines that fit before one must go */
    uint64_t elder_count;
    struct elders *elders;
};

/* Drop `stamp` from the list if it is there. */
OUTLINE int elders_remove(struct elders *elders, uint64_t stamp)
{
    uint64_t *found = elders->stamps + elders->first, key = stamp * 2 + 1;
    if (key < *found)
        return 0;
    if (elders->next < elders->end && elders->stamps[elders->next] == key)
        found = elders->stamps + elders->next;
    else
        for (uint64_t count = elders->end - elders->first; count > 1; count -= count / 2)
            found += found[count / 2] <= key ? count / 2 : 0;
    if (*found != key)
        return 0;
    elders->next = found + 1 - elders->stamps;
    --*found;
    return 1;
}

OUTLINE void elders_remove_oldest(struct elders *elders)
{
    while (!(elders->stamps[elders->first++] & 1))
        ;
}

INLINE void elders_append(struct elders *elders, uint64_t stamp)
{
    if (elders->end == elders->capacity) {
        uint64_t kept = 0;
        for (uint64_t i = elders->first; i < elders->end; i++)
            if (elders->stamps[i] & 1)
                elders->stamps[kept++] = elders->stamps[i];
        elders->first = 0;
        elders->end = kept;
    }
    elders->stamps[elders->end++] = stamp * 2 + 1;
}

/* Raise `floor` to a stamp whose byte is about to be reused. */
OUTLINE void shadow_retire(struct shadow *shadow, uint64_t new_floor)
{
    for (uint64_t stamp = shadow->floor; stamp < new_floor; stamp++) {
        if (stamp % 8 == 0 && !*(eight_bytes *)(shadow->live + (stamp & shadow->mask))) {
            stamp += 7;
        } else if (shadow->live[stamp & shadow->mask]) {
            elders_append(shadow->elders, stamp);
            shadow->elder_count++;
        }
    }
    shadow->floor = new_floor;
}

/* Make the ring ready for up to `count` accesses. */
INLINE void shadow_prepare(struct shadow *shadow, uint64_t count)
{
    uint64_t mask = shadow->mask, marked = shadow->marked, end = (shadow->now + count + 63) & -64;
    if (end > shadow->floor + mask + 1)
        shadow_retire(shadow, end - mask - 1);
    for (uint8_t *live = shadow->live; marked < end; marked += 64)
#pragma GCC unroll 8
        for (int word = 0; word < 8; word++)
            ((eight_bytes *)(live + (marked & mask)))[word] = 0x0101010101010101;
    shadow->marked = marked;
}

/* Take out the line whose latest stamp this is. Returns whether it was present. */
INLINE int shadow_remove(struct shadow *shadow, uint64_t stamp)
{
    if (stamp >= shadow->floor) {
        shadow->live[stamp & shadow->mask] = 0;
        return 1;
    }
    if (likely(!shadow->elder_count) || !elders_remove(shadow->elders, stamp))
        return 0;
    shadow->elder_count--;
    return 1;
}

INLINE void shadow_make_room(struct shadow *shadow)
{
    if (shadow->vacant) {
        shadow->vacant--;
    } else if (unlikely(shadow->elder_count)) {
        shadow->elder_count--;
        elders_remove_oldest(shadow->elders);
    } else if (shadow->live[shadow->floor & shadow->mask]) {
        shadow->floor++;
    } else {
        /* Zeroes follow the ring, so a read across its end finds nothing. */
        uint64_t bytes;
        while (!(bytes = *(eight_bytes *)(shadow->live + (shadow->floor & shadow->mask))))
            shadow->floor = (shadow->floor + 8) & ~7ull;
        /* The multiplication adds up the bytes that lie below the first set one. */
        shadow->floor += ((bytes ^ (bytes - 1)) & 0x0101010101010101) * 0x0101010101010101 >> 56;
    }
}

/* Access the line whose latest stamp this is; the caller gives it `now++`. Returns a hit. */
INLINE int shadow_access(struct shadow *shadow, uint64_t stamp)
{
    if (shadow_remove(shadow, stamp))
        return 1;
    shadow_make_room(shadow);
    return 0;
}

#endif
