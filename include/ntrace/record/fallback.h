/* Inspects a process through EventPipe, for when its memory cannot be read. */
#ifndef NT_RECORD_FALLBACK_H
#define NT_RECORD_FALLBACK_H

#include "ntrace/inspect/inspection.h"
#include "ntrace/ipc/discover.h"

/*
 * Fills an empty inspection with the managed threads of the runtime at `address`, but for its name
 * and `fallback`. An `identity` of {0} is filled with what the runtime says of itself. It blocks,
 * and gives up on a runtime that stays silent. If it fails, the inspection stays empty.
 */
int nt_inspect_by_eventpipe(const char *address, nt_identity *identity, nt_inspection *inspection,
                            nt_error *error);

#endif
