/*
 * The helper that runs the command of --after-each, for one file at a time. The recorder cannot:
 * it reaps all its children, and counts them as part of the job.
 */
#ifndef NT_RECORD_HOOK_H
#define NT_RECORD_HOOK_H

#include "ntrace/os/helper.h"

/* Takes ownership of both. Returns once the recorder has hung up, and kills what still runs. */
void nt_hook(const char *command, nt_helper *helper, uv_file recorder);

#endif
