/* What a report cannot show of a hang, and the flags of `ntrace collect` that would. */
#ifndef NT_EXPORT_HINTS_H
#define NT_EXPORT_HINTS_H

#include "ntrace/profile/groups.h"

enum {
    NT_MAX_HINTS = 2
};

typedef struct {
    const char *text;
    const char *flags; /* NULL if none would help */
} nt_hint;

typedef struct {
    nt_hint items[NT_MAX_HINTS];
    size_t count;
} nt_hints;

nt_hints nt_find_hints(const nt_analysis *analysis, const nt_thread_groups *groups);

#endif
