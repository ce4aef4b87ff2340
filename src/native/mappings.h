/* The executable mappings of a process. */
#ifndef NT_NATIVE_MAPPINGS_H
#define NT_NATIVE_MAPPINGS_H

#include "ntrace/base/map.h"
#include "ntrace/os/mappings.h"

/* Starts as {pid}. */
typedef struct {
    uv_pid_t pid;
    nt_mapping *items; /* by address, without overlaps */
    size_t count, capacity;
    nt_pool paths; /* which the items point into */
} nt_mappings;

void nt_mappings_free(nt_mappings *mappings);

/*
 * Puts `added` in place of whatever it overlaps. Returns whether any of that was other code, and
 * not just the same again. The kernel does not tell of an unmapping, so this is how one shows.
 */
bool nt_mappings_add(nt_mappings *mappings, const nt_mapping *added);

/* NULL if there is none. It lasts until another is added. */
const nt_mapping *nt_mappings_find(const nt_mappings *mappings, uint64_t address);

#endif
