/*
 * A 64-bit little-endian ELF file, of which only indexes are kept in memory. It is read rather
 * than mapped, so that nothing another process does to it can fault this one. Addresses are the
 * file's own, as `objdump` shows them.
 */
#ifndef NT_NATIVE_ELF_H
#define NT_NATIVE_ELF_H

#include <uv.h>

#include "ntrace/base/buf.h"
#include "ntrace/base/cursor.h"

typedef struct {
    uint64_t start, size;
} nt_range;

/* A damaged file may give a range that does not hold the address. */
static inline void nt_range_narrow(nt_range *range, nt_range other, uint64_t address)
{
    uint64_t before, after;

    if (address - other.start >= other.size)
        return;
    before = NT_MIN(address - range->start, address - other.start);
    after = NT_MIN(range->start + range->size - address, other.start + other.size - address);
    *range = (nt_range){address - before, before + after};
}

typedef struct nt_elf nt_elf;

/* NULL unless it is such a file. The first takes `file` either way, and the second borrows. */
nt_elf *nt_elf_open(uv_file file);
nt_elf *nt_elf_over(nt_cursor bytes);
void nt_elf_free(nt_elf *elf); /* NULL is fine */

/* The address of the code at an `offset` of the file; false if that is in no segment of code. */
bool nt_elf_address_of(const nt_elf *elf, uint64_t offset, uint64_t *address);

/* Up to `size` bytes at `address`, which replace the content of `buf`. */
nt_cursor nt_elf_read(const nt_elf *elf, uint64_t address, uint64_t size, nt_buf *buf);

/* Where .eh_frame_hdr is; its size is 0 if there is none. */
nt_range nt_elf_frame_index(const nt_elf *elf);

/* Where the section of that name is; its size is 0 if there is none. */
nt_range nt_elf_section(const nt_elf *elf, const char *name);

/* The address of a symbol of any kind that it exports; 0 if there is none. */
uint64_t nt_elf_export(const nt_elf *elf, const char *name);

/* In hexadecimal; "" if it has none. */
const char *nt_elf_build_id(const nt_elf *elf);

/*
 * Finds the function symbol that covers `address`, and appends its name as the file has it. If
 * there is none, the result is false and the range is the gap between two.
 */
bool nt_elf_symbol(nt_elf *elf, uint64_t address, nt_range *range, nt_buf *name);

#endif
