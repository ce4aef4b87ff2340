/*
 * Unwinds code that has no call frame information: all managed code, and the runtime's stubs. It
 * follows the instructions from an address to a return, and sees what they do to the stack. That
 * is exact in a prologue, an epilogue or a method without a frame, and needs no knowledge of where
 * a method begins or which runtime made it.
 */
#ifndef NT_NATIVE_CODE_RULES_H
#define NT_NATIVE_CODE_RULES_H

#include "rule.h"

/* The code from `address` on, valid until the next call: a whole instruction, if there is one. */
typedef nt_cursor nt_code_reader(void *context, uint64_t address);

enum {
    NT_WITH_PRESERVED = 1, /* the rule restores all registers that calls preserve */
    NT_WITHOUT_FP = 2      /* it does not start from the frame pointer */
};

/*
 * In an endless loop or on the way to a `throw` there is no return, so there it looks for the way
 * from the function's `start` instead, which is 0 if not known. False if neither is found.
 */
bool nt_rule_from_code(nt_machine machine, uint64_t start, uint64_t address, unsigned wishes,
                       nt_code_reader *read, void *context, nt_rule *rule);

#endif
