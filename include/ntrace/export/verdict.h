/* What went wrong in a job, in a few lines for its log. */
#ifndef NT_EXPORT_VERDICT_H
#define NT_EXPORT_VERDICT_H

#include <cjson/cJSON.h>

#include "ntrace/base/text.h"

/* It owns all four, and none is NULL. Each text is whole lines, or empty if it has none. */
typedef struct {
    char *text;        /* at most 40 lines, safe for a terminal and for a CI system's log */
    char *markdown;    /* for a GitHub job summary */
    char *annotations; /* GitHub's workflow commands, one for each diagnosis */
    cJSON *diagnoses;  /* an array, as in `report --json` */
} nt_verdict;

/*
 * Reads the traces of one job, which blocks. A trace that cannot be read is left out, and the text
 * says so. If the job hung, `standing` says where it stood, for when the traces do not show why.
 * Annotations name files relative to the folder `workspace`. Both may be NULL.
 */
nt_verdict nt_verdict_read(const nt_strings *paths, const char *standing, const char *workspace);
void nt_verdict_free(nt_verdict *verdict);

#endif
