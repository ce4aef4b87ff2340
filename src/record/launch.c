#include "launch.h"

#include <string.h>

#include "files/output_names.h"
#include "ntrace/base/units.h"
#include "ntrace/control/channel.h"
#include "ntrace/control/registry.h"
#include "ntrace/ipc/port.h"
#include "ntrace/os/file.h"
#include "ntrace/os/job.h"
#include "ntrace/os/self.h"
#include "ntrace/record/guard.h"

#define GRACE_STEP (10 * NT_MILLISECOND)

struct nt_launch {
    const nt_record_config *config;
    nt_launch_callbacks callbacks;
    nt_launch_state state;
    nt_job *job;
    nt_channel *guard;
    nt_timer *grace;  /* runs from the termination until the group has gone or is killed */
    uint64_t kill_at; /* uv_hrtime() */
    bool is_paused;
};

static void on_exited(void *owner, int64_t exit_code)
{
    nt_launch *launch = owner;

    launch->state.exit_code = exit_code;
    launch->callbacks.exited(launch->callbacks.owner, exit_code);
}

static void on_emptied(void *owner)
{
    nt_launch *launch = owner;

    launch->state.has_descendants = false;
    launch->callbacks.changed(launch->callbacks.owner);
}

static void on_grace(void *owner)
{
    nt_launch *launch = owner;

    if (nt_job_group_lives(launch->job) && uv_hrtime() < launch->kill_at)
        nt_timer_start(launch->grace, GRACE_STEP);
    else
        nt_job_kill(launch->job);
    launch->callbacks.changed(launch->callbacks.owner);
}

/*
 * .NET 10 reads the milliseconds as hexadecimal, and 11 as decimal. This gives the longest interval
 * that is no longer than `interval` either way.
 */
static char *sampling_rate_line(uint64_t interval)
{
    unsigned milliseconds = (unsigned)(interval / NT_MILLISECOND);

    return nt_format(NT_SAMPLING_RATE_VARIABLE "=%u",
                     milliseconds / 16 * 10 + NT_MIN(milliseconds % 16, 9));
}

/*
 * These make the JIT note what it inlines. The notes on a dynamic method outlive it, so they would
 * grow in a run without end.
 */
static void add_inlining_variables(const nt_record_config *config, nt_strings *lines)
{
    if (config->is_unobtrusive || config->no_recovery || !nt_config_wants_names(config) ||
        getenv("DOTNET_RichDebugInfo"))
        return;
    nt_strings_add(lines, "DOTNET_RichDebugInfo=1");
    if (!nt_config_rotates(config) && !getenv("DOTNET_TrackDynamicMethodDebugInfo"))
        nt_strings_add(lines, "DOTNET_TrackDynamicMethodDebugInfo=1");
}

