/* Masks, gathers and string instructions, spelled out as the plain accesses that they made. */
#include "thread.h"

#define STRING_STEP 64

struct expansion {
    struct thread *thread;
    struct sim_access *next;
};

static void simulate_expanded(struct expansion *out)
{
    simulate(out->thread, out->thread->expanded, out->next);
    out->next = out->thread->expanded;
}

INLINE void emit(struct expansion *out, uint64_t address, uint32_t tag)
{
    out->next->address = address;
    out->next->tag = tag;
    if (++out->next == out->thread->expanded + SIM_BATCH)
        simulate_expanded(out);
}

struct compound {
    uint64_t address, operand;
    uint32_t site, bytes, lanes;
    enum sim_kind kind;
};

INLINE void emit_elements(struct expansion *out, const struct compound *compound, uint64_t address,
                          uint32_t count)
{
    if (count)
        emit(out, address, SIM_TAG(compound->site, count * compound->bytes, compound->kind));
}

/* Each run of active lanes is one access. */
static void expand_masked(struct expansion *out, const struct compound *compound)
{
    uint64_t all = ~0ull >> (64 - compound->lanes);
    uint32_t run = (compound->operand & all) == all ? compound->lanes : 0;
    for (uint32_t lane = run; lane <= compound->lanes; lane++) {
        if (lane < compound->lanes && compound->operand >> lane & 1) {
            run++;
        } else {
            emit_elements(out, compound, compound->address + (lane - run) * compound->bytes, run);
            run = 0;
        }
    }
}

static void expand_packed(struct expansion *out, const struct compound *compound)
{
    uint32_t active = 0;
    for (uint32_t lane = 0; lane < compound->lanes; lane++)
        active += compound->operand >> lane & 1;
    emit_elements(out, compound, compound->address, active);
}

static void expand_gather(struct expansion *out, const struct compound *compound,
                          const void *indices, uint32_t index_bytes, int64_t scale)
{
    typedef const int32_t __attribute__((may_alias)) narrow;
    typedef const int64_t __attribute__((may_alias)) wide;
    for (uint32_t lane = 0; lane < compound->lanes; lane++) {
        int64_t index = index_bytes == 4 ? ((narrow *)indices)[lane] : ((wide *)indices)[lane];
        emit_elements(out, compound, compound->address + index * scale,
                      compound->operand >> lane & 1);
    }
}

/* Processors move strings a line at a time, and so does this. */
static void expand_string(struct expansion *out, const struct compound *compound,
                          const struct sim_access *source)
{
    int downwards = (int64_t)compound->operand < 0;
    uint64_t total = (downwards ? -compound->operand : compound->operand) * compound->bytes;
    uint64_t below = downwards ? total - compound->bytes : 0, lowest = compound->address - below;
    for (uint64_t done = 0, bytes; done < total; done += bytes) {
        bytes = downwards ? (lowest + total - done - 1) % STRING_STEP + 1
                          : STRING_STEP - (lowest + done) % STRING_STEP;
        if (bytes > total - done)
            bytes = total - done;
        uint64_t offset = downwards ? total - done - bytes : done;
        if (source)
            emit(out, source->address - below + offset, SIM_TAG(compound->site, bytes, SIM_LOAD));
        emit(out, lowest + offset, SIM_TAG(compound->site, bytes, compound->kind));
    }
}

/* Returns how many records it takes up. */
static unsigned expand(struct expansion *out, const struct sim_access *head)
{
    uint32_t shape = head->shape;
    struct compound compound = {
        .address = head->address,
        .operand = head[1].address,
        .site = tag_site(head->tag),
        .bytes = tag_last_byte(head->tag) + 1,
        .lanes = (uint8_t)(shape >> 8),
        .kind = shape >> 4 & 3,
    };
    switch ((enum sim_form)(shape & 15)) {
    case SIM_MASKED:
        expand_masked(out, &compound);
        return 2;
    case SIM_PACKED:
        expand_packed(out, &compound);
        return 2;
    case SIM_GATHER:
        expand_gather(out, &compound, head + 2, (uint8_t)(shape >> 16), shape >> 24);
        return 6;
    case SIM_REPEAT:
        expand_string(out, &compound, 0);
        return 2;
    default:
        expand_string(out, &compound, head + 2);
        return 3;
    }
}

void simulate_compounds(struct thread *thread, const struct sim_access *access,
                        const struct sim_access *end)
{
    struct expansion out = {thread, thread->expanded};
    while (access < end) {
        if (tag_kind(access->tag) == SIM_COMPOUND) {
            access += expand(&out, access);
        } else {
            emit(&out, access->address, access->tag);
            access++;
        }
    }
    simulate_expanded(&out);
}
