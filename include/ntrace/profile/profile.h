/*
 * A profile: weighted stacks by metric, with the frames, threads and processes that they refer to.
 * It knows nothing of files, so the profiles of a job's processes, or of rotated files, can be
 * merged. analysis.h fills one from a trace.
 */
#ifndef NT_PROFILE_PROFILE_H
#define NT_PROFILE_PROFILE_H

#include "ntrace/profile/frames.h"
#include "ntrace/profile/rows.h"

/* What ran. The profile owns the texts, and all but the name are NULL if the trace does not say. */
typedef struct {
    uint32_t pid;
    char *name; /* "App" for `dotnet App.dll`; failing that, the file's name */
    char *command;
    char *platform; /* "Linux x64" */
    char *runtime;  /* "8.0.15" */
} nt_process;

/* Sums of rows, by metric. */
typedef struct {
    uint64_t all[NT_METRIC_COUNT];
    uint64_t running[NT_METRIC_COUNT]; /* without the rows that are labelled as waiting */
} nt_totals;

typedef struct {
    uint64_t id;
    uint32_t process; /* an index */
    char *name;       /* the system's; NULL if it is not known */
    nt_totals totals;
} nt_thread;

/* {0} is empty. */
typedef struct {
    int64_t start_time; /* of time 0, in milliseconds since 1970, UTC */
    nt_window window;   /* the part of the time that the rows cover, and the marks */
    uint64_t interval;  /* nanoseconds between sparse thread samples; 0 for the runtime's usual */

    nt_frames frames;
    nt_process *processes;
    size_t process_count, process_capacity;
    nt_thread *threads; /* in the order in which they were first seen */
    size_t thread_count, thread_capacity;
    nt_pool thread_keys, labels;
    nt_totals totals;

    /* The rows that were kept. An output that takes each batch as it comes leaves these empty. */
    nt_pool stacks;
    nt_rows rows;
} nt_profile;

/* Each returns a number, and adds what is new. A process is known by its id and its command. */
uint32_t nt_profile_process(nt_profile *profile, const nt_process *process); /* copies the texts */
uint32_t nt_profile_thread(nt_profile *profile, uint32_t process, uint64_t id);
uint32_t nt_profile_label(nt_profile *profile, const char *text);

const char *nt_label_text(const nt_profile *profile, uint32_t label);

static inline const nt_process *nt_process_of(const nt_profile *profile, uint32_t thread)
{
    return &profile->processes[profile->threads[thread].process];
}

/* On Linux the main thread has the id of its process. Elsewhere no thread is known to be it. */
static inline bool nt_is_main_thread(const nt_profile *profile, uint32_t thread)
{
    return profile->threads[thread].id == nt_process_of(profile, thread)->pid;
}

/* Counts of sparse or uneven thread samples say little, so their wall time stands in for them. */
static inline nt_metric nt_fair_metric(const nt_profile *profile, nt_metric metric)
{
    return metric == NT_METRIC_SAMPLES && profile->interval ? NT_METRIC_WALL : metric;
}

/* A batch that refers to this profile's frames and threads is counted once, and may be kept. */
void nt_profile_count(nt_profile *profile, const nt_batch *batch);
void nt_profile_keep(nt_profile *profile, const nt_batch *batch);

/* The rows that were kept, as one batch, which lasts until the profile changes. */
nt_batch nt_profile_batch(const nt_profile *profile);

/*
 * Adds the kept rows of `other` and its marks. Equal frames, processes and threads become one.
 * Times then count from the earlier of the two starts.
 */
void nt_profile_merge(nt_profile *profile, const nt_profile *other);

void nt_profile_forget_threads(nt_profile *profile); /* it must have no rows yet */
void nt_profile_free(nt_profile *profile);

#endif
