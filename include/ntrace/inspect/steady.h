/* What has stayed the same between two looks at a process. */
#ifndef NT_INSPECT_STEADY_H
#define NT_INSPECT_STEADY_H

#include "ntrace/base/cursor.h"
#include "ntrace/base/map.h"
#include "ntrace/inspect/inspection.h"

/* Memory that stays as it is for as long as one case runs, unless a collection moves something. */
typedef struct {
    uint64_t address, size;
    uint64_t era; /* differs between any two objects that have had that address */
} nt_anchor;

/* The id of the case whose anchor holds these bytes. */
uint64_t nt_case_id(nt_anchor anchor, nt_cursor bytes);

/*
 * Sets `steady` for each node of `later` that was in the same place in `earlier`, and waited for
 * the same things. A busy thread can look the same twice, so one that has had a CPU in between is
 * also marked as NT_IS_RESTLESS.
 */
void nt_carry_steady(const nt_inspection *earlier, nt_inspection *later);

/* After that: a case whose id is a key of `ended` is a new one, however alike it looks. */
void nt_renew_cases(nt_inspection *later, const nt_map *ended);

/* Marks the nodes of `earlier` that `later` has just so, as NT_IS_LINGERING and steadier. */
void nt_mark_lingering(nt_inspection *earlier, const nt_inspection *later);

#endif
