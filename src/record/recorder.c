/*
 * The life of a session. The recorder knows its parts, and each part knows only the callbacks that
 * it was given. A callback notes what has happened and wakes the recorder, which then decides, from
 * the loop, what follows. So nothing is freed beneath its own caller.
 */
#include "ntrace/record/recorder.h"

#include <inttypes.h>

#include "actions.h"
#include "conclusion.h"
#include "control_server.h"
#include "hook_link.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/memory.h"
#include "targets/attach.h"
#include "targets/phone_link.h"
#include "targets/port_listener.h"

/* `timeout` signals a process and then its group. Nobody presses Ctrl-C twice this fast. */
#define ECHO_TIME (100 * NT_MILLISECOND)

/* How long runtimes that have just called in are given to take their resume. */
#define LAST_CALL (2 * NT_SECOND)
#define LAST_CALL_STEP (5 * NT_MILLISECOND)

#define OVERSTAY_MILLISECONDS 6000

typedef enum {
    STARTING, /* the target cannot be reached yet: a phone's tunnel is being opened */
    RECORDING,
    STOPPING,
    FINAL, /* the files are; the command may be running */
    ENDED  /* the exit code is known; only resuming is left */
} phase;

typedef struct {
    uv_loop_t loop;
    const nt_record_config *config;
    nt_helper *helper; /* until the command has been started with what that holds open */
    phase phase;
    nt_timer *review;
    nt_work_queue chores; /* the writes of the log, the summary and the registry, in order */
    uv_timer_t overstay;

    /* The parts. */
    nt_messages messages;
    nt_output_names names;
    nt_outcome outcome;
    nt_summary_file summary_file;
    nt_registration registration;
    nt_control_server *server;
    nt_signals *signals;
    nt_watches *watches;
    nt_phone_link *phone;
    nt_attach *attach;
    nt_port_listener *listener;
    nt_launch *launch;
    nt_census *census;
    nt_dumps *dumps;
    nt_patrol *patrol;
    nt_captures *captures;
    nt_saver *saver;
    nt_hook_link *hook;
    nt_actions actions;
    nt_conclusion conclusion;
    uv_file log;

    /* What has happened. Times are from uv_hrtime(). */
    uint64_t started_at; /* 0 until events flow, the port listens or the command runs */
    nt_error failure;    /* why no session could be started */
    uint64_t bytes;
    nt_stop_requests stops;
    int signal; /* the last that asked for a stop */
    uint64_t signal_at;
    unsigned signal_marks;
    bool owes_start; /* the front is told of it once the chores are done */
    bool has_stopped_captures;
    uint64_t last_call;
} recorder;

static void wake(void *owner)
{
    recorder *r = owner;

    if (r->review)
        nt_timer_start(r->review, 0);
}

/* Stopping. */

/* A hang has had its inspections when it fired. */
static bool interrupts_job(nt_stop_reason reason)
{
    return reason != NT_STOP_EXIT && reason != NT_STOP_HANG && reason != NT_STOP_MAX_SIZE &&
           reason != NT_STOP_DISK;
}

/* The traces stay open for the inspections. */
static void stop_captures_if_due(recorder *r)
{
    if (r->phase != STOPPING || r->has_stopped_captures || nt_patrol_is_busy(r->patrol))
        return;
    r->has_stopped_captures = true;
    nt_captures_stop(r->captures);
}

