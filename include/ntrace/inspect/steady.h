/* What has stayed the same between two looks at a process. */
#ifndef NT_INSPECT_STEADY_H
#define NT_INSPECT_STEADY_H

#include "ntrace/inspect/inspection.h"

/*
 * Sets `steady` for each node of `later` that was in the same place in `earlier`, and waited for
 * the same things. A busy thread can look the same twice, so one that has had a CPU in between is
 * also marked as NT_IS_RESTLESS.
 */
void nt_carry_steady(const nt_inspection *earlier, nt_inspection *later);

/* Marks the nodes of `earlier` that `later` has just so, as NT_IS_LINGERING and steadier. */
void nt_mark_lingering(nt_inspection *earlier, const nt_inspection *later);

#endif
