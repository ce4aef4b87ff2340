#include "names.h"

#include "event_queue.h"
#include "ntrace/base/units.h"
#include "ntrace/dotnet/tables.h"
#include "ntrace/inspect/namer.h"
#include "ntrace/nettrace/own_events.h"
#include "ntrace/os/file.h"

/* A read can hang on a process whose memory is locked, or on its files. */
#define DEADLINE (10 * NT_SECOND)

/*
 * After a change it looks again soon, and then less and less often. That checks on code that may be
 * freed, and meets a starting process's assemblies while they can still be read.
 */
#define SHORTEST_PAUSE (25 * NT_MILLISECOND)
#define LONGEST_PAUSE NT_SECOND

typedef struct {
    uint64_t *items;
    size_t count, capacity;
} address_list;

/* The worker's while it is at work. It outlives its source if that has given up on it. */
typedef struct {
    nt_names *source; /* NULL then */
    nt_namer *namer;
    uv_pid_t pid;
    bool has_begun;
    nt_name_request request;
    address_list addresses;
    nt_event_queue told;
    nt_name_outcome outcome;
} task;

struct nt_names {
    nt_event_source source;
    nt_trace_stream *stream;
    nt_work_queue *work;
    nt_callback *changed;
    void *owner;
    task *task; /* NULL once it names no more */
    address_list wanted;
    nt_event_queue queue;
    nt_timer *next_step; /* or the deadline, while it `is_working` */
    uint64_t pause, next_look;
    bool is_working, is_new_file, falls_short;
};

static void free_task(task *t)
{
    nt_namer_free(t->namer);
    nt_event_queue_free(&t->told);
    free(t->addresses.items);
    free(t);
}

static void let_go(nt_names *names)
{
    if (names->is_working)
        names->task->source = NULL;
    else if (names->task)
        free_task(names->task);
    names->task = NULL;
    names->is_working = false;
    nt_timer_stop(names->next_step);
}

/* A name is good for its whole file, so it takes the earliest time that is still possible. */
static void queue_event(void *context, const nt_known_event *type, const nt_buf *payload)
{
    nt_event_queue_add(&((task *)context)->told, type, 0,
                       &(nt_event){.thread = NT_THREADLESS,
                                   .payload = (const uint8_t *)payload->data,
                                   .payload_size = (uint32_t)payload->length});
}

/* The namer sees a test framework only once that is loaded, which is too late for a first test. */
static bool comes_with_tests(uv_pid_t pid)
{
    nt_strings arguments = {0}, files = {0};
    char *folder =
        nt_process_arguments(pid, &arguments) ? NULL : nt_project_folder(pid, &arguments);
    bool found = false;

    if (folder)
        nt_folder_list(folder, &files);
    for (size_t i = 0; i < files.count && !found; i++) {
        char *stem = nt_program_stem(files.items[i]);

        found = nt_is_test_framework(stem);
        free(stem);
    }
    nt_strings_free(&files);
    nt_strings_free(&arguments);
    free(folder);
    return found;
}

static void read_names(void *context)
{
    task *t = context;

    t->outcome = nt_namer_name(t->namer, &t->request);
    if (!t->has_begun && !t->outcome.falls_short)
        t->outcome.falls_short = comes_with_tests(t->pid);
    t->has_begun = true;
}

static void plan_next_step(nt_names *names, const nt_name_outcome *outcome)
{
    uint64_t now = uv_hrtime();

    if (outcome->has_changed || names->task->request.rechecks) {
        names->pause =
            outcome->has_changed ? SHORTEST_PAUSE : NT_MIN(2 * names->pause, LONGEST_PAUSE);
        names->next_look = now + names->pause;
    }
    if (nt_names_are_owed(names))
        nt_timer_start(names->next_step, outcome->is_waiting ? 2 * SHORTEST_PAUSE : 0);
    else if (outcome->wants_rechecks || names->pause < LONGEST_PAUSE)
        nt_timer_start(names->next_step, names->next_look - NT_MIN(names->next_look, now));
    else
        nt_timer_stop(names->next_step);
}

