/* The call frame information of an ELF file, found through its .eh_frame_hdr. */
#ifndef NT_NATIVE_EH_FRAME_H
#define NT_NATIVE_EH_FRAME_H

#include "elf.h"
#include "rule.h"

typedef struct nt_eh_frame nt_eh_frame;

/* Borrows `elf`. A file without the information gives one that finds nothing. */
nt_eh_frame *nt_eh_frame_new(const nt_elf *elf);
void nt_eh_frame_free(nt_eh_frame *frames); /* NULL is fine */

/* The function around `address`, or else the gap between two. */
nt_range nt_eh_frame_function(nt_eh_frame *frames, uint64_t address);

/* False if there is no rule for `address`, or one that an nt_rule cannot express. */
bool nt_eh_frame_rule(nt_eh_frame *frames, nt_machine machine, uint64_t address, nt_rule *rule);

#endif
