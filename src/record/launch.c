#include "ntrace/record/launch.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/control/registry.h"
#include "ntrace/os/file.h"
#include "ntrace/os/self.h"
#include "ntrace/record/guard.h"
#include "ntrace/record/service.h"
#include "ntrace/record/sources.h"

#define GRACE_STEP (10 * NT_MILLISECOND)

static void on_exited(void *owner, int64_t exit_code)
{
    nt_launch *launch = owner;

    launch->exit_code = exit_code;
    /* A command that has deployed an app to a phone is done, but the app has only begun. */
    if (exit_code || !launch->recorder->config->awaits_device)
        nt_recorder_stop(launch->recorder, NT_STOP_EXIT);
    nt_recorder_wake(launch->recorder);
}

static void on_emptied(void *owner)
{
    nt_launch *launch = owner;

    launch->emptied = true;
    nt_recorder_wake(launch->recorder);
}

static void on_grace(void *owner)
{
    nt_launch *launch = owner;

    if (nt_job_group_lives(launch->job) && uv_hrtime() < launch->kill_at)
        nt_timer_start(launch->grace, GRACE_STEP);
    else
        nt_job_kill(launch->job);
    nt_recorder_wake(launch->recorder);
}

static void set_environment(const nt_recorder *recorder, const char *port)
{
    const nt_record_config *config = recorder->config;
    char *state = nt_getenv(NT_STATE_VARIABLE);
    nt_strings lines = {0};

    nt_strings_adopt(
        &lines, nt_format(NT_SESSION_VARIABLE "=%s", nt_json_text(recorder->entry, "session")));
    if (state) { /* the command may change its folder, and then run `ntrace mark` */
        char *absolute = nt_path_absolute(state);

        nt_strings_adopt(&lines, nt_format(NT_STATE_VARIABLE "=%s", absolute));
        free(absolute);
    }
    if (port)
        nt_port_environment(port, !config->no_suspend, &lines);
    if (config->perf_map) /* the map alone, with no jitdump */
        nt_strings_add(&lines, "DOTNET_PerfMapEnabled=3");
    if (config->mark_signal) /* a runtime reads this as hexadecimal */
        nt_strings_adopt(&lines,
                         nt_format("DOTNET_PerfMapIgnoreSignal=%X", (unsigned)config->mark_signal));
    for (size_t i = 0; i < lines.count; i++) {
        char *name = lines.items[i], *equals = name + strcspn(name, "=");

        *equals = '\0';
        uv_os_setenv(name, equals + 1);
    }
    nt_strings_free(&lines);
    free(state);
}

/* A detached command's output goes beside the trace, unless --log said where. */
static char *open_default_log(nt_recorder *recorder, nt_error *error)
{
    char *name = nt_entry_name(recorder->config->command);
    char *stem = recorder->namer.stem ? nt_strdup(recorder->namer.stem)
                                      : nt_path_join(recorder->namer.folder, name);
    char *path = nt_create_unique(stem, ".log", error);

    if (path)
        recorder->log = nt_file_open(path, UV_FS_O_WRONLY | UV_FS_O_APPEND);
    free(name);
    free(stem);
    return path;
}

static void on_standby_gone(void *owner, const cJSON *message)
{
    nt_launch *launch = owner;

    (void)message;
    nt_channel_close(launch->standby);
    launch->standby = NULL;
}

/* If the recorder dies, the front starts a guard. A detached session has no front to do that. */
static void post_guard(nt_launch *launch, const char *port)
{
    nt_recorder *recorder = launch->recorder;
    cJSON *message = nt_message_new("suspending");

    nt_json_set_text(message, "port", port);
    nt_service_tell_front(recorder->service, message);
    if (recorder->config->detach) {
        uv_file guard = nt_guard_start(port);

        if (guard >= 0)
            launch->standby =
                nt_channel_open(nt_conn_adopt(&recorder->loop, guard), on_standby_gone, launch);
    }
}

