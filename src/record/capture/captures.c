#include "captures.h"

#include <inttypes.h>
#include <limits.h>

#include "ntrace/os/file.h"

/* Sealing reads a whole file and all its names, so more at once would only cost memory. */
#define MOST_SEALING 2

/* An inspection mostly waits between its looks. */
#define MOST_INSPECTING 4

/* How long processes that were spared until now have for their first round of samples. */
#define LATE_SAMPLES_TIMEOUT (4 * NT_SECOND)
#define LATE_SAMPLES_STEP (50 * NT_MILLISECOND)

struct nt_captures {
    nt_capture_context context;
    nt_capture_callbacks callbacks;
    nt_output_names *names;
    nt_roster *roster;
    uv_loop_t *loop;
    size_t waits; /* for the samples of processes that were spared */
    char *late_label;
    bool wants_stacks, is_stopping, has_given_up;
    nt_capture **items; /* the oldest first */
    size_t count, capacity;
    uint64_t ended_events; /* of the captures that have been freed */
    bool *heard;           /* by provider */
};

nt_captures *nt_captures_new(uv_loop_t *loop, const nt_outcome *outcome, nt_output_names *names,
                             nt_census *census, const char *crash_stem,
                             const nt_capture_callbacks *callbacks)
{
    nt_captures *captures = nt_alloc(1, sizeof(*captures));
    const nt_record_config *config = outcome->config;

    *captures = (nt_captures){{{config, outcome->messages, &outcome->traces}}, *callbacks, names};
    captures->context.job =
        (nt_job_facts_context){census, &captures->context.series.sealing, crash_stem};
    captures->roster = nt_roster_new(&captures->context, names, &captures->callbacks);
    captures->loop = loop;
    nt_work_queue_init(&captures->context.series.chores, loop, 1);
    nt_work_queue_init(&captures->context.series.sealing, loop, MOST_SEALING);
    nt_work_queue_init(&captures->context.inspecting, loop, MOST_INSPECTING);
    nt_work_queue_init(&captures->context.listing_heaps, loop, 1);
    nt_work_queue_init(&captures->context.naming, loop, MOST_INSPECTING);
    captures->heard = nt_alloc(config->providers.count, sizeof(bool));
    return captures;
}

void nt_captures_free(nt_captures *captures)
{
    nt_sampler_free(captures->context.cpu_sampler);
    nt_roster_free(captures->roster);
    free(captures->items);
    free(captures->heard);
    free(captures->late_label);
    free(captures);
}

static void start(nt_captures *captures, nt_runtime *runtime, nt_identity identity)
{
    nt_output_names *names = captures->names;
    nt_error error;

    if (names->is_special && names->first_taken) {
        nt_fail(&error, NT_E_USAGE,
                "%s (pid %" PRIu64 ") runs untraced: %s is a pipe or a device, and takes only one "
                "trace; give -o a folder, or choose the process with --only",
                identity.name, identity.pid, names->file);
        nt_identity_free(&identity);
        nt_runtime_resume(runtime);
        captures->callbacks.missed(captures->callbacks.owner, &error);
        return;
    }
    NT_GROW(captures->items, captures->count + 1, captures->capacity);
    captures->items[captures->count++] =
        nt_capture_start(&captures->context, runtime, identity,
                         nt_output_names_assign(names, &identity), &captures->callbacks);
}

void nt_captures_add(nt_captures *captures, nt_runtime *runtime, nt_identity identity)
{
    nt_roster_add(captures->roster, &identity, NULL);
    start(captures, runtime, identity);
}

void nt_captures_spare(nt_captures *captures, nt_runtime *runtime, nt_identity identity)
{
    nt_roster_add(captures->roster, &identity, runtime);
    nt_identity_free(&identity);
    nt_runtime_resume(runtime);
}

void nt_captures_visit_spared(nt_captures *captures, nt_spared_visitor *visit, void *context)
{
    nt_roster_visit(captures->roster, visit, context);
}

char *nt_captures_stem_of_spared(nt_captures *captures, const nt_identity *identity)
{
    nt_process_names names = nt_output_names_assign(captures->names, identity);
    char *stem = nt_strdup(names.stem);

    nt_output_names_return(captures->names, &names);
    nt_process_names_free(&names);
    return stem;
}

