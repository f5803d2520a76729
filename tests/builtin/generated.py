"""Random programs in assembly, and the oracle for them: single-stepping.

They keep values in every register and in the flags across every kind of branch, and below the stack
pointer, and print all of it. r15 counts loops; r14 points to the data.
"""

import os
import random
import subprocess
from collections import Counter
from pathlib import Path

from carmtui.analyzers.builtin import ptrace
from carmtui.analyzers.builtin.maps import Maps

REGISTERS = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", *(f"r{n}" for n in range(8, 14)))
CONDITIONS = (
    "o",
    "no",
    "b",
    "ae",
    "e",
    "ne",
    "be",
    "a",
    "s",
    "ns",
    "p",
    "np",
    "l",
    "ge",
    "le",
    "g",
)
FUNCTIONS = 5

_START = """
    .intel_syntax noprefix
    .bss
data: .zero 4096
    .data
timer: .quad 0, {interval}, 0, {interval}
action: .quad 0, 0x04000000, 0, 0
    .text
    .globl _start
_start:
    lea rax, [rip + handler]; mov [rip + action], rax
    lea rax, [rip + restorer]; mov [rip + action + 16], rax
    mov eax, 13; mov edi, 14; lea rsi, [rip + action]; xor edx, edx; mov r10d, 8; syscall
    mov eax, 38; xor edi, edi; lea rsi, [rip + timer]; syscall
    {mark}
    lea r14, [rip + data]
    {values}
    mov r15d, {rounds}
1:  call function0
    dec r15; jnz 1b
    {results}
    mov eax, 1; mov edi, 1; mov rsi, r14; mov edx, 1024; syscall
    mov eax, 60; xor edi, edi; syscall
"""
# It comes last, so that its counts can be told from the program's.
_HANDLER = """
handler: nop; ret
restorer: mov eax, 15; syscall
"""


class Generator:
    def __init__(self, seed, makes_syscalls=True):
        self.syscall = "syscall" if makes_syscalls else "nop"
        self.random = random.Random(seed)
        self.labels = 0

    def program(self, rounds=1, interval_us=0, is_marked=False):
        start = _START.format(
            interval=interval_us,
            rounds=rounds,
            mark="mov ebx, 0xFACE; .byte 0x64, 0x67, 0x90" if is_marked else "",
            values="; ".join(f"mov {r}, {self.random.getrandbits(63)}" for r in REGISTERS),
            results="; ".join(f"mov [r14 + {512 + 8 * i}], {r}" for i, r in enumerate(REGISTERS)),
        )
        functions = (f"function{n}:\n{self.sequence(n, 2)}\nret" for n in range(FUNCTIONS))
        return "\n".join((start, *functions, "releasing: adc rax, [rsp + 8]; ret 8", _HANDLER))

    def sequence(self, function, depth):
        pieces = (self.plain, self.plain, self.choice, self.loop, self.call, self.rare)
        chosen = self.random.choices(pieces if depth else pieces[:1], k=self.random.randint(1, 6))
        return "\n".join(piece(function, depth - 1) for piece in chosen)

    def label(self):
        self.labels += 1
        return f".L{self.labels}"

    def plain(self, *_):
        a, b = self.random.sample(REGISTERS, 2)
        offset, condition = self.random.randrange(0, 256, 8), self.random.choice(CONDITIONS)
        memory = self.random.choice((f"[r14 + {offset}]", f"[rip + data + {offset}]"))
        operation = self.random.choice(("add", "sub", "adc", "sbb", "cmp", "xchg", "mov"))
        return self.random.choice(
            (
                f"{operation} {a}, {b}",
                f"{operation} {a}, {memory}",
                f"{operation} {memory}, {a}",
                f"add qword ptr {memory}, {self.random.choice((3, 70000))}",
                f"lea {a}, [{a} + {b} * 2 + 7]",
                f"cmov{condition} {a}, {b}",
                f"inc {a}",
                f"add ah, {memory.replace('r14', 'rip + data')}",
                f"movq xmm1, {a}; addsd xmm1, {memory}; movq {b}, xmm1",
                f"push {a}; pop {b}",
            )
        )

    def choice(self, function, depth):
        other, end = self.label(), self.label()
        return (
            f"j{self.random.choice(CONDITIONS)} {other}\n{self.sequence(function, depth)}\n"
            f"jmp {end}\n{other}:\n{self.sequence(function, depth)}\n{end}:"
        )

    def loop(self, function, depth):
        top, step = self.label(), self.random.choice(("dec r15", "sub r15, 1"))
        body = self.sequence(function, self.random.choice((0, depth)))
        turns = self.random.randint(1, 3 if "\n.L" in body or "call" in body else 20)
        return f"push r15; mov r15d, {turns}\n{top}:\n{body}\n{step}; jnz {top}\npop r15"

    def call(self, function, _):
        if function + 1 == FUNCTIONS:
            return "push rbx; call releasing"
        callee = f"function{self.random.randrange(function + 1, FUNCTIONS)}"
        register, slot = self.random.choice(REGISTERS), "[rip + data + 2048]"
        through_memory = f"push rax; lea rax, [rip + {callee}]; mov {slot}, rax; pop rax"
        return self.random.choice(
            (
                f"call {callee}",
                f"{through_memory}; call {slot}",
                f"{through_memory}; call [r14 + 2048]",
                f"{through_memory}; push qword ptr {slot}; call [rsp]; lea rsp, [rsp + 8]",
            )
        ).replace("rax", register)

    def rare(self, *_):
        label, register = self.label(), self.random.choice(REGISTERS)
        count = self.random.randint(0, 9)
        return self.random.choice(
            (
                f"mov [rsp - 8], {register}; lea {register}, [rip + {label}]; jmp {register}\n"
                f"ud2\n{label}: mov {register}, [rsp - 8]",
                f"mov ecx, {count + 1}\n{label}: adc rax, rcx; loop {label}",
                f"mov ecx, {count % 2}; jrcxz {label}; not rax\n{label}:",
                f"mov ecx, {count}; mov rsi, r14; lea rdi, [r14 + 128]; rep movsq; "
                "mov esi, 1; mov edi, 2",
                f"mov eax, 24; {self.syscall}; mov ecx, 5; mov r11d, 6",
            )
        )


def single_step(program):
    """How often each instruction runs, by its offset in the file. A `rep` counts once."""
    child = subprocess.Popen(
        [program], stdout=subprocess.DEVNULL, preexec_fn=lambda: ptrace._request(0, 0)
    )
    os.waitpid(child.pid, 0)
    text = Maps(child.pid).at(ptrace.registers(child.pid).rip)
    code, executions, previous = Path(program).read_bytes(), Counter(), None
    while True:
        offset = ptrace.registers(child.pid).rip - text.start + text.offset
        executions[offset] += offset != previous or code[offset] != 0xF3
        previous = offset
        ptrace.step(child.pid)
        if not os.WIFSTOPPED(os.waitpid(child.pid, 0)[1]):
            child.returncode = 0
            return executions
