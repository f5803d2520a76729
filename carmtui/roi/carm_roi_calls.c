/* The markers as functions that other languages can call. */
#include "carm_roi.h"

#define CALLABLE __attribute__((section("carm_roi"))) void

CALLABLE carm_roi_begin(const char *name) { carm_region_begin(name); }
CALLABLE carm_roi_end(const char *name) { carm_region_end(name); }

/* Fortran pads a name with blanks, and does not end it with a NUL. */
CARM_ROI_CODE const char *terminated(char *copy, const char *name, int length) {
    int i;
    while (length && name[length - 1] == ' ') length--;
    /* `volatile`, or the compiler would call memcpy, whose bytes would be counted. */
    for (i = 0; i < length && i < CARM_ROI_NAME_BYTES; i++) ((volatile char *)copy)[i] = name[i];
    copy[i] = 0;
    return copy;
}

CALLABLE carm_roi_begin_padded(const char *name, int length) {
    char copy[CARM_ROI_NAME_BYTES + 1];
    carm_region_begin(terminated(copy, name, length));
}

CALLABLE carm_roi_end_padded(const char *name, int length) {
    char copy[CARM_ROI_NAME_BYTES + 1];
    carm_region_end(terminated(copy, name, length));
}
