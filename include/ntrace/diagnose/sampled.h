/* An inspection from the end of a trace, for a process whose memory was not read. */
#ifndef NT_DIAGNOSE_SAMPLED_H
#define NT_DIAGNOSE_SAMPLED_H

#include "ntrace/inspect/inspection.h"
#include "ntrace/profile/analysis.h"

/*
 * Fills an empty inspection with the threads' last samples and the running tests. It has the
 * holders of locks, and the pending awaits, only as far as the trace's events state them.
 */
void nt_inspection_of_trace(const nt_analysis *analysis, nt_inspection *inspection);

#endif
