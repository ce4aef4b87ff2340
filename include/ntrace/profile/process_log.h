/* What traces say of the processes of their job. */
#ifndef NT_PROFILE_PROCESS_LOG_H
#define NT_PROFILE_PROCESS_LOG_H

#include "ntrace/base/map.h"
#include "ntrace/nettrace/job_events.h"

/* Each process once, in the order of first mention. It owns their texts. {0} is empty. */
typedef struct {
    nt_job_process *items;
    size_t count, capacity;
    nt_pool keys; /* of id and start time */
} nt_process_log;

enum {
    NT_MAX_PROCESSES = 1 << 16 /* Later ones are left out. */
};

/* Copies `news`. Of two accounts of one process the later one counts, and the flags of both. */
void nt_process_log_add(nt_process_log *log, const nt_job_process *news);

/* Returns the process that the log's trace is of, or NULL. */
const nt_job_process *nt_process_log_own(const nt_process_log *log);

void nt_process_log_free(nt_process_log *log);

/* "App" for `dotnet App.dll`, and its project for a test host; NULL for "". The caller frees it. */
char *nt_name_of_command(const char *command);

#endif
