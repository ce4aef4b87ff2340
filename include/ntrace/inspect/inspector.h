/* Inspects a live process from outside, by its memory and by what the kernel knows. Calls block. */
#ifndef NT_INSPECT_INSPECTOR_H
#define NT_INSPECT_INSPECTOR_H

#include <uv.h>

#include "ntrace/base/error.h"
#include "ntrace/inspect/inspection.h"

/* It keeps what it has read of files, so later looks are quicker. It belongs to one thread. */
typedef struct nt_inspector nt_inspector;

/*
 * NULL if its memory is shut, or its runtime is none that can be read. The error says why, and
 * what would change that.
 */
nt_inspector *nt_inspector_open(uv_pid_t pid, nt_error *error);
void nt_inspector_close(nt_inspector *inspector); /* NULL is fine */

/*
 * Fills an empty inspection, but for its name and `steady`. Fails if the process has gone. A gentle
 * look stops no thread, so those that run have no stack, and it is not repeated after a collection.
 */
int nt_inspect(nt_inspector *inspector, bool is_gentle, nt_inspection *inspection, nt_error *error);

typedef struct {
    uint64_t thread;       /* 0 if it is not known */
    const char *exception; /* its type's full name, or ""; it lasts as long as the inspector */
} nt_crash_site;

/* On Windows, after a look at a process whose runtime waits for the `reporter` of its crash. */
nt_crash_site nt_find_crash(nt_inspector *inspector, uv_pid_t reporter);

/* Each of these takes a few small reads, so they can be asked often between two looks. */

/* For a case of the last look. A collection can make either answer wrong. */
bool nt_case_seems_to_go_on(nt_inspector *inspector, uint64_t id);

typedef enum {
    NT_GC_GONE, /* with its process */
    NT_GC_AT_REST,
    NT_GC_HAS_MOVED, /* objects, since the last look */
    NT_GC_AT_WORK
} nt_gc_state;

nt_gc_state nt_gc_state_of(nt_inspector *inspector);

#endif
