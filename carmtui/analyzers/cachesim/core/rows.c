/* A thread's entries in the ledger. */
#include "thread.h"

#define SAMPLE_BYTES (SIM_BATCH * sizeof(struct sim_access))
#define SHORTEST_SAMPLE 32

void turn_to_context(struct thread *thread)
{
    uint64_t context = __atomic_load_n(&thread->public.context, __ATOMIC_RELAXED);
    struct page **link = &thread->pages;
    while (*link && (*link)->context != context)
        link = &(*link)->next;
    struct page *page = *link;
    if (page) {
        *link = page->next;
    } else {
        page = allocate(thread->ledger, sizeof(struct page));
        page->context = context;
    }
    page->next = thread->pages;
    thread->pages = page;
}

static void check_room(struct ledger *ledger)
{
    if (__atomic_load_n(&ledger->rows_end, __ATOMIC_SEQ_CST) >
        __atomic_load_n(&ledger->samples_start, __ATOMIC_SEQ_CST))
        give_up(ledger, FAULT_LEDGER_FULL);
}

struct row *add_row(struct thread *thread, uint32_t site)
{
    struct ledger *ledger = thread->ledger;
    uint64_t offset = __atomic_fetch_add(&ledger->rows_end, ledger->row_bytes, __ATOMIC_SEQ_CST);
    check_room(ledger);
    struct row *row = (struct row *)((char *)ledger + offset);
    row->context = thread->pages->context;
    row->site = site;
    return thread->pages->rows[site] = row;
}

/* Keep a batch that had conflict misses, from which Python works out the stride and a padding. */
void keep_sample(struct thread *thread, const struct sim_access *batch, uint64_t count)
{
    struct ledger *ledger = thread->ledger;
    struct row *row = (struct row *)((char *)ledger + thread->row_to_sample);
    uint64_t first = 0;
    while (first < count && tag_site(batch[first].tag) != row->site)
        first++;
    if (count < SHORTEST_SAMPLE || first > count / 2)
        return;
    thread->row_to_sample = 0;
    if (!row->sample) {
        row->sample = __atomic_sub_fetch(&ledger->samples_start, SAMPLE_BYTES, __ATOMIC_SEQ_CST);
        check_room(ledger);
    }
    struct sim_access *sample = (struct sim_access *)((char *)ledger + row->sample);
    for (uint64_t i = 0; i < SIM_BATCH; i++)
        sample[i] = i < count ? batch[i] : (struct sim_access){0};
}
