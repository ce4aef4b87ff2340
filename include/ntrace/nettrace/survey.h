/* The health of a trace: its tally, and how many of its frames have names. */
#ifndef NT_NETTRACE_SURVEY_H
#define NT_NETTRACE_SURVEY_H

#include "ntrace/nettrace/reader.h"

typedef struct {
    nt_reading reading;      /* its decoder is already freed */
    uint64_t frames;         /* over all samples */
    uint64_t named_frames;   /* of those */
    uint64_t deduced_frames; /* of the named, from events that TraceEvent takes no names from */
    char seal_reason[200];   /* text from the trace; "" if it has none */
} nt_survey;

/*
 * Fails as nt_read_trace() does. Memory follows the distinct addresses, and there is nothing to
 * free. `progress` may be NULL.
 */
int nt_survey_trace(const char *path, const nt_progress *progress, nt_survey *survey,
                    nt_error *error);

#endif
