# The routines that translated code jumps to, inside the analysed process.
#
# Users need no assembler: runtime.json holds the result, and `python -m
# carmtui.analyzers.builtin.assemble` renews it. Capitalised names come from layout.py.
#
# A routine starts with the address of the program's next instruction in r11, and the program's r11
# in its spill slot. It runs on the thread area's stack, since the program's has a red zone.

    .intel_syntax noprefix
    .text

    .set SPILL_RCX, Area.spill + 8 * 1
    .set SPILL_R11, Area.spill + 8 * 11
    .set SIGSTOP, 19

.macro save_registers
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rsp
    mov gs:[Area.saved + Saved.\register], \register
    .endr
    lahf                                # pushf would capture the trap flag of a single step
    seto al
    mov gs:[Area.saved + Saved.flags], rax
    mov rsp, gs:[Area.address]
    add rsp, Area.names
    and rsp, -16
.endm

.macro enter_runtime
    mov gs:[Area.target], r11
    mov r11, gs:[SPILL_R11]
    save_registers
.endm

.macro ask_tracer request
    mov eax, \request
    call ask
.endm


# ---- Short paths. The tracer steps a thread through these when it must know where it stands.

# All of the program's system calls are made here, so no thread sleeps in translated code.
at_syscall:
    syscall
after_syscall:
    mov rcx, gs:[Area.target]
    lea rcx, [rcx + 2]
    mov gs:[SPILL_R11], r11
    mov r11, rcx

# Jump to the translation of r11, leaving the flags alone. Indirect branches hold a copy of this.
lookup:
    mov gs:[SPILL_RCX], rcx
    movzx ecx, r11w
    mov rcx, gs:[RECENT_KEYS + rcx * 8]
    lea rcx, [rcx + r11]
    jrcxz 1f
    jmp gs:[Area.to_missed]
1:  movzx ecx, r11w
    mov rcx, gs:[RECENT_ENTRIES + rcx * 8]
    mov gs:[Area.next], rcx
    mov rcx, gs:[SPILL_RCX]
    mov r11, gs:[SPILL_R11]
    jmp gs:[Area.next]
lookup_end:


# ---- Long paths. Each ends at `finish`, where the tracer can have the thread stop itself.
busy:

# Stop, and let the tracer serve the request in eax. SIGSTOP is the one signal that does this
# whatever the program blocks or handles: int3 would cost it its SIGTRAP handler.
ask:
    mov gs:[Area.request], rax
1:  mov eax, Syscall.GETTID
    syscall
    mov edi, eax
    mov esi, SIGSTOP
    mov eax, Syscall.TKILL
    syscall
    cmp qword ptr gs:[Area.request], 0
    jne 1b                              # a SIGCONT cancelled the stop
    ret

# Where the tracer sends a thread that has all the program's registers, to go on at `target`.
resume:
    save_registers
    mov rbx, gs:[Area.address]
    call choose_bank
    jmp find

missed:
    mov rcx, gs:[SPILL_RCX]
    enter_runtime
find:
    mov rbx, gs:[Area.target]
    mov rsi, gs:[Area.directory]
    mov rcx, [rsi + Directory.count]
    add rsi, Directory.windows - Window.size
1:  add rsi, Window.size
    dec rcx
    js translate
    cmp rbx, [rsi + Window.end]
    jae 1b
    mov rax, rbx
    sub rax, [rsi + Window.start]
    jb 1b
    mov rdx, [rsi + Window.image]
    mov eax, [rdx + rax * 4]            # an image starts with a table of its blocks
    test eax, eax
    jz translate
    add rax, rdx
    mov gs:[Area.next], rax
remember:
    mov rbx, gs:[Area.target]
    mov rax, gs:[Area.next]
    movzx ecx, bx
    neg rbx
    mov gs:[RECENT_KEYS + rcx * 8], rbx
    mov gs:[RECENT_ENTRIES + rcx * 8], rax
    jmp finish

# The program has rewritten the block at r11.
changed:
    enter_runtime
