/* The rotated files of one session, which are read as one trace. */
#ifndef NT_NETTRACE_SERIES_H
#define NT_NETTRACE_SERIES_H

#include "ntrace/base/text.h"

/* {0} is empty. */
typedef struct {
    nt_strings *items; /* the paths of each, the oldest first */
    size_t count, capacity;
} nt_series_list;

/*
 * Puts each path into a series, and those in the order of `paths`. A file that was not rotated, or
 * cannot be read, is a series of its own. It blocks, to read the headers.
 */
nt_series_list nt_find_series(const nt_strings *paths);
void nt_series_list_free(nt_series_list *list);

/* The 7 of STEM.0007.nettrace, or 0 for a name of another form. `stem` gets the length of STEM. */
unsigned nt_series_number(const char *path, size_t *stem);
bool nt_series_follows(const char *later, const char *earlier); /* with no file between them */

#endif
