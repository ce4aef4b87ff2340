/* A heap's summary, for people and for programs. */
#ifndef NT_EXPORT_HEAP_H
#define NT_EXPORT_HEAP_H

#include "ntrace/export/report.h"

void nt_heap_text(nt_buf *out, const nt_heap_summary *heap, const char *name, uint64_t pid,
                  const nt_report_style *style);
cJSON *nt_heap_json(const nt_heap_summary *heap); /* null for none; the caller deletes it */

/*
 * "static Prices.Changed → Action → Visit". Unless it is to be whole, it has brief names, and
 * leaves out the insides of collections and the framework's detours. The caller frees it.
 */
char *nt_describe_path(const nt_heap_summary *heap, uint32_t last, bool is_whole);

/* Adds reasons to doubt its figures or its holders. */
void nt_describe_heap_doubts(const nt_heap_summary *heap, nt_strings *doubts);

#endif