static void on_read(void *context)
{
    task *t = context;
    nt_names *names = t->source;

    if (!names) {
        free_task(t);
        return;
    }
    names->is_working = false;
    names->falls_short |= t->outcome.falls_short;
    for (size_t i = 0; t->outcome.is_waiting && i < t->addresses.count; i++)
        nt_names_want(names, t->addresses.items[i]);
    nt_event_queue_move(&names->queue, &t->told);
    if (t->outcome.is_shut)
        let_go(names);
    else
        plan_next_step(names, &t->outcome);
    if (names->stream && names->queue.entries.length)
        nt_trace_stream_fetch_now(names->stream, &names->source);
    names->changed(names->owner);
}

static void ask(nt_names *names)
{
    task *t = names->task;
    uint64_t now = uv_hrtime();

    free(t->addresses.items);
    t->addresses = names->wanted;
    t->request = (nt_name_request){
        t->addresses.items,
        t->addresses.count,
        names->stream ? nt_trace_stream_ticks(names->stream, now) : 0,
        names->is_new_file,
        now + NT_MILLISECOND >= names->next_look,
        queue_event,
        t,
    };
    names->wanted = (address_list){0};
    names->is_new_file = false;
    names->is_working = true;
    nt_timer_start(names->next_step, DEADLINE);
    nt_work_queue_add(names->work, read_names, on_read, t);
}

static void take_next_step(void *owner)
{
    nt_names *names = owner;

    if (!names->is_working) {
        ask(names);
        return;
    }
    let_go(names);
    names->falls_short = true;
    names->changed(names->owner);
}

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    return nt_event_queue_inject(&NT_OWNER(source, nt_names, source)->queue, stream, until);
}

static void begin_file(nt_event_source *source)
{
    nt_names *names = NT_OWNER(source, nt_names, source);

    names->is_new_file = nt_trace_stream_events(names->stream) > 0;
    if (names->is_new_file && names->task && !names->is_working)
        nt_timer_start(names->next_step, 0);
}

nt_names *nt_names_new(nt_work_queue *work, const nt_identity *identity, nt_callback *changed,
                       void *owner)
{
    nt_names *names = nt_alloc(1, sizeof(*names));

    *names = (nt_names){{.inject = inject, .begin_file = begin_file}, NULL, work, changed, owner};
    names->queue.capture_thread = NT_NAMES_THREAD;
    names->pause = SHORTEST_PAUSE / 2;
    names->falls_short = identity->is_test_host;
    names->next_step = nt_timer_new(work->loop, take_next_step, names);
    names->task = nt_alloc(1, sizeof(*names->task));
    *names->task = (task){names, nt_namer_new((uv_pid_t)identity->pid, identity->command),
                          (uv_pid_t)identity->pid};
    ask(names);
    return names;
}

void nt_names_free(nt_names *names)
{
    if (!names)
        return;
    let_go(names);
    nt_timer_free(names->next_step);
    nt_event_queue_free(&names->queue);
    free(names->wanted.items);
    free(names);
}

void nt_names_join(nt_names *names, nt_trace_stream *stream)
{
    if (!names)
        return;
    names->stream = stream;
    nt_trace_stream_add_source(stream, &names->source);
}

void nt_names_want(nt_names *names, uint64_t address)
{
    if (!names || !names->task)
        return;
    if (!names->wanted.count && !names->is_working)
        nt_timer_start(names->next_step, 0);
    NT_APPEND(names->wanted.items, names->wanted.count, names->wanted.capacity, address);
}

bool nt_names_are_owed(const nt_names *names)
{
    return names && names->task && (names->wanted.count || names->is_new_file || names->is_working);
}

bool nt_names_suffice(const nt_names *names)
{
    return names && !names->falls_short;
}
