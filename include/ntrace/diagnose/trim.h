/* Makes a large inspection small enough to be stored. */
#ifndef NT_DIAGNOSE_TRIM_H
#define NT_DIAGNOSE_TRIM_H

#include "ntrace/inspect/inspection.h"

/*
 * If it has more than `most` nodes, it keeps about that many: its findings, its threads, and a few
 * awaits from each place, with what they wait for. It then lacks some awaits, and gains no finding.
 */
void nt_inspection_trim(nt_inspection *inspection, size_t most);

#endif