/* The wait for the first samples of the captures that one call has started. */
typedef struct {
    nt_captures *captures;
    nt_callback *done;
    void *owner;
    uint64_t began; /* uv_hrtime() */
    nt_timer *timer;
    unsigned earlier, last; /* they are the processes after the one, up to the other */
} samples_wait;

static bool is_awaited(const samples_wait *wait, const nt_capture *capture)
{
    unsigned process = nt_capture_names(capture)->process;

    return process > wait->earlier && process <= wait->last;
}

static bool lacks_samples(const nt_captures *captures, const nt_capture *capture)
{
    return captures->context.series.config->samples_threads &&
           !nt_capture_progress_of(capture).live_tally.samples;
}

static void end_wait(samples_wait *wait)
{
    nt_captures *captures = wait->captures;

    for (size_t i = 0; i < captures->count; i++) {
        nt_capture *capture = captures->items[i];

        if (is_awaited(wait, capture) && captures->late_label)
            nt_capture_mark(capture, captures->late_label, uv_hrtime());
        if (is_awaited(wait, capture) && lacks_samples(captures, capture))
            nt_capture_give_up(capture);
    }
    captures->waits--;
    wait->done(wait->owner);
    captures->callbacks.changed(captures->callbacks.owner);
    nt_timer_free(wait->timer);
    free(wait);
}

/* The samples may be waiting behind a rundown or a dump. */
static bool may_yet_sample(const samples_wait *wait, const nt_capture *capture)
{
    uint64_t since = NT_MAX(wait->began, nt_runtime_last_progress(nt_capture_runtime(capture)));

    return is_awaited(wait, capture) && lacks_samples(wait->captures, capture) &&
           !wait->captures->has_given_up && uv_hrtime() < since + LATE_SAMPLES_TIMEOUT;
}

static void look_for_samples(void *context)
{
    samples_wait *wait = context;
    size_t i = 0;

    while (i < wait->captures->count && !may_yet_sample(wait, wait->captures->items[i]))
        i++;
    if (i < wait->captures->count)
        nt_timer_start(wait->timer, LATE_SAMPLES_STEP);
    else
        end_wait(wait);
}

static bool trace_one(void *captures, nt_runtime *runtime, const nt_identity *identity,
                      bool is_inspected)
{
    (void)is_inspected;
    if (!identity->is_local || nt_process_state_of((uv_pid_t)identity->pid) != NT_PROCESS_FROZEN)
        start(captures, runtime, nt_identity_copy(identity));
    return true;
}

static bool trace_unless_inspected(void *captures, nt_runtime *runtime, const nt_identity *identity,
                                   bool is_inspected)
{
    return !is_inspected && trace_one(captures, runtime, identity, false);
}

/* Calls back later: when each has sent a round of samples, or has been given up. */
static void trace_spared(nt_captures *captures, nt_spared_visitor *trace, nt_callback *done,
                         void *owner)
{
    samples_wait *wait = nt_alloc(1, sizeof(*wait));

    *wait = (samples_wait){captures,
                           done,
                           owner,
                           uv_hrtime(),
                           nt_timer_new(captures->loop, look_for_samples, wait),
                           captures->names->processes};
    if (!captures->is_stopping)
        nt_roster_visit(captures->roster, trace, captures);
    wait->last = captures->names->processes;
    captures->waits++;
    nt_timer_start(wait->timer, 0);
}

static void retire(nt_captures *captures, nt_capture *capture)
{
    const nt_providers *providers = &captures->context.series.config->providers;

    for (size_t i = 0; i < providers->count; i++)
        captures->heard[i] |= nt_capture_has_heard(capture, providers->items[i].name);
    captures->ended_events += nt_capture_progress_of(capture).events;
    if (!nt_capture_made_a_file(capture))
        nt_output_names_return(captures->names, nt_capture_names(capture));
    else
        nt_roster_note_file(captures->roster, nt_capture_identity(capture)->pid);
    nt_capture_free(capture);
}

