/* Region markers for `carmtui analyze`, for C and C++. There is nothing to link.
 *
 *     carm_region_begin("solve");
 *     ...
 *     carm_region_end("solve");
 *
 * Regions nest and repeat. The thread that opens one closes it, in any source file or library.
 * A name may be built at run time; its first 255 bytes count.
 *
 * A marker serves both runs of an analysis. For the counting run it executes a mark, a no-op that
 * the back ends recognise. In the timed run it also reads a clock: see carm_roi_timing.h.
 */
#ifndef CARM_ROI_H
#define CARM_ROI_H
#pragma GCC system_header

#if defined(__linux__) && defined(__LP64__) && \
    (defined(__x86_64__) || defined(__aarch64__) || defined(__riscv))

/* carmtui leaves whatever runs in this section out of the counts. */
#define CARM_ROI_CODE static __attribute__((section("carm_roi"), unused, no_instrument_function))
#define CARM_ROI_NAME_BYTES 255

#include "carm_roi_cpu.h"
#include "carm_roi_timing.h"

/* Null in a program without OpenMP. */
static int carm_roi_in_parallel(void) __attribute__((weakref("omp_in_parallel"), unused));

typedef unsigned long carm_roi_word __attribute__((may_alias, aligned(1)));

CARM_ROI_CODE __inline__ unsigned long carm_roi_mix(unsigned long key, unsigned long word) {
    key = (key ^ word) * 0x9E3779B97F4A7C15UL;
    return key ^ key >> 32;
}

/* Equal names give equal keys, so that nothing need compare names again. Never 0.
 * `length` is 0 unless the compiler knew it. */
CARM_ROI_CODE __inline__ unsigned long carm_roi_key(const char *name, unsigned long length) {
    unsigned long key, last = 0, i;
    while (length < CARM_ROI_NAME_BYTES && name[length]) length++;
    if (length > CARM_ROI_NAME_BYTES) length = CARM_ROI_NAME_BYTES;
    key = carm_roi_mix(0, length);
    for (i = 0; i + 8 < length; i += 8) key = carm_roi_mix(key, *(const carm_roi_word *)(name + i));
    if (length >= 8) last = *(const carm_roi_word *)(name + length - 8);
    else for (i = 0; i < length; i++) last = last << 8 | (unsigned char)name[i];
    key = carm_roi_mix(key, last);
    return key ? key : 1;
}

CARM_ROI_CODE __attribute__((noinline)) void carm_roi_enter(const char *name, unsigned long length) {
    unsigned long key = carm_roi_key(name, length);
    unsigned long parallel = carm_roi_in_parallel && carm_roi_in_parallel();
    struct carm_roi_timer *timer = carm_roi_is_timed() ? carm_roi_find_timer(key, name) : 0;
    CARM_ROI_MARK(CARM_ROI_BEGIN, key, name, parallel);
    if (timer) carm_roi_start(timer);
}

CARM_ROI_CODE __attribute__((noinline)) void carm_roi_leave(const char *name, unsigned long length) {
    unsigned long now = carm_roi_is_timed() ? carm_roi_ticks() : 0;
    unsigned long key = carm_roi_key(name, length);
    CARM_ROI_MARK(CARM_ROI_END, key, name, 0UL);
    if (now) {
        struct carm_roi_timer *timer = carm_roi_find_timer(key, name);
        if (timer) carm_roi_stop(timer, now);
    }
}

#define CARM_ROI_KNOWN_LENGTH(name) \
    (__builtin_constant_p(__builtin_strlen(name)) ? __builtin_strlen(name) : 0)

CARM_ROI_CODE __inline__ void carm_region_begin(const char *name) {
    carm_roi_enter(name, CARM_ROI_KNOWN_LENGTH(name));
}

CARM_ROI_CODE __inline__ void carm_region_end(const char *name) {
    carm_roi_leave(name, CARM_ROI_KNOWN_LENGTH(name));
}

#else /* carmtui does not run here, but a marked program does. */

static __inline void carm_region_begin(const char *name) { (void)name; }
static __inline void carm_region_end(const char *name) { (void)name; }

#endif
#endif
