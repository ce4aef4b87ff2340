/* The types of event that a trace defines: its metadata, parsed. */
#ifndef NT_NETTRACE_TYPES_H
#define NT_NETTRACE_TYPES_H

#include "ntrace/base/cursor.h"
#include "ntrace/base/map.h"
#include "ntrace/nettrace/decoder.h"
#include "threads.h"

/* {0} has none. */
typedef struct {
    nt_event_type **items; /* by index */
    size_t capacity;
    nt_pool definitions; /* numbered like `items`, so that defining a type again costs nothing */
    nt_pool names;
    nt_map indexes; /* metadata id to index + 1 */
    uint32_t highest_id;
    size_t memory;
} nt_types;

/*
 * `record` is a metadata event's payload, or in version 6 a row without its length. With
 * `strict`, a description that TraceEvent would refuse is damage.
 */
int nt_types_define(nt_types *types, const nt_trace_header *header, nt_cursor record, bool strict,
                    nt_error *error);

const nt_event_type *nt_types_find(const nt_types *types, uint32_t id); /* or NULL */

/* Returns a type that is the same but for what an event's labels say. */
const nt_event_type *nt_types_override(nt_types *types, const nt_event_type *type,
                                       const nt_overrides *overrides);

void nt_types_forget_ids(nt_types *types);
void nt_types_free(nt_types *types);

#endif
