/* Merging two profiles: whatever the other one has numbered gets a number of this one's. */
#include "ntrace/profile/profile.h"

#include "ntrace/base/units.h"

/* Each of these returns the new numbers by the old, in an array that the caller frees. */

static uint32_t *merge_frames(nt_frames *frames, const nt_frames *other)
{
    uint32_t *numbers = nt_alloc(other->count + 1, sizeof(*numbers));

    for (uint32_t i = 0; i < other->count; i++)
        numbers[i] = nt_frame_copy(frames, other, i);
    return numbers;
}

static uint32_t *merge_stacks(nt_profile *profile, const nt_profile *other)
{
    uint32_t *numbers = nt_alloc(other->stacks.count + 1, sizeof(*numbers));
    uint32_t *frames = merge_frames(&profile->frames, &other->frames), *stack = NULL;
    size_t capacity = 0;

    for (uint32_t i = 0; i < other->stacks.count; i++) {
        nt_calls calls = nt_calls_in(&other->stacks, i);

        NT_GROW(stack, calls.depth, capacity);
        for (size_t call = 0; call < calls.depth; call++)
            stack[call] = frames[calls.frames[call]];
        numbers[i] = nt_calls_intern(&profile->stacks, (nt_calls){stack, calls.depth});
    }
    free(stack);
    free(frames);
    return numbers;
}

static uint32_t *merge_threads(nt_profile *profile, const nt_profile *other)
{
    uint32_t *numbers = nt_alloc(other->thread_count + 1, sizeof(*numbers));

    /* A process without threads belongs to the job too. */
    for (size_t i = 0; i < other->process_count; i++)
        nt_profile_process(profile, &other->processes[i]);
    for (uint32_t i = 0; i < other->thread_count; i++) {
        uint32_t process = nt_profile_process(profile, nt_process_of(other, i));

        numbers[i] = nt_profile_thread(profile, process, other->threads[i].id);
        if (!profile->threads[numbers[i]].name)
            profile->threads[numbers[i]].name = nt_strdup(other->threads[i].name);
    }
    return numbers;
}

/* Makes the profile's times count from `start_time`, which is no later than its own. */
static void start_earlier(nt_profile *profile, int64_t start_time)
{
    uint64_t delay = (uint64_t)(profile->start_time - start_time) * NT_MILLISECOND;

    profile->start_time = start_time;
    profile->window.from += delay;
    profile->window.to += delay;
    for (size_t i = 0; i < profile->window.mark_count; i++)
        profile->window.marks[i].time += delay;
    for (size_t i = 0; i < profile->rows.count; i++) {
        profile->rows.items[i].start += delay;
        profile->rows.items[i].end += delay;
    }
}

static void merge_rows(nt_profile *profile, const nt_profile *other, uint64_t delay)
{
    uint32_t *stacks = merge_stacks(profile, other), *threads = merge_threads(profile, other);

    for (size_t i = 0; i < other->rows.count; i++) {
        nt_row row = other->rows.items[i];

        row.start += delay;
        row.end += delay;
        row.stack = stacks[row.stack];
        row.thread = threads[row.thread];
        if (row.label >= NT_FIRST_OWN_LABEL)
            row.label = nt_profile_label(profile, nt_label_text(other, row.label));
        nt_rows_append(&profile->rows, &row);
        nt_profile_count(profile, &(nt_batch){&row, 1, &profile->stacks});
    }
    free(stacks);
    free(threads);
}

void nt_profile_merge(nt_profile *profile, const nt_profile *other)
{
    uint64_t delay;

    if (!profile->process_count) {
        profile->start_time = other->start_time;
        profile->window.from = other->window.from;
    }
    start_earlier(profile, NT_MIN(profile->start_time, other->start_time));
    delay = (uint64_t)(other->start_time - profile->start_time) * NT_MILLISECOND;
    profile->interval = NT_MAX(profile->interval, other->interval);
    nt_window_merge(&profile->window, &other->window, delay);
    merge_rows(profile, other, delay);
}
