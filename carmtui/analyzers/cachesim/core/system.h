/* Linux without libc, which belongs to the analysed program and must not be re-entered. */
#ifndef CARM_SYSTEM_H
#define CARM_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

#include "ledger.h"

#define INLINE static inline __attribute__((always_inline, unused))
#define OUTLINE static __attribute__((noinline, unused))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#if defined(__x86_64__)
enum { CLOSE = 3, MMAP = 9, MUNMAP = 11, YIELD = 24, MADVISE = 28, AFFINITY = 204, CLOCK = 228,
       EXIT = 231, OPENAT = 257 };
#else
enum { OPENAT = 56, CLOSE = 57, EXIT = 94, CLOCK = 113, AFFINITY = 123, YIELD = 124, MUNMAP = 215,
       MMAP = 222, MADVISE = 233 };
#endif
enum { AT_CWD = -100, OPEN_READ_WRITE = 02000002, READ_WRITE = 3, SHARED = 1,
       PRIVATE_UNRESERVED = 0x4022, ADVISE_HUGE = 14, ADVISE_SMALL = 15, ADVISE_NO_DUMP = 16 };
enum { FAULT_STATUS = 125, HUGE_PAGE = 2 << 20, THREAD_CLOCK = 3 };

INLINE long system_call(long number, long a, long b, long c, long d, long e)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall" : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
        x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
    __asm__ volatile("svc 0" : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#else
    register long a7 __asm__("a7") = number, a0 __asm__("a0") = a, a1 __asm__("a1") = b,
        a2 __asm__("a2") = c, a3 __asm__("a3") = d, a4 __asm__("a4") = e, a5 __asm__("a5") = 0;
    __asm__ volatile("ecall" : "+r"(a0)
                     : "r"(a7), "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5) : "memory");
    return a0;
#endif
}

INLINE uint64_t thread_cpu_ns(void)
{
    long time[2] = {0};
    system_call(CLOCK, THREAD_CLOCK, (long)time, 0, 0, 0);
    return time[0] * 1000000000 + time[1];
}

OUTLINE __attribute__((noreturn)) void give_up(struct ledger *ledger, enum fault fault)
{
    if (ledger)
        ledger->fault = fault;
    for (;;)
        system_call(EXIT, FAULT_STATUS, 0, 0, 0, 0);
}

/* Zeroed memory, of which only the pages that are touched cost anything. */
OUTLINE void *allocate(struct ledger *ledger, size_t bytes)
{
    long address = system_call(MMAP, 0, bytes, READ_WRITE, PRIVATE_UNRESERVED, -1);
    if (address < 0)
        give_up(ledger, FAULT_NO_MEMORY);
    system_call(MADVISE, address, bytes, ADVISE_SMALL, 0, 0);
    return (void *)address;
}

/* The same for a table that will be full: huge pages spare it page faults and TLB misses. */
OUTLINE void *allocate_dense(struct ledger *ledger, size_t bytes)
{
    if (bytes < HUGE_PAGE)
        return allocate(ledger, bytes);
    long address = ((long)allocate(ledger, bytes + HUGE_PAGE) + HUGE_PAGE - 1) & -HUGE_PAGE;
    system_call(MADVISE, address, bytes, ADVISE_HUGE, 0, 0);
    return (void *)address;
}

INLINE void release(void *memory, size_t bytes)
{
    system_call(MUNMAP, (long)memory, bytes, 0, 0, 0);
}

INLINE int is_locked(int *lock) { return __atomic_load_n(lock, __ATOMIC_RELAXED); }

/* A lock is held for microseconds, unless its holder has lost the CPU. */
INLINE void lock(int *lock)
{
    unsigned spins = 0;
    while (is_locked(lock) || __atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE))
        if (++spins % 16384 == 0)
            system_call(YIELD, 0, 0, 0, 0, 0);
}

INLINE void unlock(int *lock) { __atomic_store_n(lock, 0, __ATOMIC_RELEASE); }

#endif
