/* The unwind information of Windows on x64, which describes each step of a function's prologue. */
#ifndef NT_NATIVE_UNWIND_CODES_H
#define NT_NATIVE_UNWIND_CODES_H

#include "ntrace/metadata/tables.h"
#include "ntrace/native/function.h"
#include "rule.h"

/* The offsets of a part count from `memory.address`. */

/* The rule for an offset in the prologue or the body of a part; in an epilogue it is wrong. */
bool nt_rule_from_codes(nt_far_bytes memory, nt_function_part part, uint32_t offset, nt_rule *rule);

/* The part with which a function begins. A compiler may have moved others far from it. */
nt_function_part nt_first_part(nt_far_bytes memory, nt_function_part part);

#endif