translate:
    ask_tracer Request.LOOKUP
    jmp remember

step:
    enter_runtime
    ask_tracer Request.STEP             # the tracer takes the thread from here
    ud2

system_call:
    enter_runtime
    call simulate_before_syscall
    mov eax, gs:[Area.saved + Saved.rax]
    .irp number, Syscall.MMAP, Syscall.MPROTECT, Syscall.MUNMAP, Syscall.MREMAP, Syscall.PKEY_MPROTECT
    cmp eax, \number
    je 2f
    .endr
    .irp number, Syscall.RT_SIGRETURN, Syscall.SETSID, Syscall.ARCH_PRCTL, Syscall.RSEQ
    cmp eax, \number
    je 4f
    .endr
1:  cmp qword ptr gs:[Area.doorbell], 0
    jne 4f
5:  lea rax, [rip + at_syscall]
    mov gs:[Area.next], rax
    jmp finish
2:  mov rdi, gs:[Area.saved + Saved.rdi]        # does the range hold translated code?
    mov rdx, gs:[Area.saved + Saved.rsi]
    add rdx, rdi
    mov rsi, gs:[Area.directory]
    mov rcx, [rsi + Directory.count]
    add rsi, Directory.windows - Window.size
3:  add rsi, Window.size
    dec rcx
    js 1b
    cmp rdi, [rsi + Window.end]
    jae 3b
    cmp rdx, [rsi + Window.start]
    jbe 3b
4:  ask_tracer Request.SYSCALL
    jmp 5b


# ---- Regions

# An SSC mark, with its id in ebx. For ours, rax is the name's key and rcx the parallel flag.
mark:
    enter_runtime
    call simulate
    mov ebx, gs:[Area.saved + Saved.rbx]
    mov r8, gs:[Area.saved + Saved.rax]
    mov r9, gs:[Area.saved + Saved.rcx]
    mov r10d, 1
    cmp ebx, Mark.BEGIN
    je find_name
    neg r10
    cmp ebx, Mark.END
    je find_name
    xor r8d, r8d                        # the other marks have no name: key 0
    xor r9d, r9d
    .irp id, Mark.CARM_END, Mark.SDE_END
    cmp ebx, \id
    je find_name
    .endr
    neg r10
    .irp id, Mark.CARM_BEGIN, Mark.SDE_BEGIN
    cmp ebx, \id
    je find_name
    .endr
    jmp find

new_name:
    mov gs:[Area.subject], r8
    ask_tracer Request.NAME
find_name:
    mov rbx, gs:[Area.address]
    mov rcx, [rbx + Area.name_count]
    lea rsi, [rbx + Area.names - Name.size]
1:  add rsi, Name.size
    dec rcx
    js new_name
    cmp r8, [rsi + Name.key]
    jne 1b

    mov rax, [rsi + Name.depth]
    add r10, rax
    js find                             # an end without a beginning
    mov [rsi + Name.depth], r10
    or rax, r10
    cmp rax, 1
    jne find                            # it is open both before and after
    mov rax, [rsi + Name.serial_token]
    test r9, r9
    cmovnz rax, [rsi + Name.parallel_token]
    imul rax, r10
    mov rdx, [rsi + Name.active]
    mov [rsi + Name.active], rax
    sub rax, rdx
    lock add [rbx + Area.tokens], rax

    call choose_bank
    mov r10, gs:[Area.dependent_count]
2:  dec r10
    js find
    mov rbx, gs:[Area.dependents + r10 * 8]
    test rbx, rbx
    jz 2b
    call choose_bank
    jmp 2b

# Point the thread whose area is at rbx to the counters for its regions. Its creators may do so at
# the same time. There is no lock: each writer checks afterwards that its key still holds.
choose_bank:
    call region_key
1:  mov rdx, rax
    mov rcx, [rbx + Area.bank_count]
    lea rsi, [rbx + Area.banks - Bank.size]