size_t nt_captures_sweep(nt_captures *captures)
{
    size_t before = captures->count;

    captures->count = 0;
    for (size_t i = 0; i < before; i++) {
        if (nt_capture_has_ended(captures->items[i]))
            retire(captures, captures->items[i]);
        else
            captures->items[captures->count++] = captures->items[i];
    }
    /* The recorder may stay for a long time yet, and should then be small. */
    if (captures->is_stopping && !captures->count) {
        nt_sampler_free(captures->context.cpu_sampler);
        captures->context.cpu_sampler = NULL;
    }
    return before - captures->count;
}

size_t nt_captures_count(const nt_captures *captures)
{
    return captures->count;
}

const nt_capture *nt_captures_at(const nt_captures *captures, size_t index)
{
    return captures->items[index];
}

void nt_captures_visit(nt_captures *captures, nt_watched_visitor *visit, void *context)
{
    for (size_t i = 0; i < captures->count; i++) {
        nt_watched_process *process = nt_capture_watched(captures->items[i]);

        if (process)
            visit(context, process);
    }
}

void nt_captures_sample_now(nt_captures *captures, unsigned process)
{
    for (size_t i = 0; i < captures->count; i++)
        if (nt_capture_names(captures->items[i])->process == process)
            nt_capture_sample_now(captures->items[i]);
}

void nt_captures_take_heap(nt_captures *captures, unsigned process)
{
    for (size_t i = 0; i < captures->count; i++)
        if (nt_capture_names(captures->items[i])->process == process)
            nt_capture_take_heap(captures->items[i]);
}

void nt_captures_want_stacks(nt_captures *captures, const char *label)
{
    captures->wants_stacks = true;
    if (!captures->late_label)
        captures->late_label = nt_strdup(label);
}

static void stop_up_to(nt_captures *captures, unsigned last)
{
    for (size_t i = 0; i < captures->count; i++)
        if (nt_capture_names(captures->items[i])->process <= last)
            nt_capture_stop(captures->items[i]);
}

static void stop_all(void *captures)
{
    stop_up_to(captures, UINT_MAX);
}

void nt_captures_stop(nt_captures *captures)
{
    stop_up_to(captures, captures->names->processes);
    if (captures->wants_stacks)
        trace_spared(captures, trace_unless_inspected, stop_all, captures);
    captures->is_stopping = true;
}

bool nt_captures_close(nt_captures *captures, nt_stand_ins stand_ins)
{
    return !captures->count && !captures->waits && nt_roster_close(captures->roster, stand_ins);
}

void nt_captures_give_up(nt_captures *captures)
{
    captures->has_given_up = true;
    for (size_t i = 0; i < captures->count; i++)
        nt_capture_give_up(captures->items[i]);
}

bool nt_captures_are_inspecting(const nt_captures *captures)
{
    for (size_t i = 0; i < captures->count; i++)
        if (nt_capture_is_inspecting(captures->items[i]))
            return true;
    return false;
}

void nt_captures_keep_inspection(nt_captures *captures, uv_pid_t pid, uint64_t time,
                                 const nt_buf *json)
{
    for (size_t i = captures->count; i-- > 0;)
        if (nt_capture_identity(captures->items[i])->pid == (uint64_t)pid &&
            nt_capture_keep_inspection(captures->items[i], time, json))
            return;
    nt_roster_keep_inspection(captures->roster, (uint64_t)pid, time, json);
}

size_t nt_captures_mark(nt_captures *captures, const char *label)
{
    uint64_t now = uv_hrtime();
    size_t spared = nt_roster_mark(captures->roster, label, now);
    size_t marked = captures->context.series.config->spares_all ? spared : 0;

    for (size_t i = 0; i < captures->count; i++)
        marked += nt_capture_mark(captures->items[i], label, now);
    return marked;
}

bool nt_captures_have_unwritten_marks(const nt_captures *captures)
{
    for (size_t i = 0; i < captures->count; i++)
        if (nt_capture_has_unwritten_marks(captures->items[i]))
            return true;
    return false;
}

