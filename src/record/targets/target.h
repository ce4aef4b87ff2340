/* What each way of coming by runtimes tells its owner. */
#ifndef NT_RECORD_TARGET_H
#define NT_RECORD_TARGET_H

#include "../messages.h"
#include "ntrace/ipc/discover.h"
#include "ntrace/ipc/runtime.h"
#include "ntrace/record/config.h"

typedef struct {
    uv_loop_t *loop;
    const nt_record_config *config;
    nt_messages *messages;

    /* Each runtime that is known, before anything else is said of it. */
    void (*met)(void *owner, nt_runtime *runtime, const nt_identity *identity);
    /* A runtime to trace. The callee takes ownership of `identity`, and sees to the resume. */
    void (*found)(void *owner, nt_runtime *runtime, nt_identity identity);
    /* One that cannot be traced. `error` is NULL if the user has been told already. */
    void (*missed)(void *owner, const nt_error *error);
    size_t (*count_traced)(void *owner); /* at this moment */
    nt_callback *waiting;                /* for a process to follow, which is not there yet */
    void *owner;
} nt_target_context;

#endif
