/* Describing each block of the program in the journal, and counting its executions. */
#include "client.h"

#define NAME_BYTES 255

/* Ours carry a name. Those of the CARM Tool and of SDE's users mark one region without. */
enum { BEGIN = 0x4A1, END = 0x4A2 };
enum { CARM_TOOL_BEGIN = 0xFACE, CARM_TOOL_END = 0xDEAD, SDE_BEGIN = 0x111, SDE_END = 0x222 };

/* Slot `first_slot` counts its executions, and its instructions' counters follow. */
struct block {
    struct record record;
    uint64_t offset, address;
    ref module;
    uint32_t first_slot, first_site;
    uint16_t instruction_count, code_bytes;
    struct instruction {
        uint16_t offset, counters;
    } instructions[]; /* and then the code */
};

static void on_marker(app_pc pc)
{
    dr_mcontext_t state;
    program_state(&state, DR_MC_INTEGER);
    struct marker marker = read_marker(&state, pc);
    bool begins = marker.id == BEGIN || marker.id == CARM_TOOL_BEGIN || marker.id == SDE_BEGIN;
    bool ends = marker.id == END || marker.id == CARM_TOOL_END || marker.id == SDE_END;
    if (!begins && !ends)
        return;
    bool is_named = marker.id == BEGIN || marker.id == END;
    char name[NAME_BYTES + 1];
    dr_snprintf(name, sizeof name, "%s", is_named ? marker.name : "roi");
    name[NAME_BYTES] = 0;
    struct local *local = current_local();
    drain_trace(local);
    if (begins)
        open_region(local->thread, text_record(name), is_named && marker.parallel);
    else
        close_region(local->thread, text_record(name));
}

/* Code that is in no file keeps its address for an offset. */
static ref locate(app_pc pc, uint64_t *offset)
{
    ref path = 0;
    *offset = (uint64_t)pc;
    module_data_t *module = dr_lookup_module(pc);
    if (!module)
        return 0;
    for (uint i = 0; i < module->num_segments; i++) {
        module_segment_data_t *segment = &module->segments[i];
        if (segment->start <= pc && pc < segment->end) {
            *offset = pc - segment->start + segment->offset;
            path = text_record(module->full_path);
        }
    }
    dr_free_module_data(module);
    return path;
}

static void describe_instructions(struct block *block, instrlist_t *list, app_pc start)
{
    uint32_t slots = 1;
    for (instr_t *instr = instrlist_first_app(list); instr; instr = instr_get_next_app(instr)) {
        struct instruction described = {instr_get_app_pc(instr) - start, element_counters(instr)};
        block->instructions[block->instruction_count++] = described;
        slots += described.counters;
    }
    block->first_slot = take(&journal->slots, slots, TALLY_SLOTS, TOO_MUCH_CODE);
    if (simulator_path)
        block->first_site =
            take(&journal->sites, block->instruction_count, SIM_MAX_SITES, TOO_MUCH_CODE);
}

/* The same code gets the same record in every process, and whenever it is translated again. */
static struct block *block_record(void *context, instrlist_t *list)
{
    instr_t *last = instrlist_last_app(list);
    app_pc start = instr_get_app_pc(instrlist_first_app(list));
    size_t code_bytes = instr_get_app_pc(last) + instr_length(context, last) - start;
    uint64_t offset;
    ref module = locate(start, &offset);
    /* The simulator finds arrays' names from the address at which their module was loaded. */
    uint64_t place =
        hash_word(hash_word(BLOCK_RECORD, module), simulator_path ? (uint64_t)start : 0);
    uint64_t key = hash_bytes(hash_word(place, offset), start, code_bytes);
    struct block *block = find_record(key);
    if (block)
        return block;

    size_t count = 0;
    for (instr_t *instr = instrlist_first_app(list); instr; instr = instr_get_next_app(instr))
        count++;
    block = new_record(BLOCK_RECORD, key,
                       sizeof *block + count * sizeof(struct instruction) + code_bytes);
    block->offset = offset;
    block->address = (uint64_t)start;
    block->module = module;
    block->code_bytes = code_bytes;
    describe_instructions(block, list, start);
    __builtin_memcpy(block->instructions + count, start, code_bytes);
    return publish_record(block);
}

/* A block is counted as a whole, so it ends at a marker. */
static dr_emit_flags_t shape_block(void *context, void *tag, instrlist_t *list, bool for_trace,
                                   bool translating)
{
    instr_t *last = instrlist_first_app(list);
    while (last && instr_get_next_app(last) && !is_marker(last))
        last = instr_get_next_app(last);
    for (instr_t *next; last && (next = instr_get_next_app(last));) {
        instrlist_remove(list, next);
        instr_destroy(context, next);
    }
    if (last && needs_a_successor(last))
        instrlist_meta_append(list, INSTR_CREATE_label(context));
    return DR_EMIT_DEFAULT;
}

static dr_emit_flags_t find_block(void *context, void *tag, instrlist_t *list, bool for_trace,
                                  bool translating, void **block)
{
    *block = instrlist_first_app(list) ? block_record(context, list) : NULL;
    return DR_EMIT_DEFAULT;
}

static dr_emit_flags_t instrument(void *context, void *tag, instrlist_t *list, instr_t *instr,
                                  bool for_trace, bool translating, void *record)
{
    const struct block *block = record;
    if (!block)
        return DR_EMIT_DEFAULT;
    struct spot spot = {context, list, instr, block->first_slot + 1, block->first_site};
    for (instr_t *earlier = instr; (earlier = instr_get_prev_app(earlier)); spot.site++)
        spot.slot += block->instructions[spot.site - block->first_site].counters;

    if (instr == instrlist_first_app(list)) {
        emit_add_to_counter(&spot, block->first_slot, SMALL(1));
        if (simulator_path)
            emit_room_check(&spot);
    }
    emit_element_counts(&spot);
    if (!instr_is_app(instr))
        return DR_EMIT_DEFAULT;
    if (simulator_path)
        emit_accesses(&spot);
    if (is_marker(instr))
        emit_call(&spot, on_marker, (uint64_t)instr_get_app_pc(instr), 0);
    return DR_EMIT_DEFAULT;
}

void register_block_events(void)
{
    drmgr_register_bb_app2app_event(shape_block, NULL);
    drmgr_register_bb_instrumentation_event(find_block, instrument, NULL);
}
