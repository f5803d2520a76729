#include "journal.h"

#include "dr_api.h"
#include "system.h"

struct journal *journal;

void open_journal(const char *path)
{
    uint64 file_bytes = 0;
    file_t file = dr_open_file(path, DR_FILE_READ | DR_FILE_WRITE_APPEND | DR_FILE_ALLOW_LARGE);
    if (file != INVALID_FILE && dr_file_size(file, &file_bytes)) {
        size_t size_bytes = file_bytes;
        journal = dr_map_file(file, &size_bytes, 0, NULL, DR_MEMPROT_READ | DR_MEMPROT_WRITE, 0);
        dr_close_file(file);
    }
    if (!journal) {
        dr_fprintf(STDERR, "carmtui: this process cannot map its counters from %s\n", path);
        dr_abort_with_code(1);
    }
    /* A core dump would fill in every untouched page. */
    system_call(MADVISE, (long)journal, file_bytes, ADVISE_NO_DUMP, 0, 0);
}

void fail(enum shortage shortage)
{
    journal->shortage = shortage;
    dr_abort_with_code(1);
    __builtin_unreachable();
}

uint32_t take(uint32_t *used, uint32_t count, uint64_t limit, enum shortage shortage)
{
    uint32_t first = __atomic_fetch_add(used, count, __ATOMIC_RELAXED);
    if ((uint64_t)first + count > limit)
        fail(shortage);
    return first;
}

static struct record *find_from(ref first, uint64_t key)
{
    struct record *record = at(first);
    while (record && record->key != key)
        record = at(record->next);
    return record;
}

void *find_record(uint64_t key)
{
    return find_from(__atomic_load_n(&journal->buckets[key % BUCKETS], __ATOMIC_ACQUIRE), key);
}

void *new_record(enum record_kind kind, uint64_t key, size_t size_bytes)
{
    uint32_t aligned = (size_bytes + 7) & ~7u;
    uint32_t start =
        take(&journal->record_bytes, aligned, RECORDS_END - sizeof *journal, TOO_MUCH_CODE);
    struct record *record = at(sizeof *journal + start);
    record->key = key;
    record->kind = kind;
    return record;
}

void *publish_record(void *unpublished)
{
    struct record *record = unpublished;
    ref *bucket = &journal->buckets[record->key % BUCKETS];
    do {
        record->next = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
        struct record *earlier = find_from(record->next, record->key);
        if (earlier)
            return earlier;
    } while (!__sync_bool_compare_and_swap(bucket, record->next, ref_of(record)));
    return record;
}

ref text_record(const char *text)
{
    size_t length = __builtin_strlen(text);
    uint64_t key = hash_bytes(TEXT_RECORD, text, length);
    struct record *record = find_record(key);
    if (!record) {
        record = new_record(TEXT_RECORD, key, sizeof *record + length + 1);
        __builtin_memcpy(record + 1, text, length);
        record = publish_record(record);
    }
    return ref_of(record);
}

static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9E3779B97F4A7C15;
    return value ^ value >> 29;
}

uint64_t hash_word(uint64_t hash, uint64_t word)
{
    return scramble(scramble(hash + 1) + word);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = hash_word(hash, ((const uint8_t *)bytes)[i]);
    return hash;
}
