/* x86-64: masks, gathers, scatters and string instructions. */
#include "client.h"

/* Python knows how many lanes an instruction has, so count the lowest 1, 2, 4 ... 64 mask bits. */
#define MASK_COUNTERS 7
#define INDEX_RECORDS 4

static const char *name_of(instr_t *instr)
{
    return decode_opcode_name(instr_get_opcode(instr));
}

/* Of a move, gather or scatter: vmovupd, vmovdqu16, vpmaskmovq, vpcompressb. */
static uint element_bytes(instr_t *instr)
{
    const char *last = name_of(instr) + __builtin_strlen(name_of(instr)) - 1;
    switch (*last) {
    case 'd': return last[-1] == 'p' || (last[-1] == 's' && name_part(instr, "mov")) ? 8 : 4;
    case 'q':
    case '4': return 8;
    case 's':
    case '2': return 4;
    case 'w':
    case '6':
    case 'h': return 2;
    default: return 1;
    }
}

static bool is_indexed(instr_t *instr)
{
    return (name_part(instr, "gather") || name_part(instr, "scatter")) && !name_part(instr, "pf");
}

static bool is_repeated(instr_t *instr)
{
    return instr && instr_is_app(instr) && instr_is_rep_string_op(instr);
}

/* The k or vector register that selects its lanes, or DR_REG_NULL. */
static reg_id_t mask_of(instr_t *instr)
{
    if (!instr_is_app(instr) || !instr_num_srcs(instr))
        return DR_REG_NULL;
    opnd_t first = instr_get_src(instr, 0);
    if (opnd_is_reg(first) && reg_is_opmask(opnd_get_reg(first))) {
        bool is_masked = name_of(instr)[0] == 'v' && opnd_get_reg(first) != DR_REG_K0;
        return is_masked ? opnd_get_reg(first) : DR_REG_NULL;
    }
    switch (instr_get_opcode(instr)) {
    case OP_vmaskmovps:
    case OP_vmaskmovpd: return opnd_get_reg(first);
    case OP_vpmaskmovd:
    case OP_vpmaskmovq: return opnd_get_reg(instr_get_src(instr, instr_writes_memory(instr)));
    case OP_maskmovdqu:
    case OP_vmaskmovdqu:
    case OP_vgatherdps:
    case OP_vgatherdpd:
    case OP_vgatherqps:
    case OP_vgatherqpd:
    case OP_vpgatherdd:
    case OP_vpgatherdq:
    case OP_vpgatherqd:
    case OP_vpgatherqq: return opnd_get_reg(instr_get_src(instr, 1));
    default: return DR_REG_NULL;
    }
}

/* A bit for each lane, in a borrowed register. */
static reg_id_t emit_mask_bits(const struct spot *spot)
{
    void *context = spot->context;
    reg_id_t bits = borrow(spot);
    opnd_t mask = REG(mask_of(spot->instr)), low = REG(reg_64_to_32(bits));
    uint bytes = element_bytes(spot->instr);
    if (!reg_is_opmask(opnd_get_reg(mask)))
        emit(spot, bytes == 8   ? INSTR_CREATE_vmovmskpd(context, REG(bits), mask)
                   : bytes == 4 ? INSTR_CREATE_vmovmskps(context, REG(bits), mask)
                                : INSTR_CREATE_pmovmskb(context, low, mask));
    else if (proc_has_feature(FEATURE_AVX512BW))
        emit(spot, INSTR_CREATE_kmovq(context, REG(bits), mask));
    else
        emit(spot, INSTR_CREATE_kmovw(context, low, mask));
    return bits;
}

