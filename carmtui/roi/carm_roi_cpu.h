/* Part of carm_roi.h: what differs between architectures.
 *
 * A mark has no effect on the program. While it executes, three registers hold the region's key,
 * the address of its name, and 1 if the thread is in an OpenMP parallel section (0 at an end):
 *
 *     x86-64   mov ebx, ID; fs addr32 nop      an SSC mark    rax, rdx, rcx
 *     AArch64  mov x9, ID; msub xzr, x1, x3, x24               x0,  x1,  x2
 *     RISC-V   slti zero, zero, ID             a custom hint  a0,  a1,  a2
 *
 * System calls are made directly: they need no feature macros, and leave errno alone.
 */
#pragma GCC system_header

#define CARM_ROI_BEGIN 0x4A1
#define CARM_ROI_END 0x4A2

#if defined(__x86_64__)

#define CARM_ROI_MARK(id, key, name, parallel)                            \
    __asm__ __volatile__(".byte 0xbb; .long %c0; .byte 0x64, 0x67, 0x90"  \
                         : : "i"(id), "a"(key), "d"(name), "c"(parallel) : "rbx", "memory")

enum {
    CARM_ROI_READ = 0, CARM_ROI_CLOSE = 3, CARM_ROI_MMAP = 9, CARM_ROI_MADVISE = 28,
    CARM_ROI_GETPID = 39, CARM_ROI_GETPPID = 110, CARM_ROI_CLOCK_GETTIME = 228,
    CARM_ROI_OPENAT = 257, CARM_ROI_READLINKAT = 267
};

CARM_ROI_CODE __inline__ unsigned long carm_roi_ticks(void) {
    unsigned long low, high;
    __asm__ __volatile__("rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return high << 32 | low;
}

CARM_ROI_CODE __inline__ unsigned long carm_roi_thread(void) {
    unsigned long pointer;
    __asm__ __volatile__("{mov %%fs:0, %0|mov %0, qword ptr fs:0}" : "=r"(pointer));
    return pointer;
}

CARM_ROI_CODE long carm_roi_syscall(long number, long a, long b, long c, long d, long e) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ __volatile__("syscall" : "+a"(number)
                         : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                         : "rcx", "r11", "memory");
    return number;
}

#else

#if defined(__aarch64__)
#define CARM_ROI_ARGUMENT(n) __asm__("x" #n)
#define CARM_ROI_NUMBER __asm__("x8")
#define CARM_ROI_ASM_SYSCALL "svc 0"
#define CARM_ROI_ASM_TICKS "mrs %0, cntvct_el0"
#define CARM_ROI_ASM_THREAD "mrs %0, tpidr_el0"
#define CARM_ROI_ASM_MARK "mov x9, %0; .inst 0x9b03e03f"
#define CARM_ROI_MARK_CLOBBERS "x9", "memory"
#else
#define CARM_ROI_ARGUMENT(n) __asm__("a" #n)
#define CARM_ROI_NUMBER __asm__("a7")
#define CARM_ROI_ASM_SYSCALL "ecall"
#define CARM_ROI_ASM_TICKS "rdtime %0"
#define CARM_ROI_ASM_THREAD "mv %0, tp"
#define CARM_ROI_ASM_MARK "slti zero, zero, %0"
#define CARM_ROI_MARK_CLOBBERS "memory"
#endif

#define CARM_ROI_MARK(id, key, name, parallel)                                       \
    do {                                                                             \
        register unsigned long first CARM_ROI_ARGUMENT(0) = key;                     \
        register const char *second CARM_ROI_ARGUMENT(1) = name;                     \
        register unsigned long third CARM_ROI_ARGUMENT(2) = parallel;                \
        __asm__ __volatile__(CARM_ROI_ASM_MARK                                       \
                             : : "i"(id), "r"(first), "r"(second), "r"(third)        \
                             : CARM_ROI_MARK_CLOBBERS);                              \
    } while (0)

enum {
    CARM_ROI_READ = 63, CARM_ROI_CLOSE = 57, CARM_ROI_MMAP = 222, CARM_ROI_MADVISE = 233,
    CARM_ROI_GETPID = 172, CARM_ROI_GETPPID = 173, CARM_ROI_CLOCK_GETTIME = 113,
    CARM_ROI_OPENAT = 56, CARM_ROI_READLINKAT = 78
};

CARM_ROI_CODE __inline__ unsigned long carm_roi_ticks(void) {
    unsigned long ticks;
    __asm__ __volatile__(CARM_ROI_ASM_TICKS : "=r"(ticks) : : "memory");
    return ticks;
}

CARM_ROI_CODE __inline__ unsigned long carm_roi_thread(void) {
    unsigned long pointer;
    __asm__ __volatile__(CARM_ROI_ASM_THREAD : "=r"(pointer));
    return pointer;
}

CARM_ROI_CODE long carm_roi_syscall(long number, long a, long b, long c, long d, long e) {
    register long call CARM_ROI_NUMBER = number;
    register long r0 CARM_ROI_ARGUMENT(0) = a, r1 CARM_ROI_ARGUMENT(1) = b;
    register long r2 CARM_ROI_ARGUMENT(2) = c, r3 CARM_ROI_ARGUMENT(3) = d;
    register long r4 CARM_ROI_ARGUMENT(4) = e, r5 CARM_ROI_ARGUMENT(5) = 0;
    __asm__ __volatile__(CARM_ROI_ASM_SYSCALL : "+r"(r0)
                         : "r"(call), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5) : "memory");
    return r0;
}

#endif
