/*
 * The end of a series of rotated files, as one trace. It has no names and no ending, and gets both
 * from nt_seal(), with the same files as its `earlier` ones.
 */
#ifndef NT_NETTRACE_EXCERPT_H
#define NT_NETTRACE_EXCERPT_H

#include "ntrace/base/error.h"
#include "ntrace/base/text.h"

/* Why a snapshot was saved. Its owner says what the times count. */
typedef struct {
    uint64_t began, fired; /* `began` is 0 if all that came before is of interest */
    const char *condition;
    char *what; /* NULL if no condition asked for it */
} nt_snapshot_cause;

typedef struct {
    nt_strings files; /* of one session, the oldest first */
    uint64_t length;  /* to take of the last */
    uint64_t from;    /* a timestamp, as are the cause's times */
    nt_snapshot_cause cause;
} nt_excerpt;

/* Blocks. Drops the files that end before `from`, or before a file that is missing. */
void nt_excerpt_choose_files(nt_excerpt *excerpt);

/*
 * Blocks. Creates `output`, which the caller removes after a failure too. It fails if the files
 * begin after the cause has fired.
 */
int nt_excerpt_write(const nt_excerpt *excerpt, const char *output, nt_error *error);

#endif