nt_captures_progress nt_captures_progress_of(const nt_captures *captures)
{
    nt_captures_progress all = {.events = captures->ended_events};

    for (size_t i = 0; i < captures->count; i++) {
        nt_capture_progress one = nt_capture_progress_of(captures->items[i]);
        nt_trace_result live;

        all.events += one.events;
        if (!one.live_path)
            continue;
        all.rundown_events += one.rundown_events;
        live = nt_trace_result_of(nt_capture_identity(captures->items[i]));
        live.path = nt_strdup(one.live_path);
        live.tally = one.live_tally;
        live.is_live = true;
        nt_trace_results_add(&all.live, live);
    }
    return all;
}

bool nt_captures_have_heard(const nt_captures *captures, size_t provider)
{
    return captures->heard[provider];
}

/* The snapshots of one request, which is answered when the last is done. */
typedef struct {
    nt_captures *captures;
    nt_snapshot_request request; /* it owns the cause's text */
    char *output;
    nt_snapshots_cb *done;
    void *owner;
    nt_output_names names;
    nt_trace_results copies;
    nt_error error;
    size_t pending;
} snapshot_batch;

static void release_batch(snapshot_batch *batch)
{
    if (--batch->pending)
        return;
    batch->done(batch->owner, &batch->copies, batch->error.kind ? &batch->error : NULL);
    nt_trace_results_free(&batch->copies);
    nt_output_names_free(&batch->names);
    free(batch->request.cause.what);
    free(batch->output);
    free(batch);
}

static void on_snapshot(void *owner, nt_trace_result *copy, const nt_error *error)
{
    snapshot_batch *batch = owner;
    const nt_capture_callbacks *callbacks = &batch->captures->callbacks;

    if (!error)
        callbacks->made_snapshot(callbacks->owner, copy->path);
    if (error)
        batch->error = *error;
    else
        nt_trace_results_add(&batch->copies, *copy);
    release_batch(batch);
}

static void check_snapshot_output(void *context)
{
    snapshot_batch *batch = context;

    if (*batch->output)
        nt_output_names_init(&batch->names, batch->output, &batch->error);
}

static nt_process_names name_copy(snapshot_batch *batch, const nt_capture *capture)
{
    nt_process_names names = {0};

    if (*batch->output)
        names = nt_output_names_assign(&batch->names, nt_capture_identity(capture));
    else if (batch->request.cause.what)
        names.stem = nt_triggered_snapshot_stem(nt_capture_names(capture));
    names.process = nt_capture_names(capture)->process;
    return names;
}

static void queue_snapshots(void *context)
{
    snapshot_batch *batch = context;

    for (size_t i = 0; i < batch->captures->count && !batch->error.kind; i++) {
        nt_capture *capture = batch->captures->items[i];
        unsigned wanted = batch->request.process;

        if (!nt_capture_can_snapshot(capture) ||
            (wanted && wanted != nt_capture_names(capture)->process))
            continue;
        if (batch->request.cause.what && nt_capture_is_paused(capture)) {
            nt_fail(&batch->error, NT_E_IO, "the disk is nearly full, so it was not recorded");
            continue;
        }
        batch->pending++;
        nt_capture_snapshot(capture, nt_snapshot_new(name_copy(batch, capture), on_snapshot, batch),
                            &batch->request);
    }
    if (batch->pending == 1 && !batch->error.kind)
        nt_fail(&batch->error, NT_E_NO_SESSION,
                "the session is not recording any process to a file now");
    release_batch(batch);
}

static void begin_snapshots(void *context)
{
    snapshot_batch *batch = context;

    nt_work_queue_add(&batch->captures->context.series.chores, check_snapshot_output,
                      queue_snapshots, batch);
}

void nt_captures_snapshot(nt_captures *captures, const nt_snapshot_request *request,
                          nt_snapshots_cb *done, void *owner)
{
    snapshot_batch *batch = nt_alloc(1, sizeof(*batch));

    *batch =
        (snapshot_batch){captures, *request, nt_strdup(request->output), done, owner, .pending = 1};
    batch->request.cause.what = nt_strdup(request->cause.what);
    if (captures->context.series.config->spares_all)
        trace_spared(captures, trace_one, begin_snapshots, batch);
    else
        begin_snapshots(batch);
}
