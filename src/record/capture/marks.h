/* The source of marks: labelled moments, from `ntrace mark`, a signal or a condition. */
#ifndef NT_RECORD_MARKS_H
#define NT_RECORD_MARKS_H

#include "trace_stream.h"

typedef struct nt_marks nt_marks;

/* Adds itself to `stream`, which then owns it. */
nt_marks *nt_marks_new(nt_trace_stream *stream);

/* `time` is from uv_hrtime(), and no earlier than the last mark's. */
void nt_marks_add(nt_marks *marks, const char *label, uint64_t time);

/* Whether some are still waiting for their place in the stream. */
bool nt_marks_are_pending(const nt_marks *marks);

#endif
