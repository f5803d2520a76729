/* Preloaded, it lets the real libpapi and perf count on a machine without counters: every
 * hardware event counts page faults instead, and a group holds at most four. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum { COUNTERS = 4, DESCRIPTORS = 4096, FLOPS_ON_INTEL = 0xc7, FLOPS_ON_AMD = 0x03 };

long syscall(long number, ...) {
    static int members[DESCRIPTORS];
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall"), a[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number != SYS_perf_event_open)
        return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    struct perf_event_attr event = *(struct perf_event_attr *)a[0];
    if (event.type != PERF_TYPE_RAW && event.type != PERF_TYPE_HARDWARE)
        return real(number, a[0], a[1], a[2], a[3], a[4]);

    int leader = (int)a[3];
    if (leader >= 0 && members[leader] >= COUNTERS) {
        errno = EINVAL;
        return -1;
    }
    /* The scalar double event runs on the clock, so that a trial never counts 0. */
    int is_first = (event.config & 0xffff) == (0x100 | FLOPS_ON_INTEL) ||
                   (event.config & 0xff) == FLOPS_ON_AMD || (event.config & 0xffff) == 0x80c1;
    event.type = PERF_TYPE_SOFTWARE;
    event.config = is_first ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_PAGE_FAULTS;
    long descriptor = real(number, &event, a[1], a[2], a[3], a[4]);
    if (descriptor >= 0 && leader >= 0)
        members[leader]++;
    else if (descriptor >= 0)
        members[descriptor] = 1;
    return descriptor;
}
