/*
 * The events that a trace identifies by number alone: those of the runtime, its rundown and its
 * sampler; and ntrace's own. Names of events and fields are TraceEvent's.
 */
#ifndef NT_NETTRACE_CATALOG_H
#define NT_NETTRACE_CATALOG_H

#include "ntrace/base/buf.h"
#include "ntrace/nettrace/event.h"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that of the table */
typedef struct {
    const char *provider;
    uint32_t id;
    const char *name;  /* "Method/JittingStarted" */
    uint64_t keywords; /* any one of them turns it on; 0 if it needs none */
    uint32_t level;    /* the lowest that turns it on */
    nt_event_kind kind;
    const char *fields; /* "u32 Count,str Name"; an older version of the event ends early */
    uint32_t version;   /* in which ntrace adds it to a live stream */
} nt_known_event;

/* Every one, closed by a NULL provider. */
extern const nt_known_event nt_known_events[];

const nt_known_event *nt_own_event_type(nt_event_kind kind);

/* NULL if there is none. Letter case does not matter, nor does the slash in a name. */
const nt_known_event *nt_known_event_by_id(const char *provider, uint32_t id);
const nt_known_event *nt_known_event_by_name(const char *provider, const char *name);

/* Takes the next field off a list of `fields`. Its name replaces the content of `name`. */
bool nt_known_event_next_field(const char **list, nt_field *field, nt_buf *name);

/* Whether the event has a field of this name, in any letter case. */
bool nt_known_event_has_field(const nt_known_event *known, const char *name);

/* Whether `name` means this type of event, by the same rules. */
bool nt_event_is_named(const nt_event_type *type, const char *name);

#endif
