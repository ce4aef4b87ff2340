/* Looks out for a createdump of one process, which gives up if any thread of that has a tracer. */
#ifndef NT_OS_LINUX_DUMPERS_H
#define NT_OS_LINUX_DUMPERS_H

#include "ntrace/os/process.h"

typedef struct nt_dumpers nt_dumpers;

nt_dumpers *nt_dumpers_new(uv_pid_t pid);
void nt_dumpers_free(nt_dumpers *dumpers);

bool nt_dumpers_use(const nt_dumpers *dumpers, int descriptor);

/* Whether one runs, or may be about to. It never allocates, and only the first call is slow. */
bool nt_has_dumper(nt_dumpers *dumpers);

#endif
