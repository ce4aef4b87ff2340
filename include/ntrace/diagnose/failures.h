/* Which cases have failed between two looks. A framework tells nobody, but leaves signs. */
#ifndef NT_DIAGNOSE_FAILURES_H
#define NT_DIAGNOSE_FAILURES_H

#include "ntrace/inspect/inspection.h"

/* Marks those of `earlier`, and gives each a copy of its failure if it has one. Returns how many.
 */
size_t nt_mark_failures(nt_inspection *earlier, const nt_inspection *later);

#endif
