/* Which texts of which events may hold secrets, and their masking. */
#ifndef NT_NETTRACE_MASKING_H
#define NT_NETTRACE_MASKING_H

#include "ntrace/base/secrets.h"
#include "ntrace/nettrace/event.h"

/* What a decoder remembers from one event to the next. {0} is nothing. */
typedef struct {
    nt_buf innocent; /* the latest text without a secret: a flood of exceptions repeats it */

    /* The names of tests that were masked. */
    nt_pool names;  /* before and after */
    nt_map numbers; /* by the name before: which of those that look alike after it is */
    nt_map counts;  /* by the name after: how many look so */
    size_t bytes;
    nt_secrets arguments; /* of the latest such tests, whose assertions may quote them */
} nt_masker;

/* For nt_event_type.exposure. */
const struct nt_exposure *nt_exposure_of(const nt_event_type *type);

/* Changes the payload where it lies. The event's type must have an exposure. */
void nt_mask_event(const nt_event *event, const nt_secrets *secrets, nt_masker *masker);

void nt_masker_free(nt_masker *masker);

#endif
