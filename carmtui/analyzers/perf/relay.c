/* Stands between perf and the program, since perf changes the environment and exits with 0
 * when the program crashes.
 *
 *   relay ENVIRONMENT STATUS EXECUTABLE ARG0 ARG...   runs it, and writes its wait status
 *   relay                                             does some arithmetic, for a trial count
 */
#define _GNU_SOURCE
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static int do_arithmetic(void) {
    volatile double sum = 0;
    for (int i = 0; i < 100000; i++)
        sum += 1.5;
    return 0;
}

/* The file holds NAME=VALUE strings, each ended by a NUL. */
static int load_environment(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        return -1;
    clearenv();
    size_t capacity = 0;
    for (char *entry = NULL; getdelim(&entry, &capacity, '\0', file) > 0; entry = NULL)
        putenv(entry);
    return fclose(file);
}

int main(int argc, char **argv) {
    extern char **environ;
    if (argc < 5)
        return do_arithmetic();
    pid_t child;
    int status;
    if (load_environment(argv[1]) || posix_spawn(&child, argv[3], NULL, NULL, argv + 4, environ) ||
        waitpid(child, &status, 0) < 0)
        return 127;
    FILE *result = fopen(argv[2], "w");
    return !result || fprintf(result, "%d\n", status) < 0 || fclose(result);
}
