/* The life of a session: start, stop, final files, exit code, and the watch that follows. */
#include "ntrace/record/recorder.h"

#include "ntrace/base/units.h"
#include "ntrace/control/registry.h"
#include "ntrace/os/file.h"
#include "ntrace/os/memory.h"
#include "ntrace/record/launch.h"
#include "ntrace/record/outcome.h"
#include "ntrace/record/phone.h"
#include "ntrace/record/service.h"
#include "ntrace/record/sources.h"

/* `timeout` signals a process and then its group. Nobody presses Ctrl-C twice this fast. */
#define ECHO_TIME (100 * NT_MILLISECOND)

/* How long runtimes that have just called in are given to take their resume. */
#define LAST_CALL (2 * NT_SECOND)
#define LAST_CALL_STEP (5 * NT_MILLISECOND)

void nt_recorder_wake(void *recorder)
{
    nt_timer *review = ((nt_recorder *)recorder)->review;

    if (review)
        nt_timer_start(review, 0);
}

static nt_capture *capture_at(nt_list *link)
{
    return NT_OWNER(link, nt_capture, link);
}

void nt_recorder_stop(nt_recorder *recorder, nt_stop_reason reason)
{
    cJSON *message;

    if (recorder->phase != NT_PHASE_RECORDING)
        return;
    recorder->phase = NT_PHASE_STOPPING;
    /* A process that dies of its exception has still been caught by the trigger. */
    recorder->reason =
        reason == NT_STOP_EXIT && recorder->event_fired ? recorder->event_fired : reason;
    nt_launch_continue(recorder->launch);
    NT_LIST_EACH (link, &recorder->captures)
        nt_capture_stop(capture_at(link));
    message = nt_message_new("stopping");
    if (reason != NT_STOP_EXIT)
        nt_json_set_text(message, "why", nt_reason_info_of(reason).words);
    nt_service_tell_front(recorder->service, message);
    nt_recorder_wake(recorder);
}

static void on_stop_signal(nt_recorder *recorder, int number)
{
    bool is_second = recorder->signal != 0;

    if (number == recorder->signal && uv_hrtime() - recorder->signal_at < ECHO_TIME)
        return;
    recorder->signal = number;
    recorder->signal_at = uv_hrtime();
    nt_recorder_stop(recorder, NT_STOP_SIGNAL);
    if (is_second)
        NT_LIST_EACH (link, &recorder->captures)
            nt_capture_give_up(capture_at(link));
    if (recorder->phase == NT_PHASE_FINAL && recorder->launch)
        nt_launch_settle(recorder->launch, NT_STOP_SIGNAL);
    nt_recorder_wake(recorder);
}

size_t nt_recorder_mark(nt_recorder *recorder, const char *label)
{
    uint64_t now = uv_hrtime();
    size_t marked = 0;

    NT_LIST_EACH (link, &recorder->captures)
        marked += nt_capture_mark(capture_at(link), label, now);
    return marked;
}

void nt_recorder_signal(void *owner, nt_signal_kind kind, int number)
{
    nt_recorder *recorder = owner;

    if (kind == NT_SIGNAL_STOP) {
        on_stop_signal(recorder, number);
    } else if (kind == NT_SIGNAL_MARK) {
        char *name = nt_signal_name(number);
        char *label = nt_format("%s-%u", name, ++recorder->signal_marks);

        nt_recorder_mark(recorder, label);
        free(label);
        free(name);
    } else {
        nt_launch_pass(recorder->launch, kind, number);
    }
}

void nt_recorder_started(nt_recorder *recorder)
{
    cJSON *message;

    if (recorder->started_at)
        return;
    recorder->started_at = uv_hrtime();
    if (recorder->summary_path)
        nt_file_remove(recorder->summary_path); /* an earlier run's would pass for this one's */
    message = nt_message_new("started");
    nt_json_set_copy(message, "entry", recorder->entry);
    if (recorder->launch)
        nt_json_set_count(message, "command_pid", (uint64_t)nt_job_pid(recorder->launch->job));
    nt_service_tell_front(recorder->service, message);
}

void nt_recorder_missed(nt_recorder *recorder, const nt_error *error)
{
    if (recorder->started_at)
        nt_warning(recorder, "%s", error->text);
    else
        recorder->failure = *error;
    recorder->missed++;
    recorder->write_failed |= error->kind == NT_E_IO;
    if (nt_config_attaches(recorder->config))
        nt_recorder_stop(recorder, NT_STOP_EXIT);
}

static void on_named_event(void *recorder)
{
    nt_recorder_stop(recorder, NT_STOP_NAMED_EVENT);
}

