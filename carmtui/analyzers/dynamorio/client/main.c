/* The client's entry, and the lives of processes and threads.
 *
 * Its arguments are the path of the journal, and to simulate caches that of the simulator's ledger.
 */
#include <asm-generic/signal-defs.h>
#include <linux/mman.h>
#include <linux/sched.h>
#include <sys/syscall.h>

#include "client.h"

#define BORROWED_REGISTERS 6
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_vfork
#define SYS_vfork (-2)
#endif

static int local_field;
static process_id_t own_pid;
/* DynamoRIO does not say who made a thread, so they are made one at a time, and told here. */
static struct thread *creator;
static uint64_t blocked_by_creator;

/* DynamoRIO starts a thread with no signal blocked, where the kernel hands on its creator's mask.
 * posix_spawn resets only the handlers of blocked signals, so it would do other work. */
static void swap_blocked_signals(void *context, const uint64_t *wanted, uint64_t *present)
{
#ifdef HAS_SYSCALL_AS_APP
    dr_invoke_syscall_as_app(context, SYS_rt_sigprocmask, 4, (reg_t)SIG_SETMASK, wanted, present,
                             sizeof(uint64_t));
#endif
}

static struct local *local_of(void *context)
{
    return drmgr_get_tls_field(context, local_field);
}

struct local *current_local(void)
{
    return local_of(dr_get_current_drcontext());
}

static void adopt(struct local *local, struct thread *thread)
{
    local->thread = thread;
    local->hot->to_counters = &thread->to_counters;
    local->pid = dr_get_process_id();
    local->shares_memory_with_parent = local->pid != own_pid;
    begin_tracing_thread(local);
}

static void on_thread_start(void *context)
{
    struct local *local = dr_thread_alloc(context, sizeof *local);
    *local =
        (struct local){.hot = (void *)((char *)dr_get_dr_segment_base(hot_segment) + hot_offset)};
    drmgr_set_tls_field(context, local_field, local);
    struct thread *made_by = __atomic_load_n(&creator, __ATOMIC_ACQUIRE);
    adopt(local, made_by ? begin_thread(made_by) : first_thread_of_process(dr_get_process_id()));
    local->signals_to_block = made_by ? blocked_by_creator : 0;
    __atomic_store_n(&creator, NULL, __ATOMIC_RELEASE);
}

static void on_thread_end(void *context)
{
    struct local *local = local_of(context);
    /* A forked child is also told of its parent's threads, and a vfork's parent of its child. */
    if (local->pid == dr_get_process_id() && !local->is_executing) {
        end_tracing_thread(local);
        end_thread(local->thread);
    }
    dr_thread_free(context, local, sizeof *local);
}

static void on_fork(void *context)
{
    struct local *local = local_of(context);
    own_pid = dr_get_process_id();
    creator = NULL;
    begin_tracing_process();
    adopt(local, begin_thread(local->thread));
}

static bool is_exec(int number)
{
    return number == SYS_execve || number == SYS_execveat;
}

static bool is_clone(int number)
{
    return number == SYS_clone || number == SYS_clone3 || number == SYS_vfork;
}

static bool wants_system_call(void *context, int number)
{
    return simulator_path || is_exec(number) || is_clone(number) || number == SYS_mlockall ||
           number == SYS_rt_sigprocmask;
}

/* DynamoRIO takes every child that shares our memory for a thread. */
static bool makes_a_thread(void *context, int number)
{
    uint64_t flags = number == SYS_vfork ? CLONE_VM : dr_syscall_get_param(context, 0);
    if (number == SYS_clone3 && !dr_safe_read((void *)flags, sizeof flags, &flags, NULL))
        return false;
    return (flags & CLONE_VM) != 0; /* some versions' bool is a char */
}

static bool before_system_call(void *context, int number)
{
    struct local *local = local_of(context);
    bool ends_image = number == SYS_exit_group || is_exec(number);
    if (ends_image && !local->shares_memory_with_parent)
        flush_trace(local);
    else
        drain_trace(local);

    /* Only now, as DynamoRIO clears the mask after it has told us of the thread. */
    if (local->signals_to_block)
        swap_blocked_signals(context, &local->signals_to_block, NULL);
    local->signals_to_block = 0;
    if (number == SYS_mlockall) /* which would otherwise fill in the whole journal */
        dr_syscall_set_param(context, 0, dr_syscall_get_param(context, 0) | MCL_ONFAULT);
    local->is_creating = is_clone(number) && makes_a_thread(context, number);
    while (local->is_creating && !__sync_bool_compare_and_swap(&creator, NULL, local->thread))
        dr_thread_yield();
    if (local->is_creating)
        swap_blocked_signals(context, NULL, &blocked_by_creator);
    if (is_exec(number)) {
        local->is_executing = true;
        local->thread->executing_pid = local->pid;
        end_tracing_thread(local);
    }
    return true;
}

static void after_system_call(void *context, int number)
{
    struct local *local = local_of(context);
    if (local->is_creating && (ptr_int_t)dr_syscall_get_result(context) < 0)
        __atomic_store_n(&creator, NULL, __ATOMIC_RELEASE);
    if (local->is_executing) { /* the exec failed */
        local->thread->executing_pid = 0;
        begin_tracing_thread(local);
    }
    local->is_creating = local->is_executing = false;
}

DR_EXPORT void dr_client_main(client_id_t id, int count, const char *arguments[])
{
    drreg_options_t registers = {sizeof registers, BORROWED_REGISTERS};
    dr_set_client_name("carmtui", "the carmtui project");
    open_journal(arguments[1]);
    simulator_path = count > 2 ? arguments[2] : NULL;
    own_pid = dr_get_process_id();
    begin_tracing_process();

    bool is_ready =
        drmgr_init() && drreg_init(&registers) == DRREG_SUCCESS &&
        dr_raw_tls_calloc(&hot_segment, &hot_offset, sizeof(struct hot) / sizeof(void *), 0);
    DR_ASSERT(is_ready);
    local_field = drmgr_register_tls_field();
    drmgr_register_thread_init_event(on_thread_start);
    drmgr_register_thread_exit_event(on_thread_end);
    dr_register_fork_init_event(on_fork);
#ifdef dr_register_filter_syscall_event /* newer versions forbid it with a macro */
    drmgr_register_filter_syscall_event(wants_system_call);
#else
    dr_register_filter_syscall_event(wants_system_call);
#endif
    drmgr_register_pre_syscall_event(before_system_call);
    drmgr_register_post_syscall_event(after_system_call);
    register_block_events();
}
