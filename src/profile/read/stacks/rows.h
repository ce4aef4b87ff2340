/* Where the collectors put their rows, until their stacks can be named. */
#ifndef NT_PROFILE_READ_STACKS_ROWS_H
#define NT_PROFILE_READ_STACKS_ROWS_H

#include "ntrace/profile/analysis.h"

#include "store.h"

#define NT_NO_THREAD UINT32_MAX

/*
 * Until they have been through cpu_time.h, the rows of the metric `cpu` are of two kinds. The
 * kernel's samples have one of these labels. The others are thread samples, for the estimate.
 */
#define NT_LABEL_WHOLE_SAMPLE UINT32_MAX
#define NT_LABEL_CUT_SAMPLE (UINT32_MAX - 1)

static inline bool nt_is_kernel_sample(const nt_row *row)
{
    return row->label >= NT_LABEL_CUT_SAMPLE;
}

/* Rows of which like ones are merged, within slices of time. {0} is empty. */
typedef struct {
    nt_rows rows;
    nt_slicing slicing;
} nt_sliced_rows;

/* Start with the first five, of which it borrows two, and zero for the rest. */
typedef struct {
    nt_analysis *analysis; /* the threads go straight into its profile */
    nt_stack_store *stacks;
    unsigned metrics; /* the set that is wanted */
    nt_detail detail;
    nt_line_use lines;

    nt_sliced_rows waiting; /* their stacks are numbers in `stacks` */
    nt_map thread_indexes;
    bool too_many_threads;
    bool has_overflowed; /* so this pass makes no more of them */
} nt_row_store;

static inline bool nt_wants_rows(const nt_row_store *store, nt_metric metric)
{
    return store->metrics & nt_metric_bit(metric);
}

/* Returns the profile's index of the thread, or NT_NO_THREAD once there are too many. */
uint32_t nt_thread_index(nt_row_store *store, uint64_t id);

/* Returns when the slice that holds `time` ends. A row's samples must not go past that. */
uint64_t nt_slice_end(nt_row_store *store, uint64_t time);

/* Each drops a row whose metric is not wanted. The second takes the event's thread and stack. */
void nt_add_row(nt_row_store *store, const nt_row *row);
void nt_add_row_at(nt_row_store *store, nt_row row, const nt_event *event);

/* Roughly the memory that the waiting rows and their stacks take. */
size_t nt_row_store_size(const nt_row_store *store);

/*
 * Names the waiting rows from `first` on in place, until their stacks take `budget` bytes of the
 * pool `stacks`. Returns how many those are, which is at least one.
 */
size_t nt_name_rows(nt_row_store *store, size_t first, size_t budget, nt_pool *stacks);

void nt_row_store_free(nt_row_store *store); /* leaves only what it started with */

/*
 * Rows that only their collector can finish, when it closes. Until then their stacks and labels
 * mean what it likes. They are always merged, so they take little room. {0} is empty.
 */
typedef struct {
    nt_sliced_rows sums;
    nt_pool stacks; /* of frames, once they are finished */
} nt_own_rows;

/* The first adds something that happened at row.start, and the second a span within the window. */
void nt_own_rows_add(nt_row_store *store, nt_own_rows *own, nt_row row, uint64_t thread);
void nt_own_rows_add_span(nt_row_store *store, nt_own_rows *own, nt_row row, uint64_t thread);

/* Returns the rows as a batch, with the stacks that `name` gives for theirs. */
nt_batch nt_own_rows_finish(nt_own_rows *own, nt_calls (*name)(void *context, uint32_t stack),
                            void *context);

void nt_own_rows_free(nt_own_rows *own);

#endif
