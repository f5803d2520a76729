/* Threads, processes and signals under regions. `work(n)` does n thousand FLOPs. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "carm_roi.h"

#define REGION(name, ...)                                                                          \
    carm_region_begin(name);                                                                       \
    __VA_ARGS__;                                                                                   \
    carm_region_end(name)

extern char **environ;
static sigjmp_buf recovery;

__attribute__((noinline)) static void *work(void *thousands)
{
    volatile double sum = 0;
    for (long i = 0; i < 1000 * (long)thousands; i++)
        sum += 1;
    return NULL;
}

static void in_threads(int count, void *(*function)(void *), void *first, void *others)
{
    pthread_t threads[4];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, function, i ? others : first);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *with_helpers(void *name)
{
    long share = strlen(name);
    REGION(name, in_threads(3, work, (void *)share, (void *)share));
    return NULL;
}

static void recurse(int depth)
{
    REGION("recursive", work((void *)1); if (depth) recurse(depth - 1); work((void *)1));
}

static void recover(int number)
{
    work((void *)3);
    siglongjmp(recovery, 1);
}

static void processes(char *self)
{
    char *child[] = {self, "child", NULL};
    pid_t pid;
    REGION(
        "fork", if (!fork()) {
            work((void *)5);
            _exit(0);
        } wait(NULL));
    REGION(
        "vfork", if (!vfork()) {
            execv("/absent", child);
            execv(self, child);
        } wait(NULL));
    REGION("spawn", posix_spawn(&pid, self, NULL, NULL, child, environ); wait(NULL));
    REGION(
        "killed", if (!fork()) {
            work((void *)9);
            raise(SIGKILL);
        } wait(NULL));
}

int main(int count, char **arguments)
{
    if (count > 1)
        return work((void *)7) != NULL;
    REGION("outer", work((void *)1); REGION("inner", work((void *)2)));
    recurse(4);
    REGION("many threads", for (int i = 0; i < 75; i++) in_threads(4, work, (void *)1, (void *)1));
    in_threads(2, with_helpers, "left", "right");
    signal(SIGSEGV, recover);
    REGION("signal", if (!sigsetjmp(recovery, 1)) * (volatile int *)8 = 0);
    processes(arguments[0]);
#pragma omp parallel num_threads(3)
    work(NULL);
    REGION(
        "around a team", _Pragma("omp parallel num_threads(3)") {
            work((void *)2);
            REGION("in a team", work((void *)1));
        });
    execl(arguments[0], arguments[0], "child", NULL);
}
