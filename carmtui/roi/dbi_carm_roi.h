/* The CARM Tool's markers, so that sources written for it build unchanged. The region is "roi". */
#ifndef DBI_CARM_ROI_H
#define DBI_CARM_ROI_H

/* Such sources may rely on getting these two from here. */
#include <stdio.h>
#include <time.h>

#include "carm_roi.h"

#define CARM_roi_begin() carm_region_begin("roi")
#define CARM_roi_end() carm_region_end("roi")

#endif
