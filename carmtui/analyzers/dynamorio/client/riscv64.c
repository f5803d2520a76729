/* RISC-V: the lanes of RVV 1.0. costs/riscv_vector.py says what an element is. */
#include "client.h"

enum { LOAD_FP = 0x07, STORE_FP = 0x27, OP_VECTOR = 0x57 };
enum { CSR_VL = 0xC20, CSR_VTYPE = 0xC21, CSR_VLENB = 0xC22 };
enum { UNIT_STRIDE = 0, STRIDED = 2 };
enum { WHOLE_REGISTERS = 8, MASK_TRANSFER = 11 };

#define FIELD(word, lowest, count) ((word) >> (lowest) & ((1u << (count)) - 1))
#define MARK_MASK 0x000fffff
#define MARK 0x00002013 /* slti zero, zero, ID */

/* Instructions are aligned to two bytes only, and compressed ones are of no interest. */
static uint32_t word_at(app_pc pc)
{
    const uint16_t *halves = (const uint16_t *)pc;
    return (halves[0] & 3) == 3 ? halves[0] | (uint32_t)halves[1] << 16 : 0;
}

static uint32_t word_of(instr_t *instr)
{
    return instr_is_app(instr) ? word_at(instr_get_app_pc(instr)) : 0;
}

static bool is_vector_access(uint32_t word)
{
    uint32_t opcode = FIELD(word, 0, 7), width = FIELD(word, 12, 3);
    return (opcode == LOAD_FP || opcode == STORE_FP) && (width == 0 || width > 4);
}

static bool is_vector_float(uint32_t word)
{
    return FIELD(word, 0, 7) == OP_VECTOR && FIELD(word, 12, 2) == 1;
}

static bool is_unit_stride(uint32_t word, uint32_t variant)
{
    return is_vector_access(word) && FIELD(word, 26, 2) == UNIT_STRIDE &&
           FIELD(word, 20, 5) == variant;
}

static bool is_masked(uint32_t word)
{
    return !FIELD(word, 25, 1);
}

static uint encoded_bytes(uint32_t word)
{
    return 1u << FIELD(word, 12, 2);
}

/* Decoding an encoding serves every version of DynamoRIO, whatever it calls the operands. */
static void emit_word(const struct spot *spot, uint32_t word, reg_id_t destination)
{
    instr_t *instr = instr_create(spot->context);
    word |= (destination - DR_REG_X0) << 7;
    decode(spot->context, (byte *)&word, instr);
    instr_make_persistent(spot->context, instr);
    emit(spot, instr);
}

static void emit_read_csr(const struct spot *spot, uint32_t csr, reg_id_t destination)
{
    emit_word(spot, csr << 20 | 0x2073, destination);
}

/* In a borrowed register. */
static reg_id_t emit_elements(const struct spot *spot, uint32_t word)
{
    reg_id_t count = borrow(spot);
    if (is_masked(word))
        emit_word(spot, 0x42082057, count); /* vcpop.m count, v0 */
    else
        emit_read_csr(spot, is_unit_stride(word, WHOLE_REGISTERS) ? CSR_VLENB : CSR_VL, count);
    if (is_unit_stride(word, MASK_TRANSFER)) {
        emit(spot, XINST_CREATE_add(spot->context, REG(count), SMALL(7)));
        emit_word(spot, 0x00305013 | (count - DR_REG_X0) << 15, count); /* srli count, count, 3 */
    }
    return count;
}

/* The sum of its elements, and the sum of vtype's values. */
uint32_t element_counters(instr_t *instr)
{
    return is_vector_access(word_of(instr)) || is_vector_float(word_of(instr)) ? 2 : 0;
}

void emit_element_counts(const struct spot *spot)
{
    if (!element_counters(spot->instr))
        return;
    reg_id_t value = emit_elements(spot, word_of(spot->instr));
    emit_add_to_counter(spot, spot->slot, REG(value));
    emit_read_csr(spot, CSR_VTYPE, value);
    emit_word(spot, 0x03807013 | (value - DR_REG_X0) << 15, value); /* andi: the element width */
    emit_add_to_counter(spot, spot->slot + 1, REG(value));
    give_back(spot, value);
}

