/* An ELF file that some process has mapped, with its debug file if there is one. */
#ifndef NT_NATIVE_LIBRARY_H
#define NT_NATIVE_LIBRARY_H

#include "eh_frame.h"
#include "ntrace/base/list.h"
#include "ntrace/os/perf.h"

typedef struct {
    nt_list link;
    size_t users;
    uv_stat_t identity;
    nt_elf *elf;
    nt_elf *debug; /* NULL if there is none */
    nt_eh_frame *frames;
} nt_library;

/*
 * The file of a mapping of code, and what to add to its addresses to get the process's. NULL unless
 * it can be read and is ELF.
 */
nt_elf *nt_open_mapped_code(uv_pid_t pid, const nt_mapping *mapping, uint64_t *shift);

/* NULL unless the file can be read and is ELF. One that is in the list `known` is shared. */
nt_library *nt_library_hold(nt_list *known, uv_pid_t pid, const nt_mapping *mapping);
void nt_library_drop(nt_library *library); /* NULL is fine */

/*
 * Narrows `range`, which holds `address`, to the function there, or else to the gap between two.
 * Returns its name, which the caller frees, or NULL if it has no symbol.
 */
char *nt_library_function(const nt_library *library, uint64_t address, nt_range *range);

#endif
