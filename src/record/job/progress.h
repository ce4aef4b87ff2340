/* The signs of progress that a job's processes show to the system, less those that tracing causes.
 */
#ifndef NT_RECORD_PROGRESS_H
#define NT_RECORD_PROGRESS_H

#include "../conditions/hang_rule.h"
#include "census.h"
#include "test_hosts.h"

typedef struct nt_progress_meter nt_progress_meter;

nt_progress_meter *nt_progress_meter_new(nt_census *census, const nt_test_hosts *hosts);
void nt_progress_meter_free(nt_progress_meter *meter); /* NULL is allowed */

/* Says which thread of a process takes its thread samples, since that one has no name. */
void nt_progress_meter_note_sampler(nt_progress_meter *meter, uv_pid_t pid, uint64_t thread);

/* Gives all but the two times. Where it cannot see what a process did, that may have progressed. */
nt_job_reading nt_progress_meter_read(nt_progress_meter *meter);

#endif