/* Of a register group. DynamoRIO saves the registers eight at a time, each eight without gaps. */
static uint64_t lane_of(const dr_mcontext_t *state, uint group, uint lane, uint bytes)
{
    const char *eight = (const char *)&state->simd[group & ~7];
    uint64_t register_bytes, value = 0;
    /* dr_get_vector_length can say 256 bits whatever the CPU has. */
    __asm__("csrr %0, %1" : "=r"(register_bytes) : "i"(CSR_VLENB));
    __builtin_memcpy(&value, eight + group % 8 * register_bytes + lane * bytes, bytes);
    return value;
}

static void trace_lanes(uint32_t word, uint32_t site)
{
    struct local *local = current_local();
    dr_mcontext_t state;
    program_state(&state, DR_MC_ALL);
    const reg_t *integers = &state.x0;
    uint mode = FIELD(word, 26, 2), other = FIELD(word, 20, 5);
    bool is_indexed = mode & 1;
    uint bytes = (FIELD(word, 29, 3) + 1) *
                 (is_indexed ? 1u << FIELD(state.vtype, 3, 3) : encoded_bytes(word));
    uint32_t tag = SIM_TAG(site, bytes, FIELD(word, 0, 7) == STORE_FP ? SIM_STORE : SIM_LOAD);
    reg_t stride = mode != STRIDED ? bytes : other ? integers[other] : 0;
    for (uint lane = 0; lane < state.vl; lane++) {
        if (is_masked(word) && !(lane_of(&state, 0, lane / 8, 1) >> lane % 8 & 1))
            continue;
        reg_t offset =
            is_indexed ? lane_of(&state, other, lane, encoded_bytes(word)) : lane * stride;
        trace(local, integers[FIELD(word, 15, 5)] + offset, tag, 0);
        drain_if_full(local);
    }
}

void emit_accesses(const struct spot *spot)
{
    uint32_t word = word_of(spot->instr);
    if (!is_vector_access(word)) {
        emit_plain_accesses(spot, SIM_STORE);
    } else if (is_masked(word) || FIELD(word, 26, 2) != UNIT_STRIDE) {
        emit_call(spot, trace_lanes, word, spot->site);
    } else {
        uint bytes = is_unit_stride(word, WHOLE_REGISTERS) ? 1 : encoded_bytes(word);
        uint32_t tag = SIM_TAG(spot->site, (FIELD(word, 29, 3) + 1) * bytes, SIM_COMPOUND);
        enum sim_kind kind = FIELD(word, 0, 7) == STORE_FP ? SIM_STORE : SIM_LOAD;
        opnd_t start = OPND_CREATE_MEMPTR(DR_REG_X0 + FIELD(word, 15, 5), 0);
        emit_trace_address(spot, start, tag, SIM_SHAPE(SIM_REPEAT, kind, 0, 0, 0));
        reg_id_t count = emit_elements(spot, word);
        emit_trace_operand(spot, count);
        give_back(spot, count);
    }
}

void emit_if_at_least(const struct spot *spot, reg_id_t left, reg_id_t right,
                      void (*emit_body)(const struct spot *))
{
    instr_t *skip = INSTR_CREATE_label(spot->context);
    emit(spot, INSTR_CREATE_bltu(spot->context, opnd_create_instr(skip), REG(left), REG(right)));
    emit_body(spot);
    emit(spot, skip);
}

bool needs_a_successor(instr_t *instr)
{
    return false;
}

bool is_marker(instr_t *instr)
{
    return (word_of(instr) & MARK_MASK) == MARK;
}

struct marker read_marker(const dr_mcontext_t *state, app_pc pc)
{
    return (struct marker){word_at(pc) >> 20, (const char *)state->a1, state->a2};
}
