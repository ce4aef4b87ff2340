/*
 * The census of the job: its processes, .NET or not, with what each has used and how it ended. It
 * looks for children five times a second, so a process that lives less than that may be missed.
 */
#ifndef NT_RECORD_CENSUS_H
#define NT_RECORD_CENSUS_H

#include "ntrace/nettrace/job_events.h"
#include "ntrace/os/timer.h"

typedef struct nt_census nt_census;
typedef struct nt_member nt_member;

typedef void nt_process_visitor(void *context, const nt_job_process *process);

/* With `follows_children`, make it before the job starts. Each look shows `watch` those that run.
 */
nt_census *nt_census_new(uv_loop_t *loop, bool follows_children, nt_process_visitor *watch,
                         void *context);
void nt_census_free(nt_census *census);

/* Adds a process unless it is known. The result lasts until the loop runs; NULL if it has gone. */
nt_member *nt_census_add(nt_census *census, uv_pid_t pid, bool is_dotnet);

/* The newest process of that id, or NULL. It lasts as long as a result of nt_census_add(). */
nt_member *nt_census_find(nt_census *census, uv_pid_t pid);

/* For a process whose exit code the recorder knows better than the system tells it. */
void nt_census_note_exit(nt_census *census, uv_pid_t pid, int64_t exit_code);

/* Marks every process that is running as part of a hang. */
void nt_census_note_hang(nt_census *census);

/*
 * This and the next look afresh. Shows `visit` the running processes, parents first, and returns
 * the uv_hrtime() at which one last started or ended.
 */
uint64_t nt_census_list(nt_census *census, nt_process_visitor *visit, void *context);

/*
 * Tells of `member`. If it `is_whole`, also of its running ancestors and descendants, and of every
 * ended process that no trace has been told of.
 */
void nt_census_tell(nt_census *census, nt_member *member, bool is_whole, nt_process_visitor *visit,
                    void *context);

/* A member that is held is not forgotten once it has ended. */
void nt_member_hold(nt_member *member);
void nt_member_release(nt_member *member);

bool nt_census_has_ended(nt_census *census, nt_member *member); /* looks afresh */
const nt_job_process *nt_member_facts(const nt_member *member);
const char *nt_member_folder(const nt_member *member); /* of a .NET one's assemblies */

#endif
