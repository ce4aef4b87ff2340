/* The launched command: its start, its fate once the files are final, and the exit code. */
#ifndef NT_RECORD_LAUNCH_H
#define NT_RECORD_LAUNCH_H

#include "ntrace/os/job.h"
#include "ntrace/record/recorder.h"

/* Others only read these. */
typedef struct nt_launch {
    nt_job *job;
    int64_t exit_code; /* negative while it runs */
    bool emptied;      /* its last descendant has gone */
    bool disturbed;    /* ntrace has signalled it to end */

    nt_recorder *recorder;
    nt_channel *standby;
    nt_timer *grace;
    uint64_t kill_at;
    nt_stop_reason terminated_by;
    bool paused;
} nt_launch;

int nt_launch_start(nt_recorder *recorder, nt_error *error);
void nt_launch_free(nt_launch *launch); /* takes NULL */

/* Does to the command what `reason` calls for. The files must be final. */
void nt_launch_settle(nt_launch *launch, nt_stop_reason reason);

/* Ctrl-Z and `fg`, and the signals that are the command's business. Both take NULL. */
void nt_launch_pass(nt_launch *launch, nt_signal_kind kind, int number);
void nt_launch_continue(nt_launch *launch);

/* Whether it has exited, along with the rest of its group if that was being terminated. */
bool nt_launch_is_over(const nt_launch *launch);

/* The exit code of `ntrace collect`, given what the traces deserve. */
int64_t nt_launch_outcome(const nt_launch *launch, int verdict);

#endif