/* The one way to stop. The first reason is the recording's; later ones may end the command. */
static void stop(void *owner, nt_stop_reason reason)
{
    recorder *r = owner;

    r->stops.pending |= NT_REASON_BIT(reason);
    wake(r);
    if (reason == NT_STOP_EXIT)
        nt_patrol_stop(r->patrol);
    if (r->phase > RECORDING)
        return;
    if (r->config->gives_verdict && interrupts_job(reason))
        nt_patrol_inspect_all(r->patrol);
    if (r->phase == STARTING && !r->failure.kind)
        nt_fail(&r->failure, NT_E_NO_SESSION, "stopped before the phone could be reached");
    if (!r->started_at && !r->failure.kind && nt_attach_obstacle(r->attach))
        nt_fail(&r->failure, NT_E_NO_SESSION, "%s", nt_attach_obstacle(r->attach));
    r->phase = STOPPING;
    r->stops.first = reason;
    nt_actions_end(&r->actions);
    if (r->listener)
        nt_port_listener_stop_admitting(r->listener);
    nt_launch_continue(r->launch);
    if (r->config->spares_all && r->launch && reason != NT_STOP_EXIT)
        nt_captures_want_stacks(r->captures, NULL);
    stop_captures_if_due(r);
    nt_control_server_say_stopping(r->server, reason);
}

static void on_stop_signal(recorder *r, int number)
{
    bool is_second = r->signal != 0;

    if (number == r->signal && uv_hrtime() - r->signal_at < ECHO_TIME)
        return;
    r->signal = number;
    r->signal_at = uv_hrtime();
    stop(r, NT_STOP_SIGNAL);
    if (is_second) {
        nt_patrol_give_up(r->patrol);
        stop_captures_if_due(r);
        nt_captures_give_up(r->captures);
        nt_dumps_give_up(r->dumps);
        nt_hook_link_give_up(r->hook);
    }
}

/* A signal to the front, or to the recorder itself. */
static void on_signal(void *owner, nt_signal_kind kind, int number)
{
    recorder *r = owner;

    if (kind == NT_SIGNAL_STOP) {
        on_stop_signal(r, number);
    } else if (kind == NT_SIGNAL_MARK) {
        char *name = nt_signal_name(number);
        char *label = nt_format("%s-%u", name, ++r->signal_marks);

        nt_captures_mark(r->captures, label);
        free(label);
        free(name);
    } else {
        nt_launch_pass(r->launch, kind, number);
    }
}

/* What the targets and captures report. */

static void say_started_if_due(recorder *r)
{
    if (!r->owes_start || !nt_work_queue_is_idle(&r->chores))
        return;
    r->owes_start = false;
    nt_control_server_say_started(r->server, r->registration.entry);
}

static void note_started(recorder *r)
{
    if (r->started_at)
        return;
    r->started_at = uv_hrtime();
    if (r->failure.kind) /* The trouble has not kept it from starting after all. */
        nt_warning(&r->messages, "%s", r->failure.text);
    nt_summary_file_remove(&r->summary_file); /* an earlier run's would pass for this one's */
    r->owes_start = true;
    say_started_if_due(r);
}

static void on_trouble(void *owner, const nt_error *error)
{
    recorder *r = owner;

    if (r->started_at)
        nt_warning(&r->messages, "%s", error->text);
    else if (!r->failure.kind)
        r->failure = *error;
}

/* Whether the recording ends with the one process that it is of. */
static bool is_of_one_process(const recorder *r)
{
    return nt_config_attaches(r->config) && !(r->config->follows && r->started_at);
}

/* A process goes untraced. That fails an attach, and is otherwise a warning. */
static void on_missed(void *owner, const nt_error *error)
{
    recorder *r = owner;

    if (error)
        on_trouble(r, error);
    nt_outcome_count_missed(&r->outcome, error ? error->kind : NT_E_NONE);
    if (is_of_one_process(r))
        stop(r, NT_STOP_EXIT);
}

static void on_waiting(void *owner)
{
    note_started(owner);
}

static void on_met(void *owner, nt_runtime *runtime, const nt_identity *identity)
{
    recorder *r = owner;

    if (r->phase == ENDED)
        return;
    if (identity->is_local)
        nt_census_add(r->census, (uv_pid_t)identity->pid, true);
    nt_dumps_meet(r->dumps, identity);
    nt_patrol_meet(r->patrol, identity);
    nt_watches_meet(r->watches, runtime, identity);
}

