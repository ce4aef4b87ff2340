/* One event as a line of JSON. Its keys are a promise: add to them, and change none. */
#ifndef NT_EXPORT_EVENT_JSON_H
#define NT_EXPORT_EVENT_JSON_H

#include "ntrace/profile/address_names.h"

/* What all events of a type share. The caller frees it. */
char *nt_event_json_head(const nt_event_type *type, uint32_t pid); /* a pid of 0 is left out */

/* With `names`, it has the event's stack too. */
void nt_event_json(nt_buf *out, const nt_event *event, uint64_t time, const char *head,
                   nt_address_names *names);

#endif
