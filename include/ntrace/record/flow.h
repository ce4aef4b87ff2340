/*
 * The user's stream on its way to a file: framed and counted, with marks put between its blocks
 * and, when files rotate, written anew so that each file stands alone.
 */
#ifndef NT_RECORD_FLOW_H
#define NT_RECORD_FLOW_H

#include "ntrace/nettrace/decoder.h"
#include "ntrace/record/eventpipe_session.h"

typedef struct {
    void (*write)(void *owner, const void *bytes, size_t length);
    void (*event)(void *owner, const nt_event *event); /* NULL if nothing watches */
    void (*between_blocks)(void *owner);               /* may call nt_flow_begin_file() */
    void *owner;
    bool splits;
} nt_flow_options;

typedef struct nt_flow nt_flow;

/* Reads tap->input, and gives the tap NT_ON_PROGRESS and NT_ON_STREAM_END. */
nt_flow *nt_flow_new(nt_tap *tap, const nt_flow_options *options);
void nt_flow_free(nt_flow *flow);

/* Passes on the whole blocks that have arrived. */
void nt_flow_advance(nt_flow *flow);

/* Once the tap is closed: passes on the marks and whatever is left of a cut block. */
void nt_flow_finish(nt_flow *flow);

/* For a flow that splits: what is written from now on is another file. */
void nt_flow_begin_file(nt_flow *flow);

/* `time` is from uv_hrtime(). The mark is written where it belongs in the order of events. */
void nt_flow_mark(nt_flow *flow, const char *label, uint64_t time);
bool nt_flow_holds_marks(const nt_flow *flow);

/* Whether its newest event is older than that. */
bool nt_flow_lags(const nt_flow *flow, uint64_t nanoseconds);

bool nt_flow_has_heard(const nt_flow *flow, const char *provider);

const nt_tally *nt_flow_session_tally(const nt_flow *flow);
const nt_tally *nt_flow_file_tally(const nt_flow *flow);

/* Why the stream cannot be decoded, or NULL. From there on its bytes are passed as they come. */
const char *nt_flow_fault(const nt_flow *flow);

#endif
