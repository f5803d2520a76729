/* A program of several cases; its argument names the one to run. */
#define _GNU_SOURCE 1
#pragma GCC diagnostic ignored "-Wunused-result"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static APART void ADD(long flops) {
    volatile double sum = 0;
    for (long i = 0; i < flops; i++) sum = sum + 1;
}

static struct { const char *name; void (*run)(void); } cases[32];
static int case_count;
static char **arguments;

#define CASE(title)                                              \
    static void title(void);                                     \
    __attribute__((constructor)) static void add_##title(void) { \
        cases[case_count].name = #title;                         \
        cases[case_count++].run = title;                         \
    }                                                            \
    static void title(void)

int main(int count, char **words) {
    arguments = words;
    setvbuf(stdout, 0, _IONBF, 0);
    for (int i = 0; i < case_count; i++)
        if (!strcmp(cases[i].name, words[1])) return cases[i].run(), 0;
    return 1;
}
