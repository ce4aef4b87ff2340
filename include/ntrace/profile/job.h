/* The traces of one job, and the tree of its processes. */
#ifndef NT_PROFILE_JOB_H
#define NT_PROFILE_JOB_H

#include "ntrace/nettrace/series.h"
#include "ntrace/profile/analysis.h"

/* Its analysis covers the whole series of files. It has the totals of wall and CPU time, but kept
 * no rows. */
typedef struct {
    const nt_strings *files;
    uint32_t pid; /* as in nt_query */
    nt_analysis analysis;
    bool failed;
    nt_error error;
} nt_job_trace;

#define NT_NO_MEMBER SIZE_MAX

/* A process of the job, whether it was traced or not. */
typedef struct {
    nt_job_process facts; /* merged from all the traces; the member owns the texts */
    bool is_from_header; /* only its own traces tell of it, so it has no parent, memory or ending */
    size_t parent;       /* an index, which is below its own; or NT_NO_MEMBER */
    size_t depth;
    const nt_analysis **traces; /* its own, the oldest first; several with snapshots, say */
    size_t trace_count, trace_capacity;
} nt_job_member;

typedef struct {
    nt_job_trace *traces; /* in the order of the paths */
    size_t trace_count, trace_capacity;
    bool has_shared_file;
    size_t unread_processes; /* of shared files: wanted and busy, but past the limit */
    nt_series_list series;
    nt_job_member *members; /* each after its parent, and children in the order of their starts */
    size_t member_count;
    uint64_t start_time, end_time; /* of them all, in milliseconds since 1970, UTC */
} nt_traced_job;

/*
 * Reads the traces in parallel, which blocks. Rotated files are one. A trace that cannot be read is
 * marked as failed, and belongs to no member. A file that processes share gives a trace for each of
 * the busiest few whose id or name fits `pattern`, which may be NULL.
 */
nt_traced_job nt_read_job(const nt_strings *paths, const char *pattern);

/* The job of one trace that has been read already, which it borrows. It has no `traces`. */
nt_traced_job nt_job_of_trace(const nt_analysis *analysis);

/* Returns the latest trace of a member, or NULL if it has none. */
static inline const nt_analysis *nt_last_trace(const nt_job_member *member)
{
    return member->trace_count ? member->traces[member->trace_count - 1] : NULL;
}

void nt_traced_job_free(nt_traced_job *job);

#endif
