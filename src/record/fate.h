/* What becomes of a launched command once the files are final, as pure functions. */
#ifndef NT_RECORD_FATE_H
#define NT_RECORD_FATE_H

#include <stdint.h>

#include "stop_reason.h"

#define NT_REASON_BIT(reason) (1U << (reason))

typedef struct {
    nt_stop_reason first; /* the one that stopped the recording */
    unsigned pending;     /* NT_REASON_BIT() of each that has come, less a signal once passed on */
} nt_stop_requests;

typedef struct {
    bool gets_signal;             /* the one that ntrace got */
    nt_stop_reason terminated_by; /* NT_STOP_NONE if it may run on */
} nt_fate;

/* `on_stop` is the config's. */
nt_fate nt_fate_decide(nt_stop_requests requests, int on_stop);

typedef struct {
    int64_t exit_code;            /* the command's own */
    nt_stop_reason terminated_by; /* or NT_STOP_NONE */
    int traces_exit_code;         /* the one that the traces deserve */
    int on_stop;
    bool strict;
} nt_job_ending;

/* The exit code of `ntrace collect`. */
int64_t nt_fate_exit_code(nt_job_ending ending);

#endif
