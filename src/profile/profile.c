#include "ntrace/profile/profile.h"

#include <string.h>

#include "ntrace/base/units.h"

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

uint32_t nt_profile_process(nt_profile *profile, const nt_process *process)
{
    for (uint32_t i = 0; i < profile->process_count; i++)
        if (profile->processes[i].pid == process->pid &&
            same_text(profile->processes[i].command, process->command))
            return i;
    NT_GROW(profile->processes, profile->process_count + 1, profile->process_capacity);
    profile->processes[profile->process_count] =
        (nt_process){process->pid, nt_strdup(process->name), nt_strdup(process->command),
                     nt_strdup(process->platform), nt_strdup(process->runtime)};
    return (uint32_t)profile->process_count++;
}

uint32_t nt_profile_thread(nt_profile *profile, uint32_t process, uint64_t id)
{
    uint64_t key[] = {process, id};
    uint32_t number = nt_intern(&profile->thread_keys, key, sizeof(key));

    if (number == profile->thread_count)
        NT_APPEND(profile->threads, profile->thread_count, profile->thread_capacity,
                  (nt_thread){id, process});
    return number;
}

uint32_t nt_profile_label(nt_profile *profile, const char *text)
{
    return NT_FIRST_OWN_LABEL + nt_intern_text(&profile->labels, text);
}

const char *nt_label_text(const nt_profile *profile, uint32_t label)
{
    static const char *const states[NT_FIRST_OWN_LABEL] = {
        [NT_LABEL_RUNNING] = "running", [NT_LABEL_WAITING] = "waiting"};

    return label < NT_FIRST_OWN_LABEL ? states[label]
                                      : nt_pool_text(&profile->labels, label - NT_FIRST_OWN_LABEL);
}

static void add_to_totals(nt_totals *totals, const nt_row *row, nt_metric metric)
{
    uint64_t weight = nt_row_weight(row, metric);

    totals->all[metric] += weight;
    totals->running[metric] += row->label == NT_LABEL_WAITING ? 0 : weight;
}

void nt_profile_count(nt_profile *profile, const nt_batch *batch)
{
    for (const nt_row *row = batch->rows; row && row < batch->rows + batch->count; row++) {
        nt_totals *sums[] = {&profile->totals, &profile->threads[row->thread].totals};

        for (size_t i = 0; i < NT_COUNT(sums); i++) {
            add_to_totals(sums[i], row, row->metric);
            add_to_totals(sums[i], row, NT_METRIC_SAMPLES);
        }
    }
}

void nt_profile_keep(nt_profile *profile, const nt_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        nt_row row = batch->rows[i];

        row.stack = nt_calls_intern(&profile->stacks, nt_calls_in(batch->stacks, row.stack));
        nt_rows_append(&profile->rows, &row);
    }
}

nt_batch nt_profile_batch(const nt_profile *profile)
{
    static const nt_row none;

    return (nt_batch){profile->rows.count ? profile->rows.items : &none, profile->rows.count,
                      &profile->stacks};
}

void nt_profile_forget_threads(nt_profile *profile)
{
    for (; profile->thread_count; profile->thread_count--)
        free(profile->threads[profile->thread_count - 1].name);
    nt_pool_free(&profile->thread_keys);
}

void nt_profile_free(nt_profile *profile)
{
    for (size_t i = 0; i < profile->process_count; i++) {
        free(profile->processes[i].name);
        free(profile->processes[i].command);
        free(profile->processes[i].platform);
        free(profile->processes[i].runtime);
    }
    free(profile->processes);
    nt_profile_forget_threads(profile);
    free(profile->threads);
    nt_window_free(&profile->window);
    nt_frames_free(&profile->frames);
    nt_pool_free(&profile->labels);
    nt_pool_free(&profile->stacks);
    nt_rows_free(&profile->rows);
    *profile = (nt_profile){0};
}

/* Merging two profiles: whatever the other one has numbered gets a number of this one's. */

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
