#include "threads.h"

#include "dr_api.h"

#define TALLY_BYTES (TALLY_SLOTS * sizeof(uint64_t))
/* From here on a new thread takes the place of an ended one, so that memory stays bounded. */
#define DISTINCT_THREADS 256
#define ABANDONED_AFTER_MS 5000

struct tally {
    struct record record;
    uint32_t thread, index, opening_count;
    struct opening openings[];
};

/* The word is odd while the lock is held. If it stands still for long, its holder was killed. */
static void lock(void)
{
    uint32_t watched = 0;
    uint64_t since_ms = 0;
    for (;; dr_thread_yield()) {
        uint32_t word = __atomic_load_n(&journal->threads_lock, __ATOMIC_RELAXED);
        bool is_held = word & 1;
        if (is_held && word != watched) {
            watched = word;
            since_ms = dr_get_milliseconds();
        }
        bool is_free = !is_held || dr_get_milliseconds() - since_ms > ABANDONED_AFTER_MS;
        if (is_free && __sync_bool_compare_and_swap(&journal->threads_lock, word, (word + 1) | 1))
            return;
    }
}

static void unlock(void)
{
    __atomic_fetch_add(&journal->threads_lock, journal->threads_lock & 1, __ATOMIC_RELEASE);
}

/* A sum, so that the order of opening does not matter. */
static uint64_t context_key(const struct thread *thread)
{
    uint64_t key = 0;
    for (; thread; thread = at(thread->creator))
        for (const struct opening *o = thread->open; o < thread->open + thread->open_count; o++)
            key += hash_word(hash_word(o->name, o->thread), o->parallel);
    return key;
}

static struct tally *new_tally(const struct thread *owner, uint64_t key)
{
    uint32_t count = 0;
    for (const struct thread *thread = owner; thread; thread = at(thread->creator))
        count += thread->open_count;
    struct tally *tally =
        new_record(TALLY_RECORD, key, sizeof *tally + count * sizeof(struct opening));
    uint64_t room = (journal->size_bytes - RECORDS_END) / TALLY_BYTES;
    tally->thread = owner->number;
    tally->index = take(&journal->tallies, 1, room, TOO_MANY_TALLIES);
    for (const struct thread *thread = owner; thread; thread = at(thread->creator))
        for (uint32_t i = 0; i < thread->open_count; i++)
            tally->openings[tally->opening_count++] = thread->open[i];
    return publish_record(tally);
}

/* Of a thread and of all its descendants. */
static void switch_tallies(struct thread *thread)
{
    if (!thread->has_ended) {
        uint64_t key = hash_word(hash_word(TALLY_RECORD, thread->number), context_key(thread));
        struct tally *tally = find_record(key);
        if (!tally)
            tally = new_tally(thread, key);
        int64_t distance = RECORDS_END + tally->index * TALLY_BYTES - ref_of(&thread->to_counters);
        thread->tally = ref_of(tally);
        __atomic_store_n(&thread->to_counters, distance, __ATOMIC_RELAXED);
    }
    for (struct thread *child = at(thread->newest_child); child; child = at(child->older_sibling))
        switch_tallies(child);
}

static struct thread *ended_twin(const struct thread *creator)
{
    uint64_t born_in = context_key(creator);
    struct thread *child = at(creator->newest_child);
    while (child && !(child->has_ended && child->born_in == born_in))
        child = at(child->older_sibling);
    return child;
}

static struct thread *new_thread(struct thread *creator)
{
    uint32_t number = journal->threads++;
    struct thread *thread =
        new_record(THREAD_RECORD, hash_word(THREAD_RECORD, number), sizeof *thread);
    thread->number = number;
    thread->born_in = context_key(creator);
    thread->older = journal->newest_thread;
    journal->newest_thread = ref_of(thread);
    if (creator) {
        thread->creator = ref_of(creator);
        thread->older_sibling = creator->newest_child;
        creator->newest_child = ref_of(thread);
    }
    switch_tallies(thread);
    thread->first_tally = thread->tally;
    return publish_record(thread);
}

struct thread *begin_thread(struct thread *creator)
{
    lock();
    struct thread *thread =
        creator && journal->threads >= DISTINCT_THREADS ? ended_twin(creator) : NULL;
    if (thread) {
        thread->has_ended = false;
        switch_tallies(thread);
    } else {
        thread = new_thread(creator);
    }
    unlock();
    return thread;
}

struct thread *first_thread_of_process(uint32_t pid)
{
    lock();
    struct thread *thread = at(journal->newest_thread);
    while (thread && thread->executing_pid != pid)
        thread = at(thread->older);
    if (thread)
        thread->executing_pid = 0;
    unlock();
    return thread ? thread : begin_thread(NULL);
}

void end_thread(struct thread *thread)
{
    lock();
    thread->has_ended = true;
    thread->open_count = 0;
    switch_tallies(thread);
    unlock();
}

static struct opening *find_opening(struct thread *thread, ref name)
{
    for (uint32_t i = 0; i < thread->open_count; i++)
        if (thread->open[i].name == name)
            return &thread->open[i];
    return NULL;
}

void open_region(struct thread *thread, ref name, uint32_t parallel)
{
    struct opening *opening = find_opening(thread, name);
    if (opening) {
        opening->depth++;
        return;
    }
    if (thread->open_count == MAX_OPEN_REGIONS)
        fail(TOO_MANY_REGIONS);
    lock();
    thread->open[thread->open_count++] = (struct opening){name, thread->number, parallel, 1};
    switch_tallies(thread);
    unlock();
}

void close_region(struct thread *thread, ref name)
{
    struct opening *opening = find_opening(thread, name);
    if (!opening || --opening->depth)
        return;
    lock();
    *opening = thread->open[--thread->open_count];
    switch_tallies(thread);
    unlock();
}
