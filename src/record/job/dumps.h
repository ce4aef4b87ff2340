/* The dumps and crash reports that runtimes write beside the traces. */
#ifndef NT_RECORD_DUMPS_H
#define NT_RECORD_DUMPS_H

#include "../outcome.h"
#include "ntrace/ipc/runtime.h"
#include "ntrace/nettrace/job_events.h"

typedef struct nt_dumps nt_dumps;

/*
 * Borrows everything. `folder` is the traces', or NULL if there will be none. A runtime is asked
 * for its dump only once `may_begin`, which must not stay false for long.
 */
nt_dumps *nt_dumps_new(uv_loop_t *loop, nt_outcome *outcome, const char *folder,
                       bool (*may_begin)(void *owner), nt_callback *changed, void *owner);
void nt_dumps_free(nt_dumps *dumps); /* once its loop has ended */

/* Adds the KEY=VALUE lines that make a launched runtime write what is wanted when it crashes. */
void nt_dumps_crash_environment(const nt_dumps *dumps, nt_strings *lines);

/* Warns if those lines keep a process from writing a dump that the job has asked for. */
void nt_dumps_meet(const nt_dumps *dumps, const nt_identity *identity);

/* An nt_process_visitor, with the dumps as its context. Ends a crash's writer that never would. */
void nt_dumps_limit_reporter(void *context, const nt_job_process *process);

/* For nt_job_facts_context; NULL if no report is asked for. */
const char *nt_dumps_crash_stem(const nt_dumps *dumps);

/* Where runtimes write no reports, their dumps go to this pipe, for the patrol. Else it is NULL. */
const char *nt_dumps_trap(const nt_dumps *dumps);

/* Asks a runtime for a dump, named after `stem`. `condition` names what fired, and must last. */
void nt_dumps_take(nt_dumps *dumps, nt_runtime *runtime, uint64_t pid, const char *stem,
                   const char *condition);
bool nt_dumps_are_pending(const nt_dumps *dumps);
void nt_dumps_give_up(nt_dumps *dumps);

/* Adds the dumps of crashes to the outcome, by the time its chores are done. */
void nt_dumps_find_crashes(nt_dumps *dumps);
void nt_dumps_delete_reports(nt_dumps *dumps); /* likewise */

#endif
