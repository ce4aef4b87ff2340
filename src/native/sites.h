/* What an address space tells the unwinder about an address. */
#ifndef NT_NATIVE_SITES_H
#define NT_NATIVE_SITES_H

#include "ntrace/native/address_space.h"
#include "rule.h"

typedef struct {
    const nt_native_function *function; /* NULL for managed code */
    const nt_rule *rule; /* NULL if none was found; lasts until the next stack begins */
} nt_code_site;

/* Call it before each stack. What was learnt of code is forgotten here, if it is much or old. */
void nt_sites_begin_stack(nt_address_space *space);

/* False if `address` is not in code. A return address counts as part of the call before it. */
bool nt_site_at(nt_address_space *space, nt_machine machine, uint64_t address, bool is_return,
                unsigned wishes, nt_code_site *site);

/*
 * Asks the system about the last address that was in no known code, and returns whether it is now.
 * That may void the rules that are in use, so call it between two stacks.
 */
bool nt_sites_learn_missed(nt_address_space *space);

#endif
