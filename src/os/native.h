/* What unix/ and win/ each give to the portable files of this folder. */
#ifndef NT_OS_NATIVE_H
#define NT_OS_NATIVE_H

#include <stdbool.h>
#include <uv.h>

#include "ntrace/base/text.h"

/* `path` in a form that the system takes at any length. The caller frees it. */
char *nt_native_path(const char *path);

/* Whether it may hold a runtime, by a test that is cheap. */
bool nt_process_is_candidate(uv_pid_t pid);

/* Adds the words that have the shell run `line`, and returns the flags for uv_spawn(). */
unsigned nt_add_shell_command(nt_strings *command, const char *line);

#endif
