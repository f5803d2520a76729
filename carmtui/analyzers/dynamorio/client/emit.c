#include "client.h"

reg_id_t hot_segment;
uint hot_offset;

void emit(const struct spot *spot, instr_t *instr)
{
    instrlist_meta_preinsert(spot->block, spot->instr, instr);
}

void emit_constant(const struct spot *spot, reg_id_t reg, uint64_t value)
{
    instrlist_insert_mov_immed_ptrsz(spot->context, value, REG(reg), spot->block, spot->instr, NULL,
                                     NULL);
}

void emit_read_hot(const struct spot *spot, reg_id_t reg, size_t field)
{
    dr_insert_read_raw_tls(spot->context, spot->block, spot->instr, hot_segment, hot_offset + field,
                           reg);
}

void emit_write_hot(const struct spot *spot, size_t field, reg_id_t reg)
{
    dr_insert_write_raw_tls(spot->context, spot->block, spot->instr, hot_segment,
                            hot_offset + field, reg);
}

#ifdef X86
void emit_add_to_counter(const struct spot *spot, uint32_t slot, opnd_t amount)
{
    void *context = spot->context;
    drreg_reserve_aflags(context, spot->block, spot->instr);
    reg_id_t base = borrow(spot);
    emit_read_hot(spot, base, offsetof(struct hot, to_counters));
    emit(spot, INSTR_CREATE_add(context, REG(base), OPND_CREATE_MEMPTR(base, 0)));
    emit(spot,
         INSTR_CREATE_add(context, OPND_CREATE_MEMPTR(base, slot * sizeof(uint64_t)), amount));
    give_back(spot, base);
    drreg_unreserve_aflags(context, spot->block, spot->instr);
}
#else
void emit_add_to_counter(const struct spot *spot, uint32_t slot, opnd_t amount)
{
    void *context = spot->context;
    reg_id_t base = borrow(spot), scratch = borrow(spot);
    emit_read_hot(spot, base, offsetof(struct hot, to_counters));
    emit(spot, XINST_CREATE_load(context, REG(scratch), OPND_CREATE_MEMPTR(base, 0)));
    emit(spot, XINST_CREATE_add(context, REG(base), REG(scratch)));
    emit_constant(spot, scratch, slot * sizeof(uint64_t));
    emit(spot, XINST_CREATE_add(context, REG(base), REG(scratch)));
    emit(spot, XINST_CREATE_load(context, REG(scratch), OPND_CREATE_MEMPTR(base, 0)));
    emit(spot, XINST_CREATE_add(context, REG(scratch), amount));
    emit(spot, XINST_CREATE_store(context, OPND_CREATE_MEMPTR(base, 0), REG(scratch)));
    give_back(spot, scratch);
    give_back(spot, base);
}
#endif

void emit_call(const struct spot *spot, void *function, uint64_t first, uint64_t second)
{
    dr_insert_clean_call_ex(spot->context, spot->block, spot->instr, function,
                            DR_CLEANCALL_READS_APP_CONTEXT, 2, OPND_CREATE_INTPTR(first),
                            OPND_CREATE_INTPTR(second));
}

void program_state(dr_mcontext_t *state, dr_mcontext_flags_t parts)
{
    state->size = sizeof *state;
    state->flags = parts;
    dr_get_mcontext(dr_get_current_drcontext(), state);
}

reg_id_t borrow(const struct spot *spot)
{
    reg_id_t reg;
    drreg_status_t status =
        drreg_reserve_register(spot->context, spot->block, spot->instr, NULL, &reg);
    DR_ASSERT(status == DRREG_SUCCESS);
    return reg;
}

void give_back(const struct spot *spot, reg_id_t reg)
{
    drreg_unreserve_register(spot->context, spot->block, spot->instr, reg);
}

const char *name_part(instr_t *instr, const char *part)
{
    for (const char *name = decode_opcode_name(instr_get_opcode(instr)); *name; name++) {
        size_t i = 0;
        while (part[i] && name[i] == part[i])
            i++;
        if (!part[i])
            return name + i;
    }
    return NULL;
}