static int start_triggers(nt_recorder *recorder, nt_error *error)
{
    const nt_record_config *config = recorder->config;
    int result = 0;

    if (config->stop_event)
        result = nt_event_watch_start(&recorder->loop, config->stop_event, on_named_event, recorder,
                                      &recorder->named_event);
    if (result)
        return nt_fail(error, NT_E_NO_SESSION, "cannot wait on the event '%s': %s",
                       config->stop_event, uv_strerror(result));
    if (config->stop_file)
        recorder->stop_file = nt_stop_file_watch(recorder, config->stop_file);
    nt_duration_start(recorder);
    return 0;
}

static void stop_triggers(nt_recorder *recorder)
{
    nt_stop_file_free(recorder->stop_file);
    nt_event_watch_free(recorder->named_event);
    nt_timer_free(recorder->delay);
    recorder->stop_file = NULL;
    recorder->named_event = NULL;
    recorder->delay = NULL;
}

static int enter_registry(nt_recorder *recorder, nt_error *error)
{
    const nt_record_config *config = recorder->config;
    cJSON *entry = recorder->entry;
    char *address;
    int result;

    recorder->registry = nt_registry_open(error);
    if (!recorder->registry)
        return -1;
    address = nt_pipe_make_address(recorder->registry);
    nt_json_set_text(entry, "session", config->session);
    nt_json_set_count(entry, "pid", (uint64_t)uv_os_getpid());
    nt_json_set_text(entry, "address", address);
    nt_json_set_text(entry, "event", config->stop_event);
    result = nt_service_listen(recorder->service, address, error);
    free(address);
    return result ? result : nt_registry_claim(recorder->registry, entry, error);
}

/* All that can be checked comes before the target is touched. */
static int start(nt_recorder *recorder, nt_error *error)
{
    const nt_record_config *config = recorder->config;

    if (nt_namer_init(&recorder->namer, config->output, error) ||
        nt_outcome_prepare(recorder, error) || enter_registry(recorder, error) ||
        start_triggers(recorder, error) || (config->phone && nt_phone_open(recorder, error)))
        return -1;
    if (nt_config_attaches(config))
        recorder->attach = nt_attach_start(recorder);
    else if (nt_intake_open(recorder, error))
        return -1;
    if (config->command && nt_launch_start(recorder, error))
        return -1;
    if (recorder->intake) {
        nt_intake_set_descriptors(recorder->intake, nt_raise_descriptor_limit());
        nt_json_set_text(recorder->entry, "port", nt_intake_address(recorder->intake));
        nt_registry_update(recorder->registry, recorder->entry);
    }
    if (recorder->intake || recorder->launch || config->awaits_device)
        nt_recorder_started(recorder);
    return 0;
}

/* Puts the outcome so far where `stop` and `wait` find it, and only then answers them. */
static void publish(nt_recorder *recorder)
{
    nt_json_set(recorder->entry, "summary", nt_outcome_summary(recorder));
    nt_json_set_count(recorder->entry, "verdict", (uint64_t)nt_outcome_verdict(recorder));
    nt_registry_update(recorder->registry, recorder->entry);
}

static void fail(nt_recorder *recorder)
{
    if (!recorder->failure.kind)
        nt_fail(&recorder->failure, NT_E_NO_SESSION, "stopped before the target could be reached");
    if (recorder->registry)
        nt_registry_withdraw(recorder->registry, recorder->entry);
    recorder->phase = NT_PHASE_ENDED;
}

static void on_files_final(nt_recorder *recorder)
{
    nt_launch *launch = recorder->launch;

    stop_triggers(recorder);
    nt_attach_free(recorder->attach);
    recorder->attach = NULL;
    if (!recorder->started_at && !cJSON_GetArraySize(recorder->traces)) {
        fail(recorder);
        return;
    }
    recorder->failure.kind = NT_E_NONE;
    recorder->phase = NT_PHASE_FINAL;
    nt_outcome_add_warnings(recorder);
    if (!launch)
        return;
    if (recorder->config->no_resume && recorder->intake)
        nt_port_resume_all(nt_intake_port(recorder->intake));
    nt_launch_settle(launch, recorder->reason);
    if (recorder->signal && recorder->reason != NT_STOP_SIGNAL)
        nt_launch_settle(launch, NT_STOP_SIGNAL);
    if (recorder->overdue)
        nt_launch_settle(launch, NT_STOP_DURATION);
    if (recorder->front_killed)
        nt_launch_settle(launch, NT_STOP_KILLED);
    if (nt_launch_is_over(launch))
        return;
    if (!launch->disturbed)
        nt_outcome_write(recorder);
    publish(recorder);
}

