/* Each case prints what its handlers saw. */
#include "cases.h"

#include <errno.h>
#include <execinfo.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <ucontext.h>

#define REGISTER(context, name) (((ucontext_t *)(context))->uc_mcontext.gregs[REG_##name])

static volatile long seen;
static sigjmp_buf recovery;
static char *page;
extern char faulting[], after_fault[], after_int3[], illegal[], dividing[];

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaction(number, &action, 0);
}

static void note(int number, siginfo_t *info, void *context) { seen++; }
static void escape(int number, siginfo_t *info, void *context) { siglongjmp(recovery, 1); }

static void skip(int number, siginfo_t *info, void *context) {
    seen += REGISTER(context, RIP) == (long)faulting && REGISTER(context, R11) == 11;
    REGISTER(context, RIP) = (long)after_fault;
    REGISTER(context, RAX) = (long)info->si_addr;
}

CASE(edit_context) { /* 1 FLOP before the fault and 1 after; the one between is skipped */
    long sum = 0;
    handle(SIGSEGV, skip, 0);
    for (volatile int i = 0; i < 100; i++) {
        long result;
        __asm__ volatile("mov $11, %%r11; addsd %%xmm0, %%xmm0; faulting: mov 8, %%rax;"
                         "addsd %%xmm0, %%xmm0; after_fault: addsd %%xmm0, %%xmm0"
                         : "=a"(result) : : "r11", "xmm0");
        sum += result;
    }
    printf("%ld %ld\n", seen, sum);
}

static void unprotect(int number, siginfo_t *info, void *context) {
    seen++;
    mprotect((void *)((long)info->si_addr & -4096), 4096, PROT_READ | PROT_WRITE);
}

CASE(retry) { /* 4096 FLOPs, in a loop that faults in mid-turn */
    handle(SIGSEGV, unprotect, 0);
    volatile double *values = mmap(0, 9 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 3; i < 4099; i++) values[i] += 1;
    mprotect((void *)values, 9 * 4096, PROT_NONE);
    void *to = (void *)values;
    long size = 5 * 4096;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(1) : "memory");
    printf("%ld\n", seen);
}

static void check_int3(int number, siginfo_t *info, void *context) {
    seen += REGISTER(context, RIP) == (long)after_int3;
    printf("%d %d\n", number, info->si_code); /* new code runs while SIGTRAP is blocked */
}

CASE(traps) {
    handle(SIGTRAP, check_int3, 0);
    for (volatile int i = 0; i < 3; i++) __asm__ volatile("int3; after_int3: nop");
    raise(SIGTRAP);
    signal(SIGTRAP, SIG_IGN);
    printf("%ld %g\n", seen, strtod("1.5", 0));
    raise(SIGTRAP);
}

static void check_address(int number, siginfo_t *info, void *context) {
    char *expected = number == SIGILL ? illegal : number == SIGFPE ? dividing : page;
    printf("%d %d %d\n", number, info->si_addr == expected, REGISTER(context, RIP) == (long)expected);
    siglongjmp(recovery, 1);
}

CASE(bad_instructions) {
    handle(SIGILL, check_address, 0);
    handle(SIGFPE, check_address, 0);
    handle(SIGSEGV, check_address, 0);
    if (!sigsetjmp(recovery, 1)) __asm__ volatile("nop; illegal: .byte 0x06");
    if (!sigsetjmp(recovery, 1)) __asm__ volatile("xor %%ecx, %%ecx; dividing: div %%ecx" ::: "rax", "rcx", "rdx");
    if (!sigsetjmp(recovery, 1)) __asm__ volatile("call *%0" : : "r"(page));
    page = malloc(16);
    if (!sigsetjmp(recovery, 1)) __asm__ volatile("call *%0" : : "r"(page));
}

static APART void descend(void) {
    descend();
    seen++;
}

CASE(stack_overflow) {
    stack_t other = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    sigaltstack(&other, 0);
    handle(SIGSEGV, escape, SA_ONSTACK);
    for (int i = 0; i < 2; i++)
        if (!sigsetjmp(recovery, 1)) descend();
    puts("recovered");
}

static void look_back(int number, siginfo_t *info, void *context) {
    void *frames[32];
    seen = backtrace(frames, 32);
}

CASE(unwind_from_handler) {
    handle(SIGUSR1, look_back, 0);
    raise(SIGUSR1);
    printf("%ld\n", seen);
}

static int pipe_ends[2];
static void feed(int number, siginfo_t *info, void *context) {
    if (++seen == 3) write(pipe_ends[1], "x", 1);
}

CASE(interrupted_calls) {
    char byte;
    pipe(pipe_ends);
    handle(SIGALRM, feed, SA_RESTART);
    ualarm(3000, 3000);
    printf("%ld\n", read(pipe_ends[0], &byte, 1));
    handle(SIGALRM, note, 0);
    long result = read(pipe_ends[0], &byte, 1);
    printf("%ld %d\n", result, errno);
    sigset_t none, alarm;
    sigemptyset(&none), sigemptyset(&alarm), sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, 0);
    sigsuspend(&none);
    sigprocmask(SIG_BLOCK, 0, &none);
    printf("%d\n", sigismember(&none, SIGALRM));
}

CASE(ignored_signal) {
    struct epoll_event event;
    int poller = epoll_create(1);
    if (!fork()) usleep(20000), _exit(0);
    printf("%d\n", epoll_wait(poller, &event, 1, 100));
}

static void check_order(int number, siginfo_t *info, void *context) {
    seen += info->si_value.sival_int == seen;
}

CASE(queued_in_order) {
    handle(SIGRTMIN, check_order, 0);
    if (!fork()) {
        for (int i = 0; i < 200; i++) sigqueue(getppid(), SIGRTMIN, (union sigval){i}), usleep(50);
        _exit(0);
    }
    while (seen < 200) free(malloc(64));
    printf("%ld\n", seen);
}

CASE(stop_and_continue) {
    int status;
    pid_t child = fork();
    if (!child) raise(SIGSTOP), ADD(1000), pause();
    waitpid(child, &status, WUNTRACED);
    printf("%d\n", WSTOPSIG(status));
    kill(child, SIGCONT);
    waitpid(child, &status, WCONTINUED);
    kill(child, SIGTERM);
    waitpid(child, &status, 0);
    printf("%d\n", WTERMSIG(status));
}

static void *busy(void *unused) {
    for (int i = 0; i < 200; i++) {
        ADD(50000);
        getppid();
    }
    return 0;
}

CASE(fast_timer) { /* 30,000,000 FLOPs */
    pthread_t threads[2];
    handle(SIGALRM, note, SA_RESTART);
    for (int i = 0; i < 2; i++) pthread_create(threads + i, 0, busy, 0);
    ualarm(50, 50);
    busy(0);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
    printf("%d\n", seen > 0);
}
