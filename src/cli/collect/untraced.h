/* Runs the command of `collect` without a recorder, when there is no room for one. */
#ifndef NT_CLI_UNTRACED_H
#define NT_CLI_UNTRACED_H

#include "ntrace/base/error.h"
#include "ntrace/record/config.h"

/* Fails if the threads or descriptors that tracing takes might be ones that the job needs. */
int nt_check_room_to_trace(nt_error *error);

/*
 * Warns, naming `cause`, and returns the exit code. Where nothing is left for ntrace to do, this
 * process becomes the command instead, and so costs the job nothing.
 */
int nt_run_untraced(const nt_record_config *config, const char *cause);

#endif