static void on_found(void *owner, nt_runtime *runtime, nt_identity identity)
{
    recorder *r = owner;

    if (r->phase != RECORDING) {
        nt_identity_free(&identity);
    } else if (nt_config_spares(r->config, identity.is_sdk)) {
        nt_outcome_count_spared(&r->outcome);
        nt_captures_spare(r->captures, runtime, identity);
    } else {
        nt_captures_add(r->captures, runtime, identity);
    }
}

static size_t count_traced(void *owner)
{
    return nt_captures_count(((recorder *)owner)->captures);
}

static void on_flowing(void *owner)
{
    recorder *r = owner;

    if (r->phase == RECORDING && is_of_one_process(r))
        nt_watches_events_flow(r->watches);
}

static void on_announced(void *owner, const nt_identity *identity, const char *path)
{
    recorder *r = owner;

    note_started(r);
    if (!r->outcome.traced || !r->launch)
        nt_note(&r->messages, "tracing %s (pid %" PRIu64 ") into %s", identity->name, identity->pid,
                path);
    nt_outcome_count_traced(&r->outcome);
}

static void on_wrote(void *owner, size_t bytes)
{
    recorder *r = owner;

    r->bytes += bytes;
    if (r->config->max_size && r->bytes >= r->config->max_size)
        stop(r, NT_STOP_MAX_SIZE);
}

static void on_event(void *owner, nt_watched_process *process, const nt_trace_header *header,
                     const nt_event *event)
{
    nt_watches_see(((recorder *)owner)->watches, process, header, event);
}

static void on_finished_file(void *owner, nt_trace_result result)
{
    recorder *r = owner;

    if (!result.is_lost)
        nt_hook_link_add(r->hook, result.path, "trace");
    nt_outcome_add(&r->outcome, result);
}

static void on_made_snapshot(void *owner, const char *path)
{
    nt_hook_link_add(((recorder *)owner)->hook, path, "snapshot");
}

static void on_out_of_disk(void *owner)
{
    recorder *r = owner;

    if (r->phase <= RECORDING)
        nt_outcome_note_full_disk(&r->outcome);
    stop(r, NT_STOP_DISK);
}

static bool make_room(void *owner, uint64_t bytes)
{
    return nt_outcome_make_room(&((recorder *)owner)->outcome, bytes);
}

static bool owes_last_look(void *owner, uv_pid_t pid)
{
    return nt_patrol_owes_last_look(((recorder *)owner)->patrol, pid);
}

/* A dump fails if a thread is being looked at, so each of the two keeps the other from starting. */
static bool may_inspect(void *owner)
{
    return !nt_dumps_are_pending(((recorder *)owner)->dumps);
}

static bool may_dump(void *owner)
{
    const recorder *r = owner;

    return !nt_captures_are_inspecting(r->captures) && nt_patrol_make_way(r->patrol);
}

static void on_inspected(void *owner, uv_pid_t pid, uint64_t time, const nt_buf *json)
{
    nt_captures_keep_inspection(((recorder *)owner)->captures, pid, time, json);
}

static void on_launching(void *owner, uv_pid_t command)
{
    nt_control_server_say_launching(((recorder *)owner)->server, command);
}

static void on_command_exited(void *owner, int64_t exit_code)
{
    recorder *r = owner;

    nt_census_note_exit(r->census, nt_launch_state_of(r->launch).pid, exit_code);
    /* A command that has deployed an app to a phone is done, but the app has only begun. */
    if (exit_code || !r->config->awaits_device)
        stop(r, NT_STOP_EXIT);
    wake(r);
}

/* What the watches ask. */

static void visit_processes(void *owner, nt_watched_visitor *visit, void *context)
{
    nt_captures_visit(((recorder *)owner)->captures, visit, context);
}

static void sample_now(void *owner, unsigned process)
{
    nt_captures_sample_now(((recorder *)owner)->captures, process);
}

