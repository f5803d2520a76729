/* What the parts of the DynamoRIO client share. */
#ifndef CARM_CLIENT_H
#define CARM_CLIENT_H

#include "dr_api.h"
#include "drmgr.h"
#include "drreg.h"

#include "cachesim.h"
#include "threads.h"

/* What instrumented code keeps for each thread, in DynamoRIO's raw thread-local slots. */
struct hot {
    int64_t *to_counters;
    struct sim_access *cursor, *full;
};

/* The rest of what a thread has in its own process. */
struct local {
    struct hot *hot;
    struct thread *thread;
    struct sim_thread *simulated;
    process_id_t pid;
    bool is_creating, is_executing, shares_memory_with_parent;
    uint64_t signals_to_block; /* its creator's, until its first system call */
    reg_t repeats_before, address_before; /* of the x86 string instruction that is running */
};

struct local *current_local(void);

/* emit.c: code to put before one of the program's instructions. */

struct spot {
    void *context;
    instrlist_t *block;
    instr_t *instr;
    uint32_t slot, site; /* this instruction's first counter, and its name in the simulator */
};

#define REG opnd_create_reg
#define SMALL(value) opnd_create_immed_int(value, IF_X86_ELSE(OPSZ_4, OPSZ_12b))

extern reg_id_t hot_segment;
extern uint hot_offset;

void emit(const struct spot *spot, instr_t *instr);
void emit_constant(const struct spot *spot, reg_id_t reg, uint64_t value);
void emit_read_hot(const struct spot *spot, reg_id_t reg, size_t field);
void emit_write_hot(const struct spot *spot, size_t field, reg_id_t reg);
void emit_add_to_counter(const struct spot *spot, uint32_t slot, opnd_t amount);
/* The callee sees the program's own registers through `program_state`. */
void emit_call(const struct spot *spot, void *function, uint64_t first, uint64_t second);
void program_state(dr_mcontext_t *state, dr_mcontext_flags_t parts);
reg_id_t borrow(const struct spot *spot);
void give_back(const struct spot *spot, reg_id_t reg);
/* What follows `part` in the instruction's name, or NULL. */
const char *name_part(instr_t *instr, const char *part);

/* blocks.c */

void register_block_events(void);

/* tracing.c: addresses for the cache simulator */

extern const char *simulator_path; /* NULL unless caches are simulated */

void begin_tracing_process(void);
void begin_tracing_thread(struct local *local);
void end_tracing_thread(struct local *local);
void drain_trace(struct local *local);
void drain_if_full(struct local *local);
void flush_trace(struct local *local);
void trace(struct local *local, uint64_t address, uint32_t tag, uint32_t shape);
void emit_room_check(const struct spot *spot);
void emit_trace_address(const struct spot *spot, opnd_t memory, uint32_t tag, uint32_t shape);
/* The record that follows the address of a compound access. It overwrites `value`. */
void emit_trace_operand(const struct spot *spot, reg_id_t value);
void emit_plain_accesses(const struct spot *spot, enum sim_kind store_kind);
opnd_t memory_operand(instr_t *instr);
enum sim_kind access_kind(instr_t *instr);

/* One file for each architecture supplies the rest. */

struct marker {
    uint32_t id;
    const char *name;
    bool parallel;
};

bool is_marker(instr_t *instr);
struct marker read_marker(const dr_mcontext_t *state, app_pc pc);
/* Whether something is emitted after it, so that it must not be the last of its block. */
bool needs_a_successor(instr_t *instr);
/* For an instruction whose work depends on a mask, a count or the vector length. */
uint32_t element_counters(instr_t *instr);
void emit_element_counts(const struct spot *spot);
void emit_accesses(const struct spot *spot);
/* Puts what `emit_body` emits behind a test that `left` is at least `right`. */
void emit_if_at_least(const struct spot *spot, reg_id_t left, reg_id_t right,
                      void (*emit_body)(const struct spot *));

#endif
