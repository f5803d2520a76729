/* Our side of libpapi. It prints "error MESSAGE", or:
 *
 *   helper plan EVENT...
 *       "EVENT RUN COUNT" for each event that works. The events of one run fit the counters
 *       together, and COUNT is from a trial on a little arithmetic.
 *   helper count OUTPUT EVENT,EVENT... EXECUTABLE ARG0 ARG...
 *       into OUTPUT, "status WAIT_STATUS" and "EVENT COUNT" for a program and its children.
 */
#include <papi.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { MOST_EVENTS = 64, CPU_COMPONENT = 0 };

extern char **environ;
static FILE *out;

static void fail(const char *message) {
    fprintf(out, "error %s\n", message);
    exit(0);
}

static void require(int code) {
    if (code != PAPI_OK)
        fail(PAPI_strerror(code));
}

static int new_event_set(void) {
    PAPI_option_t option = {.inherit = {.eventset = PAPI_NULL, .inherit = PAPI_INHERIT_ALL}};
    require(PAPI_create_eventset(&option.inherit.eventset));
    require(PAPI_assign_eventset_component(option.inherit.eventset, CPU_COMPONENT));
    require(PAPI_set_opt(PAPI_INHERIT, &option));
    return option.inherit.eventset;
}

/* The trial count of the last event, or -1 if they cannot all be counted at once. */
static long long trial(char **events, int count) {
    int set = new_event_set(), added = 0;
    long long values[MOST_EVENTS], last = -1;
    while (added < count && PAPI_add_named_event(set, events[added]) == PAPI_OK)
        added++;
    if (added == count && PAPI_start(set) == PAPI_OK) {
        volatile double sum = 0;
        for (int i = 0; i < 100000; i++)
            sum += 1.5;
        if (PAPI_stop(set, values) == PAPI_OK)
            last = values[count - 1];
    }
    PAPI_cleanup_eventset(set);
    PAPI_destroy_eventset(&set);
    return last;
}

/* Each event joins the first run with room for it. */
static void plan(char **events, int count) {
    static char *runs[MOST_EVENTS][MOST_EVENTS];
    int sizes[MOST_EVENTS] = {0};
    for (int event = 0; event < count && event < MOST_EVENTS; event++) {
        for (int run = 0;; run++) {
            runs[run][sizes[run]] = events[event];
            long long value = trial(runs[run], sizes[run] + 1);
            if (value >= 0) {
                sizes[run]++;
                fprintf(out, "%s %d %lld\n", events[event], run, value);
            }
            if (value >= 0 || sizes[run] == 0)
                break;
        }
    }
}

static void count_program(char *list, char **command) {
    char *events[MOST_EVENTS];
    long long values[MOST_EVENTS];
    int set = new_event_set(), count = 0, status;
    for (char *event = strtok(list, ","); event && count < MOST_EVENTS; event = strtok(NULL, ","))
        require(PAPI_add_named_event(set, events[count++] = event));
    pid_t child;
    require(PAPI_start(set));
    if (posix_spawn(&child, command[0], NULL, NULL, command + 1, environ) ||
        waitpid(child, &status, 0) < 0)
        fail("the program did not start");
    require(PAPI_stop(set, values));
    fprintf(out, "status %d\n", status);
    for (int event = 0; event < count; event++)
        fprintf(out, "%s %lld\n", events[event], values[event]);
}

int main(int argc, char **argv) {
    int is_counting = argc > 5 && !strcmp(argv[1], "count");
    out = is_counting ? fopen(argv[2], "we") : stdout;
    if (!out)
        return 1;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        fail("the library does not start");
    const PAPI_component_info_t *cpu = PAPI_get_component_info(CPU_COMPONENT);
    PAPI_num_cmp_hwctrs(CPU_COMPONENT); /* components can put off starting until they are used */
    if (cpu && cpu->disabled && cpu->disabled_reason[0])
        fail(cpu->disabled_reason);
    if (is_counting)
        count_program(argv[3], argv + 4);
    else
        plan(argv + 2, argc - 2);
    return fclose(out);
}