static bool wants_snapshot(void *owner, unsigned process)
{
    return nt_saver_wants(((recorder *)owner)->saver, process);
}

/* What the control server asks. */

static void on_message(void *owner, bool is_warning, const char *text)
{
    nt_control_server_say(((recorder *)owner)->server, is_warning, text);
}

static void on_front_gone(void *owner)
{
    recorder *r = owner;

    if (!r->config->detach || !r->started_at)
        stop(r, NT_STOP_KILLED);
}

static void on_resume(void *owner)
{
    nt_launch_continue(((recorder *)owner)->launch);
}

static size_t on_mark(void *owner, const char *label)
{
    return nt_captures_mark(((recorder *)owner)->captures, label);
}

static bool has_unwritten_marks(void *owner)
{
    return nt_captures_have_unwritten_marks(((recorder *)owner)->captures);
}

static void on_snapshot(void *owner, const nt_snapshot_request *request, nt_snapshots_cb *done,
                        void *context)
{
    nt_captures_snapshot(((recorder *)owner)->captures, request, done, context);
}

static void list_job(void *owner, nt_process_visitor *visit, void *context)
{
    recorder *r = owner;

    if (r->phase != ENDED)
        nt_census_list(r->census, visit, context);
}

static const char *state_name(const recorder *r)
{
    if (r->phase > RECORDING)
        return r->conclusion.is_published ? "stopped" : "stopping";
    for (size_t i = 0; i < nt_captures_count(r->captures); i++)
        if (nt_capture_is_paused(nt_captures_at(r->captures, i)))
            return "paused";
    if (r->started_at && nt_captures_count(r->captures))
        return "recording";
    return r->config->spares_all && r->outcome.spared ? "watching" : "waiting";
}

static nt_session_status status(void *owner)
{
    const recorder *r = owner;
    nt_captures_progress progress = nt_captures_progress_of(r->captures);

    return (nt_session_status){
        .session = nt_registration_name(&r->registration),
        .state = state_name(r),
        .elapsed = r->started_at ? uv_hrtime() - r->started_at : 0,
        .bytes = r->bytes,
        .events = progress.events,
        .rundown_events = progress.rundown_events,
        .final = &r->outcome.traces,
        .live = progress.live,
        .messages = &r->messages,
    };
}

/* Starting. */

static int start_command(recorder *r, nt_error *error)
{
    char *name = nt_entry_name(r->config->command);
    char *log_stem = r->names.stem ? nt_strdup(r->names.stem) : nt_path_join(r->names.folder, name);
    nt_launch_options options = {
        .config = r->config,
        .messages = &r->messages,
        .session = nt_registration_name(&r->registration),
        .port = nt_port_listener_job_address(r->listener),
        .log = r->log,
        .log_stem = log_stem,
    };

    nt_dumps_crash_environment(r->dumps, &options.environment);
    r->launch =
        nt_launch_start(&r->loop, &options,
                        &(nt_launch_callbacks){on_launching, on_command_exited, wake, r}, error);
    if (r->log >= 0)
        nt_file_close(r->log);
    r->log = -1;
    if (r->launch)
        nt_census_add(r->census, nt_launch_state_of(r->launch).pid, false);
    nt_strings_free(&options.environment);
    free(log_stem);
    free(name);
    return r->launch ? 0 : -1;
}

static int start_target(recorder *r, nt_error *error)
{
    nt_target_context context = {&r->loop,  r->config,    &r->messages, on_met, on_found,
                                 on_missed, count_traced, on_waiting,   r};

    r->phase = RECORDING;
    if (nt_config_attaches(r->config))
        r->attach = nt_attach_start(&context);
    else if ((r->listener = nt_port_listener_open(&context, error)) == NULL)
        return -1;
    if (r->config->command && start_command(r, error))
        return -1;
    if (r->listener) {
        nt_port_listener_admit(r->listener, nt_launch_state_of(r->launch).pid,
                               nt_raise_descriptor_limit());
        nt_registration_set_port(&r->registration, nt_port_listener_address(r->listener));
    }
    if (r->listener || r->launch || r->config->awaits_device)
        note_started(r);
    return 0;
}