2:  add rsi, Bank.size
    dec rcx
    js 3f
    cmp rdx, [rsi + Bank.key]
    jne 2b
    mov rax, [rsi + Bank.address]
    mov [rbx + Area.key], rdx
    xchg rax, [rbx + Area.bank]
    call region_key
    cmp rax, rdx
    jne 1b
    ret
3:  mov gs:[Area.subject], rbx
    ask_tracer Request.BANK
    cmp qword ptr [rbx + Area.salt], 0  # 0 once that thread has ended
    jne choose_bank
    ret

region_key:
    mov rax, [rbx + Area.salt]
    mov rcx, rbx
1:  add rax, [rcx + Area.tokens]
    mov rcx, [rcx + Area.creator]
    test rcx, rcx
    jnz 1b
    ret


# ---- The cache simulator

    .set SIM_CURSOR, 0                  # struct sim_thread, in cachesim.h
    .set SIM_FULL, 8
    .set SIM_CONTEXT, 16

.macro call_simulator function
    lea rax, [rip + simulator]
    add rax, [rax + \function]
    call rax
.endm

# The block at r11 has no room for its accesses.
drain:
    enter_runtime
    call simulate
    jmp find

simulate_before_syscall:
    mov eax, gs:[Area.saved + Saved.rax]
    .irp number, Syscall.EXECVE, Syscall.EXECVEAT, Syscall.EXIT_GROUP
    cmp eax, \number
    je 1f
    .endr
    cmp eax, Syscall.EXIT
    jne simulate
    mov rax, gs:[Area.directory]
    cmp qword ptr [rax + Directory.threads], 1
    jne 2f
1:  mov ebx, Simulator.sim_flush
    cmp qword ptr gs:[Area.is_guest], 0
    je simulate_with
2:  mov ebx, Simulator.sim_thread_end
    call simulate_with
    xor eax, eax                        # it begins again, if it goes on after all
    .irp field, sim_thread, cursor, negated_full
    mov gs:[Area.\field], rax
    .endr
    ret

simulate:
    mov ebx, Simulator.sim_drain
# Call the function that rbx names. A thread's first call also sets it up.
simulate_with:
    cmp qword ptr [rip + simulator + Simulator.sim_open], 0
    je 3f
    push rbp
    mov rbp, rsp
    pushf
    cld
    and rsp, -16
    mov rdi, gs:[Area.sim_thread]
    mov rax, gs:[Area.cursor]
    test rdi, rdi
    jnz 2f
    mov rax, gs:[Area.directory]
    mov rdi, [rax + Directory.sim]
    test rdi, rdi
    jnz 1f
    lea rdi, [rip + simulator + Simulator.ledger_path]  # no other thread exists yet
    call_simulator Simulator.sim_open
    mov rdi, rax
    mov rax, gs:[Area.directory]
    mov [rax + Directory.sim], rdi
1:  mov rsi, gs:[Area.key]
    call_simulator Simulator.sim_thread_begin
    mov gs:[Area.sim_thread], rax
    mov rdi, rax
    mov rax, [rdi + SIM_CURSOR]
2:  mov [rdi + SIM_CURSOR], rax
    mov rax, gs:[Area.key]
    mov [rdi + SIM_CONTEXT], rax
    call_simulator rbx
    cmp ebx, Simulator.sim_thread_end
    je 4f
    mov rdi, gs:[Area.sim_thread]
    mov rax, [rdi + SIM_CURSOR]
    mov gs:[Area.cursor], rax
    mov rax, [rdi + SIM_FULL]
    neg rax
    mov gs:[Area.negated_full], rax
4:  lea rsp, [rbp - 8]
    popf
    pop rbp
3:  ret



# ---- The way out, to `next`

ring:
    ask_tracer Request.DOORBELL
finish:
    test byte ptr gs:[Area.doorbell], 1
busy_end:
    jnz ring
    mov rax, gs:[Area.saved + Saved.flags]
    add al, 127
    sahf
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rsp
    mov \register, gs:[Area.saved + Saved.\register]
    .endr
    jmp gs:[Area.next]

    .balign 8
simulator:                              # and its core follows, if there is a simulation
    .zero Simulator.size
