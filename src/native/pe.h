/*
 * A program or a library of Windows, read from the memory of a process that has loaded it.
 * Addresses are offsets from where it was loaded.
 */
#ifndef NT_NATIVE_PE_H
#define NT_NATIVE_PE_H

#include "elf.h"
#include "ntrace/metadata/tables.h"
#include "ntrace/native/function.h"
#include "ntrace/os/process_memory.h"

typedef struct nt_pe nt_pe;

/* The `read` of nt_far_bytes whose context is an nt_process_memory, or NULL if that is shut. */
static inline size_t nt_read_far(void *memory, uint64_t address, void *bytes, size_t size)
{
    return memory ? nt_process_memory_read(memory, address, bytes, size) : 0;
}

/* NULL unless an image for x64 begins at `memory.address`. It borrows the context. */
nt_pe *nt_pe_open(nt_far_bytes memory);
void nt_pe_free(nt_pe *pe); /* NULL is fine */

bool nt_pe_is_managed(const nt_pe *pe);
unsigned nt_pe_major(const nt_pe *pe); /* of its file's version; 0 if it has none */

/* 0 if it exports nothing of that name. */
uint32_t nt_pe_export(nt_pe *pe, const char *name);

/*
 * From .pdata, which leaves out the functions that never touch the stack. If it is false, `part` is
 * the gap between two.
 */
bool nt_pe_part(nt_pe *pe, uint32_t address, nt_function_part *part);

/*
 * Narrows `range`, which holds `address`, to the part of a function there, or else to the gap
 * between two. Returns the name under which that function is exported, which the caller frees, or
 * NULL.
 */
char *nt_pe_function(nt_pe *pe, uint32_t address, nt_range *range);

#endif
