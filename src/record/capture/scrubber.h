/* Takes values out of the events of `--with requests` and `--with calls`, before a file has them.
 */
#ifndef NT_RECORD_SCRUBBER_H
#define NT_RECORD_SCRUBBER_H

#include "ntrace/base/buf.h"
#include "ntrace/ipc/providers.h"
#include "ntrace/nettrace/event.h"

typedef struct {
    bool has_notes; /* then the trace stream must rewrite */
    bool has_calls;
    bool passes_others; /* the user has asked the notes' provider for events too */
    nt_buf payload;     /* of the latest event that it changed */
} nt_scrubber;

nt_scrubber nt_scrubber_for(const nt_providers *providers);

/*
 * Says whether a file may have the event, as it then is. `queued` is the time in the queue if it is
 * the note at a request's start, or 0.
 */
bool nt_scrubber_admit(nt_scrubber *scrubber, nt_event *event, uint64_t queued);

void nt_scrubber_free(nt_scrubber *scrubber);

#endif
