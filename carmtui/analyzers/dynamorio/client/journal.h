/* The memory that all processes of a run count into. journal.py has the same layout.
 *
 * It is shared with Python and outlives them, so nothing is written out at an exit, an exec or a
 * kill. It holds a header, then records, then an array of counters for each tally.
 */
#ifndef CARM_JOURNAL_H
#define CARM_JOURNAL_H

#include <stddef.h>
#include <stdint.h>

#define BUCKETS (1u << 18)
#define RECORDS_END (1u << 30)
#define TALLY_SLOTS (1u << 21)

typedef uint32_t ref; /* where a record stands in the journal; 0 is none */

enum shortage { NO_SHORTAGE, TOO_MUCH_CODE, TOO_MANY_TALLIES, TOO_MANY_REGIONS };
enum record_kind { TEXT_RECORD, BLOCK_RECORD, THREAD_RECORD, TALLY_RECORD };

struct journal {
    uint64_t size_bytes;
    uint32_t shortage;
    uint32_t record_bytes, slots, sites, tallies, threads; /* handed out so far */
    uint32_t threads_lock;
    ref newest_thread;
    ref buckets[BUCKETS];
};

struct record {
    uint64_t key;
    ref next; /* in its bucket */
    uint32_t kind;
};

extern struct journal *journal;

void open_journal(const char *path);
__attribute__((noreturn)) void fail(enum shortage shortage);

/* The first of `count` more from one of the journal's supplies. */
uint32_t take(uint32_t *used, uint32_t count, uint64_t limit, enum shortage shortage);

/* Records never move or go away. They need no lock, so a killed process blocks no other. */
void *find_record(uint64_t key);
void *new_record(enum record_kind kind, uint64_t key, size_t size_bytes);
/* Gives the record that now has this key: another thread's, if that came first. */
void *publish_record(void *record);
ref text_record(const char *text);

uint64_t hash_word(uint64_t hash, uint64_t word);
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count);

static inline void *at(ref record)
{
    return record ? (char *)journal + record : NULL;
}
static inline ref ref_of(const void *record)
{
    return record ? (char *)record - (char *)journal : 0;
}

#endif
