/* Helpers: further copies of this executable that must outlive whatever kills their starter. */
#ifndef NT_OS_HELPER_H
#define NT_OS_HELPER_H

#include <uv.h>

#include "ntrace/base/text.h"

/*
 * Runs `ntrace COMMAND TOKEN ARGUMENT...`, not as a descendant, and out of reach of the signals
 * that a terminal or a script aims at this process's group. It inherits the environment and the
 * standard descriptors. Returns this end of a connection to it, or a libuv error.
 */
uv_file nt_helper_start(const char *command, const nt_strings *arguments);

typedef struct nt_helper nt_helper;

/* A helper's first call. Gives its end of the connection; NULL if TOKEN names none. */
nt_helper *nt_helper_begin(const char *token, uv_file *connection);

/* Lets go of every inherited descriptor, so that no reader of a pipe waits for the helper. */
void nt_helper_release(nt_helper *helper); /* frees it */

/* Lets go of the current folder, so that it can be deleted or unmounted. */
void nt_helper_leave_folder(void);

/* Raises the limit on descriptors as far as it goes, and returns it. Start the job first. */
size_t nt_raise_descriptor_limit(void);

/* Whether this is the first process of a container, whose exit ends all the others. */
bool nt_is_init(void);

#endif
