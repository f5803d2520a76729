/* AArch64: SVE's lanes and vector length. costs/aarch64.py says what an element is. */
#include "client.h"

#define MARK 0x9b03e03f
#define GRANULE_BYTES 16

static uint32_t word_of(instr_t *instr)
{
    return instr_is_app(instr) ? *(uint32_t *)instr_get_app_pc(instr) : 0;
}

static bool is_sve_access(instr_t *instr)
{
    return (word_of(instr) & 0x9e000000) == 0x84000000 && !instr_is_prefetch(instr);
}

static bool is_sve_float(instr_t *instr)
{
    return (word_of(instr) & 0xfe000000) == 0x64000000;
}

static bool clears_block(instr_t *instr)
{
    uint32_t operation = word_of(instr) & ~31u;
    return operation == 0xd50b7420 || operation == 0xd50b7480; /* dc zva, dc gzva */
}

static uint cleared_words(void)
{
    uint64_t identification;
    __asm__("mrs %0, dczid_el0" : "=r"(identification));
    return 1u << (identification & 15);
}

static uint vector_bytes(void)
{
    return dr_get_vector_length() / 8;
}

/* Destinations come first, as in the assembler. */
static opnd_t first_register(instr_t *instr, bool (*is_wanted)(reg_id_t))
{
    int destinations = instr_num_dsts(instr);
    for (int i = 0; i < destinations + instr_num_srcs(instr); i++) {
        opnd_t each =
            i < destinations ? instr_get_dst(instr, i) : instr_get_src(instr, i - destinations);
        if (opnd_is_reg(each) && is_wanted(opnd_get_reg(each)))
            return each;
    }
    return opnd_create_null();
}

static bool is_vector(reg_id_t reg)
{
    return reg >= DR_REG_Z0 && reg <= DR_REG_Z31;
}

static bool is_predicate(reg_id_t reg)
{
    return reg >= DR_REG_P0 && reg <= DR_REG_P15;
}

static bool has_lanes(instr_t *instr)
{
    return !opnd_is_null(first_register(instr, is_vector)) &&
           !opnd_is_null(first_register(instr, is_predicate));
}

/* In a borrowed register. */
static reg_id_t emit_active_lanes(const struct spot *spot)
{
    reg_id_t count = borrow(spot), governing = DR_REG_P0 + (word_of(spot->instr) >> 10 & 7);
    opnd_size_t size = opnd_get_vector_element_size(first_register(spot->instr, is_vector));
    emit(spot, INSTR_CREATE_cntp_sve_pred(spot->context, REG(count), REG(governing),
                                          opnd_create_reg_element_vector(governing, size)));
    return count;
}

uint32_t element_counters(instr_t *instr)
{
    return is_sve_access(instr) || is_sve_float(instr) || clears_block(instr);
}

void emit_element_counts(const struct spot *spot)
{
    if (!element_counters(spot->instr))
        return;
    if (has_lanes(spot->instr)) {
        reg_id_t count = emit_active_lanes(spot);
        emit_add_to_counter(spot, spot->slot, REG(count));
        give_back(spot, count);
    } else {
        uint count = clears_block(spot->instr) ? cleared_words() : vector_bytes() / GRANULE_BYTES;
        emit_add_to_counter(spot, spot->slot, SMALL(count));
    }
}

static void trace_lanes(app_pc pc, uint32_t tag)
{
    void *context = dr_get_current_drcontext();
    struct local *local = current_local();
    dr_mcontext_t state;
    instr_noalloc_t storage;
    app_pc address;
    bool writes;
    program_state(&state, DR_MC_ALL);
    instr_noalloc_init(context, &storage);
    decode(context, pc, instr_from_noalloc(&storage));
    for (uint i = 0;
         instr_compute_address_ex(instr_from_noalloc(&storage), &state, i, &address, &writes); i++)
        trace(local, (uint64_t)address, tag, 0);
    drain_if_full(local);
}

/* Contiguous lanes are taken to be active from the first on, as a loop's predicate has them. */
static void emit_sve_access(const struct spot *spot, opnd_t memory)
{
    enum sim_kind kind = access_kind(spot->instr);
    uint bytes = opnd_size_in_bytes(opnd_get_size(memory));
    if (opnd_is_vector_base_disp(memory)) {
        emit_call(spot, trace_lanes, (uint64_t)instr_get_app_pc(spot->instr),
                  SIM_TAG(spot->site, bytes, kind));
        return;
    }
    uint registers =
        kind == SIM_STORE ? instr_num_srcs(spot->instr) - 1 : instr_num_dsts(spot->instr);
    emit_trace_address(spot, memory, SIM_TAG(spot->site, registers * bytes, SIM_COMPOUND),
                       SIM_SHAPE(SIM_REPEAT, kind, 0, 0, 0));
    reg_id_t count = emit_active_lanes(spot);
    emit_trace_operand(spot, count);
    give_back(spot, count);
}

void emit_accesses(const struct spot *spot)
{
    instr_t *instr = spot->instr;
    opnd_t memory = memory_operand(instr);
    bool maintains_caches = word_of(instr) >> 22 == 0x354 && !clears_block(instr);
    if (opnd_is_null(memory) || maintains_caches)
        return;
    if (clears_block(instr))
        emit_trace_address(spot, memory, SIM_TAG(spot->site, 4 * cleared_words(), SIM_STORE), 0);
    else if (is_sve_access(instr) && has_lanes(instr) && !name_part(instr, "ld1r"))
        emit_sve_access(spot, memory);
    else
        emit_plain_accesses(spot, SIM_STORE);
}

void emit_if_at_least(const struct spot *spot, reg_id_t left, reg_id_t right,
                      void (*emit_body)(const struct spot *))
{
    instr_t *skip = INSTR_CREATE_label(spot->context);
    drreg_reserve_aflags(spot->context, spot->block, spot->instr);
    emit(spot, XINST_CREATE_cmp(spot->context, REG(left), REG(right)));
    emit(spot, XINST_CREATE_jump_cond(spot->context, DR_PRED_CC, opnd_create_instr(skip)));
    emit_body(spot);
    emit(spot, skip);
    drreg_unreserve_aflags(spot->context, spot->block, spot->instr);
}

bool needs_a_successor(instr_t *instr)
{
    return false;
}

bool is_marker(instr_t *instr)
{
    return word_of(instr) == MARK;
}

struct marker read_marker(const dr_mcontext_t *state, app_pc pc)
{
    return (struct marker){state->r9, (const char *)state->r1, state->r2};
}
