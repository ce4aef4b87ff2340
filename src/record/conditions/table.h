/* The table of the kinds of condition. */
#ifndef NT_RECORD_CONDITION_TABLE_H
#define NT_RECORD_CONDITION_TABLE_H

#include "watch.h"

const nt_condition_type *nt_condition_type_of(const nt_condition *condition);

static inline bool nt_is_met_in_process(const nt_condition_type *type)
{
    return type->see || type->look;
}

#endif
