/* The ways of a set, from the oldest to the newest. Up to 16 are the nibbles of one word, which
 * is reordered without a branch. More take a word each. */
#ifndef CARM_ORDER_H
#define CARM_ORDER_H

#include "system.h"

#define PACKED_WAYS 16
#define NIBBLE_ONES 0x1111111111111111

struct order {
    uint64_t *words;
    uint64_t ways;
    uint64_t newest_unit; /* a one in the newest way's nibble */
    int packed;
};

INLINE void order_reset(struct order order)
{
    if (order.packed)
        *order.words = 0xfedcba9876543210 & (order.newest_unit * 16 - 1);
    else
        for (uint64_t way = 0; way < order.ways; way++)
            order.words[way] = way;
}

/* Position 0 is the oldest. */
INLINE uint64_t order_at(struct order order, uint64_t position)
{
    return order.packed ? *order.words >> 4 * position & 15 : order.words[position];
}

INLINE void order_renew(struct order order, uint64_t way)
{
    if (order.packed) {
        uint64_t word = *order.words, differences = word ^ way * NIBBLE_ONES;
        uint64_t matches = (differences - NIBBLE_ONES) & ~differences & NIBBLE_ONES << 3;
        uint64_t older = (matches ^ (matches - 1)) >> 4;
        *order.words = (word & older) | (word >> 4 & ~older) | way * order.newest_unit;
        return;
    }
    uint64_t carried = way, *word = order.words + order.ways;
    do {
        uint64_t displaced = *--word;
        *word = carried;
        carried = displaced;
    } while (carried != way);
}

/* Make the oldest way the newest, and return it. */
INLINE uint64_t order_turn(struct order order)
{
    uint64_t way = order_at(order, 0);
    if (order.packed)
        *order.words = *order.words >> 4 | way * order.newest_unit;
    else
        order_renew(order, way);
    return way;
}

INLINE void order_make_oldest(struct order order, uint64_t way)
{
    order_renew(order, way);
    for (uint64_t others = order.ways - 1; others; others--)
        order_turn(order);
}

#endif
