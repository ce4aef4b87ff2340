/*
 * Flaws are faults that ntrace can read past, but on which TraceEvent, and so PerfView and Visual
 * Studio, give up the whole file. A strict decoder looks for them.
 */
#ifndef NT_NETTRACE_FLAWS_H
#define NT_NETTRACE_FLAWS_H

#include "ntrace/base/cursor.h"
#include "ntrace/nettrace/event.h"

/* A quick test that rules out nearly every event: samples, and those that describe themselves. */
static inline bool nt_may_be_flawed(const nt_event_type *type)
{
    return type->kind != NT_EVENT_SAMPLE && (type->kind != NT_EVENT_OTHER || !type->self_described);
}

/* Whether the event lacks a field that TraceEvent reads while it opens a trace. */
bool nt_event_is_flawed(const nt_event *event);

/* Whether TraceEvent would lose its way in the fields and tags that end a version 4 description. */
bool nt_description_is_flawed(nt_cursor fields_and_tags);

/* Whether version 6 has no such type of field. */
static inline bool nt_field_type_is_flawed(uint32_t type)
{
    return type != NT_FIELD_STRUCT && (type < NT_FIELD_BOOL32 || type > NT_FIELD_BOOL8);
}

#endif
