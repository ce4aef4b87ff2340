/* Durations, sizes and counts, as people type and read them. */
#ifndef NT_BASE_UNITS_H
#define NT_BASE_UNITS_H

#include "ntrace/base/error.h"

#define NT_KB UINT64_C(1024)
#define NT_MB (1024 * NT_KB)
#define NT_GB (1024 * NT_MB)

#define NT_MILLISECOND UINT64_C(1000000)
#define NT_SECOND (1000 * NT_MILLISECOND)

/* `500ms`, `1h30m`, `1.5s`, `hh:mm`, `hh:mm:ss`, `dd:hh:mm:ss`, `d.hh:mm:ss`, or `0`. */
int nt_parse_duration(const char *text, uint64_t *nanoseconds, nt_error *error);

/* `64MB`, `1.5g`, `512 KiB`, `100B`, or `0`. Every unit is a power of 1024. */
int nt_parse_size(const char *text, uint64_t *bytes, nt_error *error);

/* `80` or `2.5%`, as 0.8 or 0.025. */
int nt_parse_percent(const char *text, double *share, nt_error *error);

/* A whole number in decimal, up to `most`. */
int nt_parse_number(const char *text, uint64_t most, uint64_t *number, nt_error *error);

/* Returned by value, so that nt_show_size(n).text can be an argument of printf. */
typedef struct {
    char text[32];
} nt_label;

nt_label nt_show_size(uint64_t bytes);           /* 1.7 MB */
nt_label nt_show_count(uint64_t count);          /* 60,312 */
nt_label nt_show_duration(uint64_t nanoseconds); /* 12ms, 2.5s, 3m05s, 1h30m */

#endif
