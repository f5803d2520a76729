/* Part of carm_roi.h: timing regions in the uninstrumented run.
 *
 * The process that starts that run holds a table of timers in memory, under a fixed descriptor.
 * The first marker looks for it among the program's ancestors, so the program needs no variable,
 * file or descriptor of ours. Each thread has a timer of its own for each region: no cache line is
 * shared. carmtui/analyzers/native/region_times.py reads the table, and has the same layout.
 */
#pragma GCC system_header

#define CARM_ROI_TABLE_PATH "/fd/197"
#define CARM_ROI_TABLE_LINK "/memfd:carm_roi_1"
#define CARM_ROI_TIMER_BITS 15
#define CARM_ROI_TIMERS (1UL << CARM_ROI_TIMER_BITS)
#define CARM_ROI_PROBES 64
#define CARM_ROI_INTERVALS 1003 /* makes a timer 16 KiB, of which most pages are never touched */

struct carm_roi_instant { unsigned long ticks, nanoseconds; };
struct carm_roi_interval { unsigned long start, stop; };

struct carm_roi_timer {
    unsigned long depth, entries, started, total;
    /* The intervals that hold a multiple of 2^grain ticks. They show how threads overlap. */
    unsigned long grain, logged;
    struct carm_roi_instant first, last; /* these give the length of a tick */
    char name[CARM_ROI_NAME_BYTES + 1];
    struct carm_roi_interval intervals[CARM_ROI_INTERVALS];
};

struct carm_roi_table {
    unsigned long overflowed, padding[511];
    unsigned long owners[CARM_ROI_TIMERS];
    struct carm_roi_timer timers[CARM_ROI_TIMERS];
};

/* Weak, so that the source files of a program or library share one. */
__attribute__((weak, visibility("hidden"))) struct carm_roi_state {
    int searched;
    struct carm_roi_table *table;
    unsigned long *process; /* our process id, on a page that a fork wipes */
} carm_roi_state;

/* Writes "/proc/PROCESS" and then `tail`. */
CARM_ROI_CODE void carm_roi_path(char *path, long process, const char *tail) {
    const char *head = "/proc/";
    long unit = 1;
    while (*head) *path++ = *head++;
    while (unit * 10 <= process) unit *= 10;
    for (; unit; unit /= 10) *path++ = (char)('0' + process / unit % 10);
    while ((*path++ = *tail++)) {}
}

CARM_ROI_CODE long carm_roi_open(const char *path, long flags) {
    return carm_roi_syscall(CARM_ROI_OPENAT, 0, (long)path, flags | 02000000 /* O_CLOEXEC */, 0, 0);
}

CARM_ROI_CODE long carm_roi_parent(long process) {
    char text[128];
    long file, length, parent = 0;
    carm_roi_path(text, process, "/stat");
    if ((file = carm_roi_open(text, 0 /* O_RDONLY */)) < 0) return 0;
    length = carm_roi_syscall(CARM_ROI_READ, file, (long)text, sizeof text - 1, 0, 0);
    carm_roi_syscall(CARM_ROI_CLOSE, file, 0, 0, 0, 0);
    if (length <= 0) return 0;
    text[length] = 0;
    while (length && text[length] != ')') length--; /* "PID (NAME) STATE PARENT ..." */
    for (length += 4; text[length] >= '0' && text[length] <= '9'; length++)
        parent = parent * 10 + (text[length] - '0');
    return parent;
}

CARM_ROI_CODE struct carm_roi_table *carm_roi_table_of(long process) {
    char path[64], link[sizeof CARM_ROI_TABLE_LINK - 1];
    long i, file, address, length = sizeof link;
    carm_roi_path(path, process, CARM_ROI_TABLE_PATH);
    if (carm_roi_syscall(CARM_ROI_READLINKAT, 0, (long)path, (long)link, length, 0) != length)
        return 0;
    for (i = 0; i < length; i++)
        if (link[i] != CARM_ROI_TABLE_LINK[i]) return 0;
    if ((file = carm_roi_open(path, 2 /* O_RDWR */)) < 0) return 0;
    address = carm_roi_syscall(CARM_ROI_MMAP, 0, sizeof(struct carm_roi_table),
                               3 /* read and write */, 1 /* shared */, file);
    carm_roi_syscall(CARM_ROI_CLOSE, file, 0, 0, 0, 0);
    return address < 0 ? 0 : (struct carm_roi_table *)address;
}

