/* Each thread of another process, as the system knows it, with its whole stack. Calls block. */
#ifndef NT_INSPECT_THREADS_H
#define NT_INSPECT_THREADS_H

#include "clr/clr.h"
#include "ntrace/native/address_space.h"
#include "ntrace/os/thread_states.h"

typedef struct {
    uint64_t id; /* as the process knows it, which differs inside a PID namespace */
    char name[64];
    bool is_running, is_stopped, is_main;
    uint64_t turns; /* how often it has been given a CPU. While that stays, it has not moved. */

    /* The system call that it sleeps in, if any. */
    nt_wait wait;
    uint64_t mutex_holder; /* the thread that holds the C library's mutex that it waits for, or 0 */

    nt_stack_frame *frames; /* the innermost first */
    size_t depth;           /* 0 if it runs and could not be stopped, as under a debugger */
    bool is_cut;
    nt_buf stack;     /* a copy, from the first frame's `sp` up */
    size_t home_size; /* bytes of its caller's frame, in which a call may keep its arguments */
} nt_thread_view;

typedef struct nt_thread_reader nt_thread_reader;

nt_thread_reader *nt_thread_reader_new(uv_pid_t pid, nt_clr *clr); /* borrows it */
void nt_thread_reader_free(nt_thread_reader *reader);              /* NULL is fine */

/*
 * A sleeping thread is not stopped, and a running one only with `stops_running`, while its
 * registers and stack are copied. The views last until the next call. There are none if the process
 * has gone.
 */
const nt_thread_view *nt_read_threads(nt_thread_reader *reader, bool stops_running, size_t *count);

/* The rest is for a caller that copies stacks itself, with a probe that it frees first. */
nt_thread_probe *nt_thread_reader_probe(nt_thread_reader *reader);

/* Call it before each look. The mappings are read again if asked, or else when a stack is cut. */
void nt_begin_unwinding(nt_thread_reader *reader, bool surveys);

/* Sets the view's frames, and moves the state's stack there. The caller frees both. */
void nt_unwind_thread(nt_thread_reader *reader, nt_live_thread *state, nt_thread_view *view);

#endif
