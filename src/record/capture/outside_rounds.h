/* A source of thread samples that are read from outside, off the loop. The runtime has no part. */
#ifndef NT_RECORD_OUTSIDE_ROUNDS_H
#define NT_RECORD_OUTSIDE_ROUNDS_H

#include "trace_stream.h"

typedef struct nt_outside_rounds nt_outside_rounds;

typedef struct {
    uv_pid_t pid;
    uint64_t interval;   /* nanoseconds */
    bool is_starting;    /* its first rounds then come sooner, in case it ends soon */
    nt_callback *failed; /* the process cannot be read after all, and no more rounds will come */
    void *owner;
} nt_outside_options;

/* The stream owns the source. */
nt_outside_rounds *nt_outside_rounds_start(nt_trace_stream *stream, uv_loop_t *loop,
                                           const nt_outside_options *options);

/* Brings the next round forward to now. False if one is under way, or none will come. */
bool nt_outside_rounds_hasten(nt_outside_rounds *rounds);

#endif
