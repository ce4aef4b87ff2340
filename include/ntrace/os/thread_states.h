/*
 * What each thread of another process is doing at one moment: what it waits for, its registers and
 * a copy of its stack. Only Linux tells. Calls block.
 */
#ifndef NT_OS_THREAD_STATES_H
#define NT_OS_THREAD_STATES_H

#include "ntrace/os/descriptors.h"
#include "ntrace/os/perf.h"
#include "ntrace/os/process_memory.h"

typedef enum {
    NT_WAIT_OTHER, /* none of these, or no wait at all */
    NT_WAIT_FUTEX,
    NT_WAIT_TRANSFER, /* a read, write, accept or connect, on its one descriptor */
    NT_WAIT_POLL,     /* for any of its descriptors */
    NT_WAIT_FILE_LOCK,
    NT_WAIT_OPEN, /* its descriptor is the folder that the path starts from, or is below 0 */
    NT_WAIT_CHILD,
    NT_WAIT_SLEEP
} nt_wait_kind;

/* The system call that a thread sleeps in. */
typedef struct {
    nt_wait_kind kind;
    bool is_timed;      /* by the call itself; a socket may have a limit of its own */
    bool limit_is_lost; /* on Windows, so it only may be timed */
    uint64_t address;   /* of the futex, or of the path to open */
    /*
     * What the futex held; the milliseconds of a sleep, 0 if not known; or the child's id as the
     * process knows it, 0 for any child.
     */
    uint64_t value;
    bool is_shared;   /* other processes may use the futex */
    bool names_owner; /* the kernel requires the futex to hold its owner's id */
    nt_lock_request lock;
    size_t descriptor_count;
    struct {
        int number;
        bool is_write;
    } descriptors[8];
} nt_wait;

typedef struct {
    uint64_t id, inner_id; /* as we know it, and as the process does */
    char name[64];
    bool is_running, is_stopped, is_main;
    uint64_t turns; /* how often it has been given a CPU */
    nt_wait wait;
    nt_machine machine;
    uint64_t registers[NT_REGISTER_COUNT]; /* 0 where not known: for a sleeper, all but sp and pc */
    nt_buf stack;                          /* from the stack pointer up */
} nt_live_thread;

#define NT_LARGEST_STACK_COPY (256 << 10)

/* How many bytes there are to copy. Other threads call it, several at once; it must not allocate.
 */
typedef size_t nt_stack_sizer(void *context, uint64_t sp);

/*
 * Returns the number of threads; the caller frees each stack, and the array. Without `memory` there
 * are no waits or stacks, and without `size_of` no stacks.
 *
 * A sleeping thread is never stopped. With `stops_running`, one that keeps running is, while its
 * stack is copied. It has no registers if a debugger has it, if a dump is being written, or if it
 * does not stop in time. If we are the process's parent and Yama is on, our waitpid() can see such
 * a stop.
 */
size_t nt_thread_states(uv_pid_t pid, nt_process_memory *memory, nt_stack_sizer *size_of,
                        void *context, bool stops_running, nt_live_thread **states);

/* The same in steps, for a caller that looks often and knows what the threads are running. */
typedef struct nt_thread_probe nt_thread_probe;

nt_thread_probe *nt_thread_probe_new(uv_pid_t pid, nt_process_memory *memory,
                                     nt_stack_sizer *size_of, void *context);
void nt_thread_probe_free(nt_thread_probe *probe); /* NULL is fine */

typedef struct {
    const uint64_t *ids;
    size_t count;       /* 0 if the process has gone */
    uint64_t code_size; /* changes when code is mapped or unmapped */
} nt_thread_list;

/* Begins a look. The list lasts until the next. */
nt_thread_list nt_probe_begin(nt_thread_probe *probe);

uint64_t nt_probe_inner_id(const nt_thread_probe *probe, uint64_t id);
uint64_t nt_probe_turns(const nt_thread_probe *probe, uint64_t id);

/* Fills a state that has only its `id`, but not with a name. If it is false, the thread runs. */
bool nt_probe_sleeper(const nt_thread_probe *probe, nt_live_thread *state);

typedef enum {
    NT_LEAVE_OUT,
    NT_COPY_AS_IT_RUNS, /* by the registers that the chooser has set, if they still hold after */
    NT_STOP
} nt_approach;

/* It is asked just before a stop, and again during it. It must not allocate. */
typedef nt_approach nt_approach_chooser(void *context, nt_live_thread *state);

/*
 * Gives registers and a stack to those of the states that are marked as running, whether or not
 * they still do. False if one was to be stopped and
 * could not be. One that another tracer has is waited for, but only briefly.
 */
bool nt_probe_runners(nt_thread_probe *probe, nt_live_thread *states, size_t count,
                      nt_approach_chooser *choose, void *context);

bool nt_process_is_debugged(uv_pid_t pid); /* or is being dumped */

/* On Windows, undoes one suspension of each thread, for a process that died before it could. */
void nt_resume_threads(uv_pid_t pid);

/* The CPU time of the calling thread, in nanoseconds, by which looks are rationed. */
uint64_t nt_own_thread_time(void);

#endif