static void emit_mask_counts(const struct spot *spot)
{
    void *context = spot->context;
    drreg_reserve_aflags(context, spot->block, spot->instr);
    reg_id_t bits = emit_mask_bits(spot), count = borrow(spot), base = borrow(spot);
    emit_read_hot(spot, base, offsetof(struct hot, to_counters));
    emit(spot, INSTR_CREATE_add(context, REG(base), OPND_CREATE_MEMPTR(base, 0)));
    for (int lanes = 64, i = MASK_COUNTERS - 1; i >= 0; lanes /= 2, i--) {
        opnd_t counter = OPND_CREATE_MEMPTR(base, (spot->slot + i) * sizeof(uint64_t));
        if (lanes < 64) /* shifts out the bits above these lanes */
            emit(spot, INSTR_CREATE_shl(context, REG(bits), OPND_CREATE_INT8(lanes)));
        emit(spot, INSTR_CREATE_popcnt(context, REG(count), REG(bits)));
        emit(spot, INSTR_CREATE_add(context, counter, REG(count)));
    }
    give_back(spot, base);
    give_back(spot, count);
    give_back(spot, bits);
    drreg_unreserve_aflags(context, spot->block, spot->instr);
}

/* Where a string instruction writes, or else reads. */
static reg_t string_address(const dr_mcontext_t *state, int opcode)
{
    return opcode == OP_rep_lods ? state->rsi : state->rdi;
}

static void before_repeat(int opcode)
{
    dr_mcontext_t state;
    program_state(&state, DR_MC_INTEGER);
    current_local()->repeats_before = state.rcx;
    current_local()->address_before = string_address(&state, opcode);
}

static void trace_repeat(struct local *local, const dr_mcontext_t *state, int opcode, uint32_t site)
{
    int64_t repeats = local->repeats_before - state->rcx;
    int64_t moved = string_address(state, opcode) - local->address_before;
    int64_t count = moved < 0 ? -repeats : repeats;
    uint32_t tag = SIM_TAG(site, (uint32_t)(moved / count), SIM_COMPOUND);
    bool copies = opcode == OP_rep_movs;
    enum sim_kind kind = copies || opcode == OP_rep_stos ? SIM_STORE : SIM_LOAD;
    trace(local, local->address_before, tag,
          SIM_SHAPE(copies ? SIM_COPY : SIM_REPEAT, kind, 0, 0, 0));
    trace(local, count, 0, 0);
    if (copies) {
        trace(local, state->rsi - moved, 0, 0);
    } else if (opcode == OP_rep_cmps || opcode == OP_repne_cmps) {
        trace(local, state->rsi - moved, tag, SIM_SHAPE(SIM_REPEAT, SIM_LOAD, 0, 0, 0));
        trace(local, count, 0, 0);
    }
}

/* A comparison can stop early, so only the registers afterwards tell what was done. */
static void after_repeat(int opcode, uint64_t slot_and_site)
{
    dr_mcontext_t state;
    program_state(&state, DR_MC_INTEGER);
    struct local *local = current_local();
    counters_of(local->thread)[slot_and_site >> 32] += local->repeats_before - state.rcx;
    if (simulator_path && local->repeats_before != state.rcx)
        trace_repeat(local, &state, opcode, (uint32_t)slot_and_site);
}

bool needs_a_successor(instr_t *instr)
{
    return is_repeated(instr);
}

uint32_t element_counters(instr_t *instr)
{
    return is_repeated(instr) ? 1 : mask_of(instr) ? MASK_COUNTERS : 0;
}

void emit_element_counts(const struct spot *spot)
{
    instr_t *previous = instr_get_prev_app(spot->instr);
    if (is_repeated(previous)) {
        uint64_t slot_and_site = (uint64_t)(spot->slot - 1) << 32 | (spot->site - 1);
        emit_call(spot, after_repeat, instr_get_opcode(previous), slot_and_site);
    }
    if (is_repeated(spot->instr))
        emit_call(spot, before_repeat, instr_get_opcode(spot->instr), 0);
    else if (mask_of(spot->instr))
        emit_mask_counts(spot);
}

static void emit_masked_access(const struct spot *spot, opnd_t memory, uint32_t shape)
{
    emit_trace_address(spot, memory, SIM_TAG(spot->site, element_bytes(spot->instr), SIM_COMPOUND),
                       shape);
    reg_id_t bits = emit_mask_bits(spot);
    emit_trace_operand(spot, bits);
    give_back(spot, bits);
}

