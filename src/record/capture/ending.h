/* Why a process's session ended as it did, in words. */
#ifndef NT_RECORD_ENDING_H
#define NT_RECORD_ENDING_H

#include "ntrace/ipc/discover.h"
#include "trace_stream.h"

/* Why a closed session gave no rundown, to follow "the process ". The caller frees it. */
char *nt_explain_ending(const nt_identity *identity, const nt_eventpipe_session *session,
                        const nt_trace_stream *stream);

#endif
