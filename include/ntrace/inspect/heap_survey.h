/* Sums up the events of one heap snapshot, with names from the process's memory. Calls block. */
#ifndef NT_INSPECT_HEAP_SURVEY_H
#define NT_INSPECT_HEAP_SURVEY_H

#include <uv.h>

#include "ntrace/profile/heap.h"

typedef struct nt_heap_survey nt_heap_survey;

nt_heap_survey *nt_heap_survey_new(uv_pid_t pid); /* 0 for a process that is not on this machine */
void nt_heap_survey_free(nt_heap_survey *survey);

/* If it does not, the runtime must name the types, which makes its pause longer. */
bool nt_heap_survey_reads_memory(const nt_heap_survey *survey);

/* If it does: the objects that have outlived a collection, counted without a pause. */
uint64_t nt_heap_survey_count(nt_heap_survey *survey);

void nt_heap_survey_add(nt_heap_survey *survey, const nt_event *event, uint64_t time);

/* Fills an empty summary, but for the resident memory. False if no object has come. */
bool nt_heap_survey_close(nt_heap_survey *survey, bool has_lost_events, nt_heap_summary *heap);

#endif
