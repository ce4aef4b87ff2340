/*
 * Before Windows 11, a thread that we have stopped stays so if we are killed. The resumer is a
 * helper that then lets it go on. Elsewhere it is never started.
 */
#ifndef NT_OS_RESUMER_H
#define NT_OS_RESUMER_H

#include "ntrace/os/helper.h"

/* The helper's work. `list` names the memory in which its starter notes each stop. */
void nt_resumer(const char *list, nt_helper *helper, uv_file starter);

#endif
