/* Feeding the cache simulator. Without one, nothing here has any effect. */
#include "client.h"
#include "drutil.h"

const char *simulator_path;
static struct sim *simulator;

void begin_tracing_process(void)
{
    if (simulator_path)
        simulator = sim_open(simulator_path);
}

static void take_buffer(struct local *local)
{
    local->hot->cursor = local->simulated->cursor;
    local->hot->full = local->simulated->full;
}

/* The simulator knows a thread and its open regions by the record of their tally. */
static struct sim_thread *hand_over(struct local *local)
{
    local->simulated->cursor = local->hot->cursor;
    local->simulated->context = local->thread->tally;
    return local->simulated;
}

void begin_tracing_thread(struct local *local)
{
    if (simulator) {
        local->simulated = sim_thread_begin(simulator, local->thread->tally);
        take_buffer(local);
    }
}

void end_tracing_thread(struct local *local)
{
    if (local->simulated)
        sim_thread_end(hand_over(local));
    local->simulated = NULL;
}

void drain_trace(struct local *local)
{
    if (local->simulated) {
        sim_drain(hand_over(local));
        take_buffer(local);
    }
}

void drain_if_full(struct local *local)
{
    if (local->hot->cursor >= local->hot->full)
        drain_trace(local);
}

void flush_trace(struct local *local)
{
    if (local->simulated) {
        sim_flush(hand_over(local));
        take_buffer(local);
    }
}

void trace(struct local *local, uint64_t address, uint32_t tag, uint32_t shape)
{
    *local->hot->cursor++ = (struct sim_access){address, tag, shape};
}

static void on_full_buffer(void)
{
    drain_trace(current_local());
}

static void emit_drain(const struct spot *spot)
{
    dr_insert_clean_call(spot->context, spot->block, spot->instr, on_full_buffer, false, 0);
}

void emit_room_check(const struct spot *spot)
{
    bool has_accesses = false;
    for (instr_t *instr = spot->instr; instr; instr = instr_get_next_app(instr))
        has_accesses |= instr_reads_memory(instr) || instr_writes_memory(instr);
    if (!has_accesses)
        return;
    reg_id_t cursor = borrow(spot), full = borrow(spot);
    emit_read_hot(spot, cursor, offsetof(struct hot, cursor));
    emit_read_hot(spot, full, offsetof(struct hot, full));
    emit_if_at_least(spot, cursor, full, emit_drain);
    give_back(spot, full);
    give_back(spot, cursor);
}

/* Overwrites `value`. */
static void emit_record(const struct spot *spot, reg_id_t value, reg_id_t cursor, uint64_t tag)
{
    void *context = spot->context;
    opnd_t tag_field = OPND_CREATE_MEMPTR(cursor, offsetof(struct sim_access, tag));
    emit_read_hot(spot, cursor, offsetof(struct hot, cursor));
    emit(spot, XINST_CREATE_store(context, OPND_CREATE_MEMPTR(cursor, 0), REG(value)));
    emit_constant(spot, value, tag);
    emit(spot, XINST_CREATE_store(context, tag_field, REG(value)));
    emit(spot, XINST_CREATE_add(context, REG(cursor), SMALL(sizeof(struct sim_access))));
    emit_write_hot(spot, offsetof(struct hot, cursor), cursor);
}

void emit_trace_operand(const struct spot *spot, reg_id_t value)
{
    reg_id_t cursor = borrow(spot);
    emit_record(spot, value, cursor, 0);
    give_back(spot, cursor);
}

void emit_trace_address(const struct spot *spot, opnd_t memory, uint32_t tag, uint32_t shape)
{
    reg_id_t address = borrow(spot), scratch = borrow(spot), swap = DR_REG_NULL;
    drreg_restore_app_values(spot->context, spot->block, spot->instr, memory, &swap);
    bool is_known = drutil_insert_get_mem_addr(spot->context, spot->block, spot->instr, memory,
                                               address, scratch);
    DR_ASSERT(is_known);
    emit_record(spot, address, scratch, (uint64_t)shape << 32 | tag);
    if (swap != DR_REG_NULL)
        give_back(spot, swap);
    give_back(spot, scratch);
    give_back(spot, address);
}

static void emit_plain_access(const struct spot *spot, opnd_t memory, enum sim_kind kind)
{
    uint bytes = opnd_is_memory_reference(memory) ? opnd_size_in_bytes(opnd_get_size(memory)) : 0;
    if (bytes && bytes <= SIM_MAX_BYTES) /* larger ones only save and restore registers */
        emit_trace_address(spot, memory, SIM_TAG(spot->site, bytes, kind), 0);
}

static bool also_writes(instr_t *instr, opnd_t memory)
{
    for (int i = 0; i < instr_num_dsts(instr); i++)
        if (opnd_same(instr_get_dst(instr, i), memory))
            return true;
    return false;
}

void emit_plain_accesses(const struct spot *spot, enum sim_kind store_kind)
{
    instr_t *instr = spot->instr;
    if (instr_is_prefetch(instr))
        return;
    for (int i = 0; instr_reads_memory(instr) && i < instr_num_srcs(instr); i++)
        if (!also_writes(instr, instr_get_src(instr, i)))
            emit_plain_access(spot, instr_get_src(instr, i), SIM_LOAD);
    for (int i = 0; i < instr_num_dsts(instr); i++)
        emit_plain_access(spot, instr_get_dst(instr, i), store_kind);
}

opnd_t memory_operand(instr_t *instr)
{
    for (int i = 0; i < instr_num_dsts(instr); i++)
        if (opnd_is_memory_reference(instr_get_dst(instr, i)))
            return instr_get_dst(instr, i);
    for (int i = 0; i < instr_num_srcs(instr); i++)
        if (opnd_is_memory_reference(instr_get_src(instr, i)))
            return instr_get_src(instr, i);
    return opnd_create_null();
}

enum sim_kind access_kind(instr_t *instr)
{
    return instr_writes_memory(instr) ? SIM_STORE : SIM_LOAD;
}
