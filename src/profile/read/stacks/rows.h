/*
 * Where the collectors put their rows. Names come at the end of a trace, so the stacks of these
 * rows are still code addresses. naming.h turns them into batches of the profile.
 */
#ifndef NT_PROFILE_READ_STACKS_ROWS_H
#define NT_PROFILE_READ_STACKS_ROWS_H

#include "ntrace/profile/profile.h"

#define NT_NO_THREAD UINT32_MAX

/* Set in a stack's tag if the name of one of its addresses changes with time. */
#define NT_TAG_VARIES (UINT64_C(1) << 63)

/*
 * Until they have been through cpu_rows.h, the rows of the metric `cpu` are of two kinds. The
 * kernel's samples have one of these labels. The others are thread samples, for the estimate.
 */
#define NT_LABEL_WHOLE_SAMPLE UINT32_MAX
#define NT_LABEL_CUT_SAMPLE (UINT32_MAX - 1)

static inline bool nt_is_kernel_sample(const nt_row *row)
{
    return row->label >= NT_LABEL_CUT_SAMPLE;
}

static inline bool nt_is_for_estimate(const nt_row *row)
{
    return row->metric == NT_METRIC_CPU && !nt_is_kernel_sample(row);
}

typedef struct {
    nt_profile *profile; /* borrowed; the threads and labels go straight into it */
    unsigned metrics;    /* the set that is wanted */
    nt_detail detail;
    /* Set if the names are already known and some of them change with time. Then no rows merge. */
    const nt_methods *varying;
} nt_row_settings;

static inline nt_slicing nt_finest_slicing(const nt_row_settings *settings)
{
    return (nt_slicing){settings->profile->window.from,
                        settings->detail == NT_DETAIL_SLICES ? NT_FINEST_SHIFT : NT_ALL_OF_TIME};
}

/* Start with the settings, and zero for the rest. */
typedef struct {
    nt_row_settings settings;
    nt_rows rows;
    nt_pool stacks; /* each a series of LEB128 indexes into `addresses` */
    uint64_t *addresses;
    size_t address_count, address_capacity;
    nt_slicing slicing;
    size_t bytes;        /* roughly the memory that the rows and stacks take */
    uint64_t generation; /* how often the stacks have been numbered anew */
    bool too_many_threads;

    nt_map address_indexes, thread_indexes;
    nt_map_entry recent[1024]; /* a cache of address_indexes */
    nt_buf scratch;
} nt_address_rows;

static inline bool nt_address_rows_want(const nt_address_rows *rows, nt_metric metric)
{
    return rows->settings.metrics & nt_metric_bit(metric);
}

/* Returns the profile's index of the thread, or NT_NO_THREAD once there are too many. */
uint32_t nt_address_rows_thread(nt_address_rows *rows, uint64_t id);

/*
 * Returns the tag of a stack, which may be NULL, and caches it there. The low 32 bits are the
 * stack's number for a row. Stacks with equal tags are equal.
 */
uint64_t nt_address_rows_tag(nt_address_rows *rows, nt_stack *stack);

/* Returns when the slice that holds `time` ends. A row's samples must not go past that. */
uint64_t nt_address_rows_slice_end(nt_address_rows *rows, uint64_t time);

/* Drops a row whose metric is not wanted. */
void nt_address_rows_add(nt_address_rows *rows, const nt_row *row);

/* Adds `row` with this thread and this stack, which may be NULL. */
void nt_address_rows_add_at(nt_address_rows *rows, nt_row row, uint64_t thread, nt_stack *stack);

/* Drops the rows and starts a new table of stacks. Returns the old one, which the caller frees. */
nt_pool nt_address_rows_restart(nt_address_rows *rows);

void nt_address_rows_free(nt_address_rows *rows); /* leaves only the settings */

/* Start with `source`, which it borrows, and zero for the rest. */
typedef struct {
    nt_address_rows *source; /* for its settings and its table of threads */
    nt_rows rows;
    nt_slicing slicing;
    nt_pool stacks; /* of frames, which the collector fills as it finishes the rows */
} nt_late_rows;

/* Adds something that happened at row.start. */
void nt_late_rows_add(nt_late_rows *late, nt_row row, uint64_t thread);

/* Adds the time from row.start to row.end, as far as it lies in the window. */
void nt_late_rows_add_span(nt_late_rows *late, nt_row row, uint64_t thread);

void nt_late_rows_free(nt_late_rows *late); /* leaves only what it started with */

#endif
