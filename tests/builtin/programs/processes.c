#include "cases.h"

#include <fcntl.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/resource.h>
#include <ucontext.h>

static void *add(void *flops) { return ADD((long)flops), NULL; }

static void start_threads(int count, void *(*run)(void *), long argument) {
    pthread_t threads[count];
    for (int i = 0; i < count; i++) pthread_create(threads + i, 0, run, (void *)argument);
    for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
}

static void become_thousand(void) { execl(arguments[0], arguments[0], "thousand", NULL); }

CASE(thousand) { ADD(1000); }

CASE(short_threads) {
    for (int i = 0; i < 40; i++) start_threads(10, add, 100);
}

CASE(openmp) {
#pragma omp parallel for num_threads(4)
    for (int i = 0; i < 100; i++) ADD(1000);
}

CASE(children) {
    ADD(1);
    if (!fork()) start_threads(2, add, 10), exit(0);
    if (!vfork()) become_thousand();
    if (!vfork()) _exit(0);
    pid_t child;
    posix_spawn(&child, arguments[0], 0, 0, (char *[]){arguments[0], "thousand", 0}, environ);
    execl("/no/such/program", "", NULL);
    for (int status; wait(&status) > 0;) printf("%d\n", status);
}

static void *replace_process(void *unused) { return become_thousand(), NULL; }

CASE(exec_in_thread) {
    ADD(10);
    start_threads(1, replace_process, 0);
}

static void *add_later(void *flops) { return usleep(30000), add(flops); }

CASE(main_ends_first) {
    pthread_t thread;
    pthread_create(&thread, 0, add_later, (void *)500);
    pthread_exit(0);
}

static void *spin(void *unused) {
    for (;;) free(malloc(8)), pthread_testcancel();
}

static void *churn(void *unused) {
    for (;;) start_threads(2, add, 0);
}

CASE(exit_while_busy) {
    pthread_t thread;
    pthread_create(&thread, 0, spin, 0);
    pthread_create(&thread, 0, churn, 0);
    usleep(30000);
}

static void say(void *text) { puts(text); }

static void *sleep_forever(void *unused) {
    pthread_cleanup_push(say, "cancelled");
    pause();
    pthread_cleanup_pop(0);
    return 0;
}

CASE(cancel) {
    pthread_t thread;
    pthread_create(&thread, 0, sleep_forever, 0);
    usleep(30000);
    pthread_cancel(thread);
    pthread_join(thread, 0);
}

CASE(killed_child) {
    int ends[2], status;
    pipe(ends);
    pid_t child = fork();
    if (!child) ADD(700), write(ends[1], "", 1), pause();
    read(ends[0], &status, 1);
    kill(child, SIGKILL);
    wait(&status);
    printf("%d\n", status);
}

CASE(orphan) {
    if (!fork()) add_later((void *)300);
}

static jmp_buf back;
static ucontext_t caller, coroutine;
static APART void jump_back(int depth) { depth ? jump_back(depth - 1) : longjmp(back, 1), ADD(1); }
static void produce(void) {
    for (;;) ADD(1), swapcontext(&coroutine, &caller);
}

CASE(jumps) {
    for (volatile int i = 0; i < 100; i++)
        if (!setjmp(back)) jump_back(i);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    makecontext(&coroutine, produce, 0);
    for (int i = 0; i < 50; i++) swapcontext(&caller, &coroutine);
}

CASE(no_descriptors) {
    printf("%d\n", open("/dev/null", O_RDONLY));
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
    start_threads(2, add, 100);
}

CASE(surroundings) {
    cpu_set_t cpus;
    sigset_t blocked;
    sched_getaffinity(0, sizeof cpus, &cpus);
    sigprocmask(SIG_BLOCK, 0, &blocked);
    for (char **word = arguments; *word; word++) printf("[%s]\n", *word);
    for (char **word = environ; *word; word++) puts(*word);
    printf("%s %d %d\n", getcwd(0, 0), CPU_COUNT(&cpus), sigisemptyset(&blocked));
    printf("%d %d\n", signal(SIGPIPE, SIG_DFL) == SIG_DFL, sched_getcpu() >= 0);
}

CASE(leave_daemon) { /* it waits for a byte from one pipe, and answers on the other */
    if (fork()) return;
    daemon(1, 0);
    pthread_t thread;
    pthread_create(&thread, 0, spin, 0);
    char byte;
    read(open(arguments[2], O_RDONLY), &byte, 1);
    write(open(arguments[3], O_WRONLY), &byte, 1);
}
