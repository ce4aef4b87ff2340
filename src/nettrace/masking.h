/* Which texts of which events may hold secrets, and their masking. */
#ifndef NT_NETTRACE_MASKING_H
#define NT_NETTRACE_MASKING_H

#include "ntrace/base/secrets.h"
#include "ntrace/nettrace/event.h"

/* What a decoder remembers of the names of tests that it has masked. {0} is none. */
typedef struct {
    nt_pool names;  /* before and after */
    nt_map numbers; /* by the name before: which of those that look alike after it is */
    nt_map counts;  /* by the name after: how many look so */
    size_t bytes;
} nt_masked_tests;

/* For nt_event_type.exposure. */
const struct nt_exposure *nt_exposure_of(const nt_event_type *type);

/* Changes the payload where it lies. The event's type must have an exposure. */
void nt_mask_event(const nt_event *event, const nt_secrets *secrets, nt_masked_tests *tests);

void nt_masked_tests_free(nt_masked_tests *tests);

#endif
