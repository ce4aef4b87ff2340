/* Saves what follows the end of a trace into a file of its own, since a seal would overwrite it. */
#ifndef NT_NETTRACE_TRAILER_H
#define NT_NETTRACE_TRAILER_H

#include "ntrace/os/file.h"

/* {0} has no bytes. */
typedef struct {
    char *temporary;
    uv_file file;
    int fault; /* the first libuv error */
} nt_trailer;

/* Appends to a temporary file in the directory of `trace`. */
void nt_trailer_add(nt_trailer *trailer, const char *trace, const void *bytes, size_t length);

/*
 * Gives the bytes an unused name: for a.nettrace, a.2.nettrace if they are a trace, and otherwise
 * a.2.trailer. Returns 0 or a libuv error. The caller frees `*path`, which is NULL without bytes.
 */
int nt_trailer_keep(nt_trailer *trailer, const char *trace, bool is_trace, char **path);

/* Removes what was not kept. */
void nt_trailer_free(nt_trailer *trailer);

#endif