static void set_environment(const nt_launch_options *options)
{
    const nt_record_config *config = options->config;
    char *state = nt_getenv(NT_STATE_VARIABLE);
    nt_strings lines = {0};

    nt_strings_adopt(&lines, nt_format(NT_SESSION_VARIABLE "=%s", options->session));
    if (state) { /* the command may change its folder, and then run `ntrace mark` */
        char *absolute = nt_path_absolute(state);

        nt_strings_adopt(&lines, nt_format(NT_STATE_VARIABLE "=%s", absolute));
        free(absolute);
    }
    if (options->port)
        nt_port_environment(options->port, !config->no_suspend, &lines);
    for (size_t i = 0; i < options->environment.count; i++)
        nt_strings_add(&lines, options->environment.items[i]);
    if (config->perf_map) /* the map alone, with no jitdump */
        nt_strings_add(&lines, "DOTNET_PerfMapEnabled=3");
    if (nt_config_thins_samples(config) && !getenv(NT_SAMPLING_RATE_VARIABLE))
        nt_strings_adopt(&lines, sampling_rate_line(config->sample_interval));
    add_inlining_variables(config, &lines);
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

static void on_guard_gone(void *owner, const cJSON *message)
{
    nt_launch *launch = owner;

    (void)message;
    nt_channel_close(launch->guard);
    launch->guard = NULL;
}

/* It starts now, because later there may be no room for it, or no program file. */
static void post_guard(nt_launch *launch, uv_loop_t *loop, const nt_launch_options *options)
{
    uv_file guard = nt_guard_start(options->port);

    if (guard >= 0)
        launch->guard = nt_channel_open(nt_conn_adopt(loop, guard), on_guard_gone, launch);
    else if (nt_config_suspends(launch->config))
        nt_warning(options->messages,
                   "cannot start the guard (%s), so new .NET processes would hang if the recorder "
                   "were killed",
                   uv_strerror(guard));
}

static int start_job(nt_launch *launch, uv_loop_t *loop, const nt_launch_options *options,
                     uv_file output, nt_error *error)
{
    const nt_record_config *config = launch->config;
    nt_job_options job = {
        .command = config->command,
        .port = options->port,
        .gets_stdin = config->command_gets_stdin,
        .output = output,
        .detached = config->detach,
        .exited = on_exited,
        .emptied = on_emptied,
        .owner = launch,
    };
    int result;

    if (options->port)
        post_guard(launch, loop, options);
    set_environment(options);
    launch->callbacks.launching(launch->callbacks.owner, 0);
    result = nt_job_start(loop, &job, &launch->job);
    if (!result)
        launch->callbacks.launching(launch->callbacks.owner, nt_job_pid(launch->job));
    if (result == UV_EAGAIN || result == UV_EMFILE || result == UV_ENOMEM)
        return nt_fail(error, NT_E_NO_ROOM, "the recorder cannot start a process: %s",
                       uv_strerror(result));
    return result ? nt_job_explain(config->command, result, error) : 0;
}

/* A detached command's output goes beside the trace, unless --log said where. */
static int start_job_with_own_log(nt_launch *launch, uv_loop_t *loop,
                                  const nt_launch_options *options, nt_error *error)
{
    char *path = nt_create_unique(options->log_stem, ".log", error);
    uv_file log;
    int result;

    if (!path)
        return -1;
    log = nt_file_open(path, UV_FS_O_WRONLY | UV_FS_O_APPEND);
    result = start_job(launch, loop, options, log, error);
    if (log >= 0)
        nt_file_close(log);
    if (result)
        nt_file_remove(path);
    else
        nt_note(options->messages, "the command's output goes to %s", path);
    free(path);
    return result;
}

nt_launch *nt_launch_start(uv_loop_t *loop, const nt_launch_options *options,
                           const nt_launch_callbacks *callbacks, nt_error *error)
{
    nt_launch *launch = nt_alloc(1, sizeof(*launch));
    int result;

    *launch = (nt_launch){options->config, *callbacks, {.exit_code = -1, .has_descendants = true}};
    launch->grace = nt_timer_new(loop, on_grace, launch);
    if (launch->config->detach && options->log < 0)
        result = start_job_with_own_log(launch, loop, options, error);
    else
        result = start_job(launch, loop, options, options->log, error);
    if (result) {
        nt_launch_free(launch);
        return NULL;
    }
    launch->state.pid = nt_job_pid(launch->job);
    return launch;
}

void nt_launch_free(nt_launch *launch)
{
    if (!launch)
        return;
    nt_channel_send(launch->guard, nt_message_new("dismissed"));
    nt_channel_close(launch->guard);
    nt_timer_free(launch->grace);
    nt_job_free(launch->job);
    free(launch);
}

nt_launch_state nt_launch_state_of(const nt_launch *launch)
{
    nt_launch_state state = launch ? launch->state : (nt_launch_state){.exit_code = -1};

    state.cpu_time = launch ? nt_job_cpu_time(launch->job) : 0;
    state.is_over = !launch || (state.exit_code >= 0 && !nt_timer_is_running(launch->grace));
    return state;
}

void nt_launch_apply(nt_launch *launch, nt_fate fate, int signal)
{
    bool terminates = fate.terminated_by && !launch->state.terminated_by;

    if (launch->state.exit_code >= 0 || (!fate.gets_signal && !terminates))
        return;
    if (fate.gets_signal)
        nt_job_signal(launch->job, signal);
    if (terminates) {
        launch->state.terminated_by = fate.terminated_by;
        launch->kill_at = uv_hrtime() + launch->config->kill_after;
        nt_job_ask_to_end(launch->job);
        nt_timer_start(launch->grace, 0);
    }
    launch->state.is_disturbed = true;
    nt_job_continue(launch->job); /* a stopped process would sit on the signal */
}

void nt_launch_pass(nt_launch *launch, nt_signal_kind kind, int number)
{
    if (!launch)
        return;
    launch->is_paused |= kind == NT_SIGNAL_PAUSE;
    nt_job_signal(launch->job, number);
}

void nt_launch_continue(nt_launch *launch)
{
    if (!launch || !launch->is_paused)
        return;
    launch->is_paused = false;
    nt_job_continue(launch->job);
}
