/* The tests, set-ups and tear-downs that a test framework is waiting for. */
#ifndef NT_INSPECT_CASES_H
#define NT_INSPECT_CASES_H

#include "look.h"
#include "ntrace/inspect/steady.h"

typedef struct {
    struct nt_anchored_case {
        uint64_t id;
        nt_anchor anchor;
    } * items;
    size_t count, capacity;
} nt_anchors;

uint64_t nt_read_case_id(nt_clr *clr, nt_anchor anchor); /* by what is there now */

/* Once the rest of the graph is read: adds cases and their failures, and appends their anchors. */
void nt_read_cases(nt_look *look, nt_anchors *anchors);

#endif