/* Threads that come here together each map the table, which is harmless. */
CARM_ROI_CODE __attribute__((noinline)) void carm_roi_search(void) {
    struct carm_roi_table *table = 0;
    long page, process = carm_roi_syscall(CARM_ROI_GETPPID, 0, 0, 0, 0, 0);
    while (process > 1 && !(table = carm_roi_table_of(process))) process = carm_roi_parent(process);
    if (table && (page = carm_roi_syscall(CARM_ROI_MMAP, 0, 1, 3, 0x22 /* anonymous */, -1)) > 0) {
        carm_roi_syscall(CARM_ROI_MADVISE, page, 1, 18 /* MADV_WIPEONFORK */, 0, 0);
        carm_roi_state.process = (unsigned long *)page;
        carm_roi_state.table = table;
    }
    __atomic_store_n(&carm_roi_state.searched, 1, __ATOMIC_RELEASE);
}

CARM_ROI_CODE __inline__ int carm_roi_is_timed(void) {
    if (!__atomic_load_n(&carm_roi_state.searched, __ATOMIC_ACQUIRE)) carm_roi_search();
    return carm_roi_state.table != 0;
}

/* Both clocks at one instant: the narrowest of a few tries, as an interrupt may hit one. */
CARM_ROI_CODE __attribute__((noinline)) void carm_roi_read_clocks(struct carm_roi_instant *instant) {
    unsigned long narrowest = ~0UL, time[2], before, width;
    int tries;
    for (tries = 0; tries < 3; tries++) {
        before = carm_roi_ticks();
        carm_roi_syscall(CARM_ROI_CLOCK_GETTIME, 1 /* monotonic */, (long)time, 0, 0, 0);
        width = carm_roi_ticks() - before;
        if (width >= narrowest) continue;
        narrowest = width;
        instant->ticks = before + width / 2;
        instant->nanoseconds = time[0] * 1000000000UL + time[1];
    }
}

CARM_ROI_CODE __attribute__((noinline)) struct carm_roi_timer *
carm_roi_claim_timer(unsigned long owner, const char *name) {
    struct carm_roi_table *table = carm_roi_state.table;
    unsigned long probe, i;
    for (probe = 0; probe < CARM_ROI_PROBES; probe++) {
        unsigned long index = ((owner >> (64 - CARM_ROI_TIMER_BITS)) + probe) % CARM_ROI_TIMERS;
        struct carm_roi_timer *timer = &table->timers[index];
        if (table->owners[index] == owner) return timer;
        if (table->owners[index] || !__sync_bool_compare_and_swap(&table->owners[index], 0, owner))
            continue;
        for (i = 0; i < CARM_ROI_NAME_BYTES && name[i]; i++) timer->name[i] = name[i];
        carm_roi_read_clocks(&timer->first);
        timer->last = timer->first;
        return timer;
    }
    table->overflowed = 1;
    return 0;
}

CARM_ROI_CODE __inline__ struct carm_roi_timer *carm_roi_find_timer(unsigned long key,
                                                                    const char *name) {
    struct carm_roi_table *table = carm_roi_state.table;
    unsigned long *process = carm_roi_state.process, owner, index;
    if (!*process) *process = (unsigned long)carm_roi_syscall(CARM_ROI_GETPID, 0, 0, 0, 0, 0);
    /* Large odd factors spread the three over all 64 bits. */
    owner = key * 0x9E3779B97F4A7C15UL + carm_roi_thread() * 0xC2B2AE3D27D4EB4FUL +
            *process * 0xD6E8FEB86659FD93UL;
    index = owner >> (64 - CARM_ROI_TIMER_BITS);
    return table->owners[index] == owner ? &table->timers[index] : carm_roi_claim_timer(owner, name);
}

CARM_ROI_CODE __attribute__((noinline)) void carm_roi_log(struct carm_roi_timer *timer,
                                                          unsigned long now) {
    struct carm_roi_interval *intervals = timer->intervals;
    intervals[timer->logged].start = timer->started;
    intervals[timer->logged++].stop = now;
    while (timer->logged == CARM_ROI_INTERVALS) {
        unsigned long i, kept = 0, grain = ++timer->grain;
        for (i = 0; i < CARM_ROI_INTERVALS; i++)
            if ((intervals[i].start ^ intervals[i].stop) >> grain) intervals[kept++] = intervals[i];
        timer->logged = kept;
    }
    if (now > timer->last.ticks + (timer->last.ticks - timer->first.ticks))
        carm_roi_read_clocks(&timer->last);
}

CARM_ROI_CODE __inline__ void carm_roi_start(struct carm_roi_timer *timer) {
    timer->entries++;
    if (!timer->depth++) timer->started = carm_roi_ticks();
}

CARM_ROI_CODE __inline__ void carm_roi_stop(struct carm_roi_timer *timer, unsigned long now) {
    if (!timer->depth || --timer->depth) return;
    timer->total += now - timer->started;
    if ((timer->started ^ now) >> timer->grain) carm_roi_log(timer, now);
}