static void release_inherited_descriptors(recorder *r)
{
    if (r->helper)
        nt_helper_release(r->helper);
    r->helper = NULL;
}

static void on_reachable(void *owner)
{
    recorder *r = owner;

    if (r->phase == STARTING && start_target(r, &r->failure))
        stop(r, NT_STOP_EXIT);
    release_inherited_descriptors(r);
}

static void on_phone_closed(void *owner)
{
    stop(owner, NT_STOP_EXIT);
}

static int open_log(recorder *r, nt_error *error)
{
    const char *path = r->config->log;

    nt_folder_make_parent(path);
    r->log = nt_file_open(path, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_APPEND);
    if (r->log < 0)
        return nt_fail(error, NT_E_IO, "cannot write the log to %s: %s", path, uv_strerror(r->log));
    if (!r->config->command)
        r->messages.log = r->log;
    return 0;
}

/* All that can be checked comes before the target is touched. Nothing waits on the loop yet. */
static int prepare(recorder *r, nt_error *error)
{
    const nt_record_config *config = r->config;
    nt_phone_link_callbacks phone = {on_reachable, on_trouble, on_phone_closed, r};

    return nt_summary_file_init(&r->summary_file, &r->outcome, r->names.file, error) ||
           (config->log && open_log(r, error)) ||
           nt_registration_start(&r->registration, config, &r->messages, error) ||
           nt_watches_start(r->watches, error) ||
           (config->after_each &&
            nt_hook_link_open(&r->loop, &r->outcome, wake, r, &r->hook, error)) ||
           (config->phone && nt_phone_link_open(&r->loop, config, &phone, &r->phone, error));
}

/* Ending. */

static void warn_of_what_never_came(recorder *r)
{
    const nt_providers *providers = &r->config->providers;

    nt_outcome_explain_no_trace(&r->outcome);
    if (!r->outcome.traced)
        return;
    if (!r->actions.fired)
        nt_watches_explain_silence(r->watches);
    for (size_t i = 0; i < providers->count; i++)
        if (providers->items[i].by_name && !nt_captures_have_heard(r->captures, i))
            nt_outcome_explain_silence(&r->outcome, &providers->items[i]);
}

static nt_stand_ins stand_ins_due(const recorder *r)
{
    bool has_passed = r->stops.first == NT_STOP_EXIT && !nt_launch_state_of(r->launch).exit_code;

    if (r->actions.fired || r->stops.first == NT_STOP_DURATION || (r->launch && !has_passed))
        return NT_STAND_INS_OF_FAILURE;
    return r->launch ? NT_STAND_INS_NONE : NT_STAND_INS_OF_TROUBLE;
}

static void enter_final(recorder *r)
{
    r->phase = FINAL;
    release_inherited_descriptors(r);
    nt_watches_end_recording(r->watches);
    if (!nt_conditions_hang_time(&r->config->conditions))
        nt_patrol_stop(r->patrol);
    nt_attach_free(r->attach);
    r->attach = NULL;
    if (!r->started_at && !r->outcome.traces.count) {
        if (!r->failure.kind)
            nt_fail(&r->failure, NT_E_NO_SESSION, "stopped before the target could be reached");
        nt_conclusion_abandon(&r->conclusion);
        return;
    }
    r->failure.kind = NT_E_NONE;
    warn_of_what_never_came(r);
    if (r->launch && r->listener && r->config->no_resume)
        nt_port_resume_all(nt_port_listener_port(r->listener));
}

