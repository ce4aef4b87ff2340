/* The health of a trace: its tally, and how many of its frames have names. */
#ifndef NT_NETTRACE_NAME_COVERAGE_H
#define NT_NETTRACE_NAME_COVERAGE_H

#include "ntrace/nettrace/reader.h"

typedef struct {
    nt_reading reading; /* its decoder is already freed */
    uint64_t frames; /* over all thread samples; without any, the managed callers in CPU samples */
    uint64_t named_frames;   /* of those */
    uint64_t deduced_frames; /* of the named, from events that TraceEvent takes no names from */
    char seal_reason[200];   /* text from the trace; "" if it has none */
    bool is_aot;
} nt_name_coverage;

/*
 * Fails as nt_read_trace() does. Memory follows the distinct addresses, and there is nothing to
 * free. `progress` may be NULL.
 */
int nt_measure_name_coverage(const char *path, const nt_progress *progress,
                             nt_name_coverage *coverage, nt_error *error);

#endif
