/* The tests, set-ups and tear-downs that a test framework is waiting for. */
#ifndef NT_INSPECT_CASES_H
#define NT_INSPECT_CASES_H

#include "look.h"

/*
 * Memory that stays as it is for as long as one case runs, unless a collection moves something.
 * Its hash is the case's id.
 */
typedef struct {
    uint64_t address, size;
} nt_anchor;

typedef struct {
    struct nt_anchored_case {
        uint64_t id;
        nt_anchor anchor;
    } * items;
    size_t count, capacity;
} nt_anchors;

uint64_t nt_anchor_hash(nt_clr *clr, nt_anchor anchor); /* of what is there now */

/* Once the rest of the graph is read: adds cases and their failures, and appends their anchors. */
void nt_read_cases(nt_look *look, nt_anchors *anchors);

#endif