static void review_final(recorder *r)
{
    /* A process that dies of its exception has still been caught by the condition. */
    bool was_caught = r->stops.first == NT_STOP_EXIT && r->actions.fired;
    nt_session_facts facts = {was_caught ? r->actions.fired : r->stops.first,
                              r->actions.fired != NT_STOP_NONE, r->actions.standing};

    if (r->launch)
        nt_launch_apply(r->launch, nt_fate_decide(r->stops, r->config->on_stop), r->signal);
    r->stops.pending &= ~NT_REASON_BIT(NT_STOP_SIGNAL);
    facts.job = nt_launch_state_of(r->launch);
    if (nt_hook_link_close(r->hook))
        nt_conclusion_advance(&r->conclusion, &facts);
    if (r->conclusion.has_ended) {
        r->phase = ENDED;
        nt_helper_leave_folder();
    }
}

/* Closes the port, unless a runtime that has just called in still waits to be resumed. */
static bool close_port(recorder *r)
{
    if (!r->last_call)
        r->last_call = uv_hrtime() + LAST_CALL;
    if (r->listener && nt_port_is_busy(nt_port_listener_port(r->listener)) &&
        uv_hrtime() < r->last_call) {
        nt_timer_start(r->review, LAST_CALL_STEP);
        return false;
    }
    nt_port_listener_free(r->listener);
    r->listener = NULL;
    return true;
}

/* A write that hangs cannot be cancelled, and the loop would wait for its thread. */
static void on_overstay(uv_timer_t *timer)
{
    (void)timer;
    _Exit(0);
}

static void shut_down(recorder *r)
{
    nt_launch_free(r->launch);
    r->launch = NULL;
    nt_signals_free(r->signals);
    nt_watches_free(r->watches);
    nt_patrol_close(r->patrol);
    nt_census_free(r->census);
    nt_timer_free(r->review);
    r->review = NULL;
    uv_timer_start(&r->overstay, on_overstay, OVERSTAY_MILLISECONDS, 0);
}

static void answer_clients(recorder *r)
{
    nt_session_news news = {
        .entry = r->conclusion.is_published ? r->registration.entry : NULL,
        .keeps_command = r->launch && !nt_launch_state_of(r->launch).is_disturbed,
        .has_ended = r->phase == ENDED,
        .failure = r->phase == ENDED && r->failure.kind ? &r->failure : NULL,
    };

    nt_control_server_review(r->server, &news);
}

static void review(void *owner)
{
    recorder *r = owner;

    if (nt_captures_sweep(r->captures) && (is_of_one_process(r) || r->config->once))
        stop(r, NT_STOP_EXIT);
    say_started_if_due(r);
    stop_captures_if_due(r);
    if (r->phase == STOPPING && r->has_stopped_captures && !r->owes_start &&
        !nt_dumps_are_pending(r->dumps) && nt_saver_is_idle(r->saver) &&
        nt_captures_close(r->captures, stand_ins_due(r)) && nt_phone_link_close(r->phone))
        enter_final(r);
    if (r->phase == FINAL)
        review_final(r);
    /* The port goes first, so that its address is free when `collect` or `stop` returns. */
    if (r->phase == ENDED &&
        !(nt_config_suspends(r->config) && nt_launch_state_of(r->launch).has_descendants)) {
        if (!close_port(r))
            return;
        shut_down(r);
    }
    answer_clients(r);
}