static int start_job(nt_launch *launch, const char *port, nt_error *error)
{
    nt_recorder *recorder = launch->recorder;
    const nt_record_config *config = recorder->config;
    nt_job_options options = {
        .command = config->command,
        .port = port,
        .gets_stdin = config->command_gets_stdin,
        .output = recorder->log,
        .detached = config->detach,
        .exited = on_exited,
        .emptied = on_emptied,
        .owner = launch,
    };
    int result;

    if (nt_config_suspends(config))
        post_guard(launch, port);
    set_environment(recorder, port);
    result = nt_job_start(&recorder->loop, &options, &launch->job);
    if (result == UV_ECHARSET)
        return nt_fail(error, NT_E_CANNOT_RUN,
                       "cannot run %s: a batch file takes no argument with a line break",
                       config->command->items[0]);
    if (result)
        return nt_fail(error, result == UV_ENOENT ? NT_E_NO_COMMAND : NT_E_CANNOT_RUN,
                       "cannot run %s: %s", config->command->items[0], uv_strerror(result));
    return 0;
}

int nt_launch_start(nt_recorder *recorder, nt_error *error)
{
    const nt_record_config *config = recorder->config;
    char *log = NULL;
    nt_launch *launch;
    int result;

    if (config->detach && !config->log && !(log = open_default_log(recorder, error)))
        return -1;
    launch = nt_alloc(1, sizeof(*launch));
    launch->recorder = recorder;
    launch->exit_code = -1;
    launch->grace = nt_timer_new(&recorder->loop, on_grace, launch);
    result = start_job(launch, config->address ? NULL : nt_intake_address(recorder->intake), error);
    if (result)
        nt_launch_free(launch);
    else
        recorder->launch = launch;
    if (recorder->log >= 0)
        nt_file_close(recorder->log);
    recorder->log = -1;
    if (log && result)
        nt_file_remove(log);
    else if (log)
        nt_note(recorder, "the command's output goes to %s", log);
    free(log);
    return result;
}

void nt_launch_free(nt_launch *launch)
{
    if (!launch)
        return;
    nt_channel_send(launch->standby, nt_message_new("dismissed"));
    nt_channel_close(launch->standby);
    nt_timer_free(launch->grace);
    nt_job_free(launch->job);
    free(launch);
}

static bool terminates(const nt_record_config *config, nt_stop_reason reason)
{
    if (config->on_stop && reason != NT_STOP_KILLED)
        return config->on_stop == NT_ON_STOP_TERMINATE;
    return nt_reason_info_of(reason).terminates;
}

void nt_launch_settle(nt_launch *launch, nt_stop_reason reason)
{
    const nt_record_config *config = launch->recorder->config;

    if (launch->exit_code >= 0)
        return;
    if (reason == NT_STOP_SIGNAL) {
        nt_job_signal(launch->job, launch->recorder->signal);
    } else if (terminates(config, reason) && !launch->terminated_by) {
        launch->terminated_by = reason;
        launch->kill_at = uv_hrtime() + config->kill_after;
        nt_job_ask_to_end(launch->job);
        nt_timer_start(launch->grace, 0);
    } else {
        return;
    }
    launch->disturbed = true;
    nt_job_continue(launch->job); /* a stopped process would sit on the signal */
}

void nt_launch_pass(nt_launch *launch, nt_signal_kind kind, int number)
{
    if (!launch)
        return;
    launch->paused |= kind == NT_SIGNAL_PAUSE;
    nt_job_signal(launch->job, number);
}

void nt_launch_continue(nt_launch *launch)
{
    if (!launch || !launch->paused)
        return;
    launch->paused = false;
    nt_job_continue(launch->job);
}

bool nt_launch_is_over(const nt_launch *launch)
{
    return launch->exit_code >= 0 && !nt_timer_is_running(launch->grace);
}

int64_t nt_launch_outcome(const nt_launch *launch, int verdict)
{
    const nt_record_config *config = launch->recorder->config;
    nt_stop_reason reason = launch->terminated_by;

    if (reason && reason != NT_STOP_KILLED)
        return reason == NT_STOP_NEWLINE || config->on_stop ? verdict : NT_EXIT_CUT_SHORT;
    return !launch->exit_code && config->strict ? verdict : launch->exit_code;
}
