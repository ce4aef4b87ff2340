/* The recorder: the process that owns the runtimes, the files and the launched command. */
#ifndef NT_RECORD_RECORDER_H
#define NT_RECORD_RECORDER_H

#include "ntrace/os/helper.h"
#include "ntrace/record/config.h"

/*
 * Runs a session to its end, and on until no descendant could need resuming. Takes ownership of
 * `helper`, and of the connection to the front.
 */
void nt_recorder_run(const nt_record_config *config, nt_helper *helper, uv_file front);

#endif
