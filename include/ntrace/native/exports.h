/* The symbols that the .NET runtime in another process exports. Calls block. */
#ifndef NT_NATIVE_EXPORTS_H
#define NT_NATIVE_EXPORTS_H

#include "ntrace/os/process_memory.h"

typedef struct nt_exports nt_exports;

/*
 * Those of CoreCLR's library, or of a single-file host. NULL if it has neither, or they cannot be
 * read. It borrows `memory`.
 */
nt_exports *nt_exports_of_runtime(uv_pid_t pid, nt_process_memory *memory);
void nt_exports_free(nt_exports *exports); /* NULL is fine */

bool nt_exports_are_for_windows(const nt_exports *exports);

/* Where a variable or a function lies in the process; 0 if there is none of that name. */
uint64_t nt_export_address(nt_exports *exports, const char *symbol);

/* The file that they are from, as the process sees it. */
unsigned nt_exports_major(nt_exports *exports); /* as its build is stamped; 0 if it is not */
const char *nt_exports_path(const nt_exports *exports);

#endif
