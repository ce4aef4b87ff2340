/* A time of day, as people type and read it. A moment is in milliseconds since 1970. */
#ifndef NT_PROFILE_CLOCK_TIME_H
#define NT_PROFILE_CLOCK_TIME_H

#include "ntrace/base/units.h"

static inline int64_t nt_moment_after(int64_t start, uint64_t nanoseconds)
{
    return start + (int64_t)(nanoseconds / NT_MILLISECOND);
}

/*
 * Takes [YYYY-MM-DD][T]hh:mm[:ss[.fff]][Z|+hh:mm|-hh:mm], which without a zone is local time.
 * Without a date it means the last such time up to `end`, unless the next lies nearer to the span
 * from `start`. Returns false for any other text.
 */
bool nt_parse_clock_time(const char *text, int64_t start, int64_t end, int64_t *moment);

nt_label nt_show_clock_time(int64_t moment); /* "14:03:20", in local time */

#endif