static void end(nt_recorder *recorder)
{
    const nt_launch *launch = recorder->launch;
    int verdict = nt_outcome_verdict(recorder);
    int64_t exit_code = launch ? nt_launch_outcome(launch, verdict) : verdict;

    if (recorder->config->keep_on == NT_KEEP_ON_FAILURE && launch && !exit_code &&
        !launch->disturbed && !recorder->event_fired)
        nt_outcome_delete_all(recorder);
    if (nt_outcome_write(recorder) && !exit_code && (!launch || recorder->config->strict))
        exit_code = NT_EXIT_TRACE;
    nt_json_set_count(recorder->entry, "exit_code", (uint64_t)exit_code);
    publish(recorder);
    recorder->phase = NT_PHASE_ENDED;
    nt_helper_leave_folder();
}

static bool has_descendants(const nt_recorder *recorder)
{
    return recorder->launch && !recorder->launch->emptied && nt_config_suspends(recorder->config);
}

/* Closes the port, unless a runtime that has just called in still waits to be resumed. */
static bool close_port(nt_recorder *recorder)
{
    if (!recorder->last_call)
        recorder->last_call = uv_hrtime() + LAST_CALL;
    if (recorder->intake && nt_port_is_busy(nt_intake_port(recorder->intake)) &&
        uv_hrtime() < recorder->last_call) {
        nt_timer_start(recorder->review, LAST_CALL_STEP);
        return false;
    }
    nt_intake_free(recorder->intake);
    recorder->intake = NULL;
    return true;
}

/* A write that hangs cannot be cancelled, and libuv would wait for its thread. */
static void on_overstay(uv_timer_t *timer)
{
    (void)timer;
    _Exit(0);
}

static void shut_down(nt_recorder *recorder)
{
    nt_launch_free(recorder->launch);
    recorder->launch = NULL;
    nt_signals_free(recorder->signals);
    nt_timer_free(recorder->duration);
    nt_timer_free(recorder->review);
    recorder->review = NULL;
    uv_timer_start(&recorder->overstay, on_overstay, 6000, 0);
}

static void review(void *owner)
{
    nt_recorder *recorder = owner;

    NT_LIST_EACH (link, &recorder->captures) {
        if (capture_at(link)->part)
            continue;
        nt_capture_free(capture_at(link));
        if (nt_config_attaches(recorder->config) || recorder->config->once)
            nt_recorder_stop(recorder, NT_STOP_EXIT);
    }
    if (recorder->phase == NT_PHASE_STOPPING && nt_list_empty(&recorder->captures) &&
        nt_phone_close(recorder))
        on_files_final(recorder);
    if (recorder->phase == NT_PHASE_FINAL &&
        (!recorder->launch || nt_launch_is_over(recorder->launch)))
        end(recorder);
    /* The port goes first, so that its address is free when `collect` or `stop` returns. */
    if (recorder->phase == NT_PHASE_ENDED && !has_descendants(recorder)) {
        if (!close_port(recorder))
            return;
        shut_down(recorder);
    }
    nt_service_review(recorder->service);
}

static void release(nt_recorder *recorder)
{
    uv_close((uv_handle_t *)&recorder->overstay, NULL);
    nt_loop_finish(&recorder->loop);
    nt_service_free(recorder->service);
    nt_namer_free(&recorder->namer);
    cJSON_Delete(recorder->entry);
    cJSON_Delete(recorder->traces);
    cJSON_Delete(recorder->warnings);
    cJSON_Delete(recorder->stamps);
    if (recorder->log >= 0)
        nt_file_close(recorder->log);
    free(recorder->registry);
    free(recorder->summary_path);
    free(recorder->heard);
}

void nt_recorder_run(const nt_record_config *config, nt_helper *helper, uv_file front)
{
    nt_recorder recorder = {.config = config, .log = -1};

    nt_memory_be_frugal();
    uv_loop_init(&recorder.loop);
    uv_timer_init(&recorder.loop, &recorder.overstay);
    uv_unref((uv_handle_t *)&recorder.overstay);
    nt_list_init(&recorder.captures);
    recorder.entry = cJSON_CreateObject();
    recorder.traces = cJSON_CreateArray();
    recorder.stamps = cJSON_CreateObject();
    recorder.warnings = cJSON_CreateArray();
    recorder.heard = nt_alloc(config->providers.count, sizeof(bool));
    recorder.review = nt_timer_new(&recorder.loop, review, &recorder);
    recorder.service = nt_service_new(&recorder, front);
    recorder.signals =
        nt_signals_watch(&recorder.loop, config->mark_signal, nt_recorder_signal, &recorder);
    if (start(&recorder, &recorder.failure))
        nt_recorder_stop(&recorder, NT_STOP_EXIT);
    nt_helper_release(helper);
    uv_run(&recorder.loop, UV_RUN_DEFAULT);
    release(&recorder);
}
