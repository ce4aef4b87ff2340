/* Dates in UTC, as a trace holds them. The C library has no portable inverse of gmtime(). */
#ifndef NT_NETTRACE_DATE_H
#define NT_NETTRACE_DATE_H

#include <stdint.h>

typedef struct {
    uint16_t year, month, weekday, day, hour, minute, second, millisecond;
} nt_date;

/* To and from milliseconds since 1970. */
int64_t nt_date_to_time(nt_date date);
nt_date nt_date_from_time(int64_t time);

char *nt_iso_time(int64_t milliseconds); /* "2026-01-31T12:00:00.000Z"; the caller frees it */

#endif