static void emit_indices(const struct spot *spot, reg_id_t indices, bool is_evex)
{
    void *context = spot->context;
    reg_id_t cursor = borrow(spot);
    opnd_t room = opnd_create_base_disp(cursor, DR_REG_NULL, 0, 0, reg_get_size(indices));
    emit_read_hot(spot, cursor, offsetof(struct hot, cursor));
    emit(spot, is_evex ? INSTR_CREATE_vmovdqu64_mask(context, room, REG(DR_REG_K0), REG(indices))
                       : INSTR_CREATE_vmovdqu(context, room, REG(indices)));
    emit(spot,
         XINST_CREATE_add(context, REG(cursor), SMALL(INDEX_RECORDS * sizeof(struct sim_access))));
    emit_write_hot(spot, offsetof(struct hot, cursor), cursor);
    give_back(spot, cursor);
}

static void emit_indexed_access(const struct spot *spot, opnd_t memory)
{
    instr_t *instr = spot->instr;
    bool scatters = instr_writes_memory(instr);
    uint index_bytes = *name_part(instr, scatters ? "scatter" : "gather") == 'q' ? 8 : 4;
    /* The wider of the two elements fills its register. */
    opnd_t data = scatters ? instr_get_src(instr, 1) : instr_get_dst(instr, 0);
    reg_id_t indices = opnd_get_index(memory);
    uint lanes = index_bytes > element_bytes(instr)
                     ? opnd_size_in_bytes(reg_get_size(indices)) / index_bytes
                     : opnd_size_in_bytes(reg_get_size(opnd_get_reg(data))) / element_bytes(instr);
    opnd_t base =
        opnd_create_base_disp(opnd_get_base(memory), DR_REG_NULL, 0, opnd_get_disp(memory), OPSZ_8);
    uint32_t shape =
        SIM_SHAPE(SIM_GATHER, access_kind(instr), lanes, index_bytes, opnd_get_scale(memory));
    emit_masked_access(spot, base, shape);
    emit_indices(spot, indices, reg_is_opmask(mask_of(instr)));
}

void emit_accesses(const struct spot *spot)
{
    instr_t *instr = spot->instr;
    opnd_t memory = memory_operand(instr);
    if (opnd_is_null(memory) || is_repeated(instr) || name_part(instr, "clflush") ||
        name_part(instr, "clwb"))
        return;
    bool packs = name_part(instr, "compress") || name_part(instr, "expand");
    bool moves = name_part(instr, "mov") && !name_part(instr, "dup") && !name_part(instr, "vpmov");
    bool streams = name_part(instr, "movnt") || name_part(instr, "maskmovdqu");
    if (opnd_is_vsib(memory)) {
        if (is_indexed(instr))
            emit_indexed_access(spot, memory);
    } else if (mask_of(instr) && (packs || moves)) {
        uint lanes = opnd_size_in_bytes(opnd_get_size(memory)) / element_bytes(instr);
        enum sim_form form = packs ? SIM_PACKED : SIM_MASKED;
        enum sim_kind kind = streams ? SIM_STREAM : access_kind(instr);
        emit_masked_access(spot, memory, SIM_SHAPE(form, kind, lanes, 0, 0));
    } else {
        emit_plain_accesses(spot, streams ? SIM_STREAM : SIM_STORE);
    }
}

void emit_if_at_least(const struct spot *spot, reg_id_t left, reg_id_t right,
                      void (*emit_body)(const struct spot *))
{
    instr_t *skip = INSTR_CREATE_label(spot->context);
    drreg_reserve_aflags(spot->context, spot->block, spot->instr);
    emit(spot, XINST_CREATE_cmp(spot->context, REG(left), REG(right)));
    emit(spot, INSTR_CREATE_jcc(spot->context, OP_jb, opnd_create_instr(skip)));
    emit_body(spot);
    emit(spot, skip);
    drreg_unreserve_aflags(spot->context, spot->block, spot->instr);
}

bool is_marker(instr_t *instr)
{
    const byte *code = instr_get_app_pc(instr);
    return instr_get_opcode(instr) == OP_nop && code[0] == 0x64 && code[1] == 0x67;
}

struct marker read_marker(const dr_mcontext_t *state, app_pc pc)
{
    return (struct marker){state->rbx, (const char *)state->rdx, state->rcx};
}
