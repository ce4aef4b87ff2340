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

/* Fills an empty inspection, but for its name and `steady`. Fails if the process has gone. */
int nt_inspect(nt_inspector *inspector, nt_inspection *inspection, nt_error *error);

#endif
