/* The collector of what a trace says about the program that ran, and about its job. */
#ifndef NT_PROFILE_READ_PROCESS_FACTS_H
#define NT_PROFILE_READ_PROCESS_FACTS_H

#include "ntrace/profile/analysis.h"
#include "ntrace/profile/process_log.h"
#include "ntrace/profile/profile.h"

/* Takes any event. */
void nt_process_facts_add(nt_process *process, nt_process_log *log, const nt_event *event);

/* Names the process after its command line, or failing that after the trace at `path`. */
void nt_process_facts_close(nt_process *process, const nt_process_log *log, const char *path);

void nt_recorder_facts_add(nt_analysis *analysis, const nt_event *event); /* takes any event */

#endif