static void create_parts(recorder *r, uv_file front)
{
    const nt_record_config *config = r->config;
    nt_control_callbacks control = {
        .stop = stop,
        .signal = on_signal,
        .resume = on_resume,
        .mark = on_mark,
        .has_unwritten_marks = has_unwritten_marks,
        .snapshot = on_snapshot,
        .status = status,
        .list_job = list_job,
        .front_gone = on_front_gone,
        .changed = wake,
        .owner = r,
    };
    nt_capture_callbacks capture = {
        .changed = wake,
        .flowing = on_flowing,
        .announced = on_announced,
        .wrote = on_wrote,
        .event = nt_conditions_watch_events(&config->conditions) ? on_event : NULL,
        .finished_file = on_finished_file,
        .made_snapshot = on_made_snapshot,
        .missed = on_missed,
        .out_of_disk = on_out_of_disk,
        .make_room = make_room,
        .may_inspect = may_inspect,
        .owes_last_look = owes_last_look,
        .owner = r,
    };
    uint64_t hang_time = nt_conditions_hang_time(&config->conditions);
    nt_job_view job = {NULL, NULL, &r->chores, visit_processes, sample_now, wants_snapshot, r};

    nt_work_queue_init(&r->chores, &r->loop, 1);
    r->chores.emptied = wake;
    r->chores.owner = r;
    r->review = nt_timer_new(&r->loop, review, r);
    r->messages = (nt_messages){on_message, r, -1, &r->chores};
    r->outcome = (nt_outcome){config, &r->messages, &r->chores};
    r->server = nt_control_server_new(&r->loop, front, &control);
    r->registration = (nt_registration){&r->loop, &r->chores, nt_control_server_listen, r->server};
    r->signals = nt_signals_watch(&r->loop, config->mark_signal, on_signal, r);
    r->dumps = nt_dumps_new(&r->loop, &r->outcome, r->names.folder, may_dump, wake, r);
    r->census = nt_census_new(&r->loop, config->command != NULL, nt_dumps_limit_reporter, r->dumps);
    r->patrol = nt_patrol_new(&r->loop, config->gives_verdict || hang_time, hang_time,
                              &(nt_patrol_callbacks){on_inspected, may_inspect, wake, r});
    if (nt_dumps_trap(r->dumps))
        nt_patrol_catch_crashes(r->patrol, nt_dumps_trap(r->dumps), nt_dumps_crash_stem(r->dumps));
    job.census = r->census;
    job.patrol = r->patrol;
    r->watches =
        nt_watches_new(&r->loop, config, &r->messages, &job, nt_actions_perform, &r->actions);
    r->captures = nt_captures_new(&r->loop, &r->outcome, &r->names, r->census,
                                  nt_dumps_crash_stem(r->dumps), &capture);
    r->saver = nt_saver_new(&r->loop, &r->outcome, r->captures, wake, r);
    r->actions = (nt_actions){config,   &r->messages, r->captures, r->census, r->patrol,
                              r->dumps, r->saver,     stop,        r};
    nt_actions_start(&r->actions, &r->loop);
    r->conclusion = (nt_conclusion){&r->outcome, &r->registration, &r->summary_file, r->dumps};
}

static void free_parts(recorder *r)
{
    nt_conclusion_free(&r->conclusion);
    free(r->actions.standing);
    nt_hook_link_free(r->hook);
    nt_patrol_free(r->patrol);
    nt_saver_free(r->saver);
    nt_captures_free(r->captures);
    nt_dumps_free(r->dumps);
    nt_phone_link_free(r->phone);
    nt_control_server_free(r->server);
    nt_registration_free(&r->registration);
    nt_summary_file_free(&r->summary_file);
    nt_outcome_free(&r->outcome);
    nt_output_names_free(&r->names);
    nt_strings_free(&r->messages.warnings);
    if (r->log >= 0)
        nt_file_close(r->log);
}

void nt_recorder_run(const nt_record_config *config, nt_helper *helper, uv_file front)
{
    recorder r = {.config = config, .helper = helper, .log = -1};

    nt_memory_be_frugal();
    uv_loop_init(&r.loop);
    uv_timer_init(&r.loop, &r.overstay);
    uv_unref((uv_handle_t *)&r.overstay);
    nt_output_names_init(&r.names, config->output, &r.failure);
    create_parts(&r, front);
    if (r.failure.kind || prepare(&r, &r.failure))
        stop(&r, NT_STOP_EXIT);
    else if (!r.phone)
        on_reachable(&r);
    uv_run(&r.loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&r.overstay, NULL);
    nt_loop_finish(&r.loop);
    free_parts(&r);
}
