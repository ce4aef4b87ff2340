/*
 * The front: the process that the user started. It passes signals and newlines to the recorder,
 * shows what that reports, and exits with the result. Its death is one more way to stop.
 */
#include "ntrace/cli/collect.h"

#include <string.h>

#include "newline.h"
#include "ntrace/base/units.h"
#include "ntrace/ipc/port.h"
#include "ntrace/os/file.h"
#include "ntrace/os/input.h"
#include "ntrace/os/process.h"
#include "ntrace/os/signals.h"
#include "ntrace/os/timer.h"
#include "ntrace/record/guard.h"
#include "ntrace/record/phone.h"
#include "session.h"
#include "term.h"

#define LIVE_PERIOD (200 * NT_MILLISECOND)
#define PLAIN_PERIOD (2 * NT_SECOND) /* off a terminal, and only while a stop drags on */
#define ORPHAN_PERIOD (20 * NT_MILLISECOND)

typedef struct {
    uv_loop_t loop;
    const nt_collect_settings *settings;
    const nt_record_config *config;
    nt_channel *recorder; /* NULL once it has died */
    nt_signals *signals;
    nt_newline *newline;
    nt_input_mode *terminal; /* as it was before a command got it */
    nt_timer *tick;
    char *suspending_port;
    uv_pid_t command;
    bool stopping, final;
    int exit_code;
} front;

static void finish(front *f, int exit_code)
{
    f->exit_code = exit_code;
    nt_channel_close(f->recorder);
    nt_signals_free(f->signals);
    nt_newline_free(f->newline);
    nt_timer_free(f->tick);
}

static void on_tick(void *owner)
{
    front *f = owner;

    if (f->recorder) {
        cJSON *request = nt_message_new("status");

        cJSON_AddTrueToObject(request, "brief");
        nt_channel_send(f->recorder, request);
    } else if (f->command && nt_process_state_of(f->command) != NT_PROCESS_GONE) {
        nt_timer_start(f->tick, ORPHAN_PERIOD);
    } else {
        finish(f, NT_EXIT_TRACE);
    }
}

static bool is_live(const front *f)
{
    return nt_live_shows() && !f->settings->show_child_io;
}

static void schedule_status(front *f)
{
    if (f->final || (!is_live(f) && !f->stopping))
        nt_timer_stop(f->tick);
    else
        nt_timer_start(f->tick, is_live(f) ? LIVE_PERIOD : PLAIN_PERIOD);
}

static void on_status(front *f, const cJSON *status)
{
    nt_label rundown = nt_show_count(nt_json_count(status, "rundown_events"));
    bool is_waiting = strcmp(nt_json_text(status, "state"), "waiting") == 0;
    char *text = nt_status_text(status);

    if (!f->final && f->stopping && is_live(f))
        nt_live("Stopping: %s; rundown %s events", text, rundown.text);
    else if (!f->final && f->stopping)
        nt_say("still stopping: %s; rundown %s events", text, rundown.text);
    else if (!f->final)
        nt_live("%s: %s (%s stops)", is_waiting ? "Waiting for .NET" : "Recording", text,
                f->newline ? "Enter or Ctrl-C" : "Ctrl-C");
    free(text);
    schedule_status(f);
}

static void say_how_to_join(const char *session, const char *port)
{
    char *ports = nt_port_variable(port, false);

    nt_say("session %s is listening on %s", session, port);
    if (!nt_address_is_tcp(port))
        nt_say("a program joins it when started with " NT_PORTS_VARIABLE "=%s", ports);
    free(ports);
}

static void say_how_to_build(const nt_record_config *config)
{
    nt_strings properties = {0};
    nt_buf flags = {0};

    nt_phone_properties(config, &properties);
    for (size_t i = 0; i < properties.count; i++)
        nt_buf_printf(&flags, " -p:%s", properties.items[i]);
    if (config->command)
        nt_say("the command's environment gives MSBuild the app's properties:%s", flags.data);
    else
        nt_say("run the app with: dotnet build -t:Run -c Release%s", flags.data);
    nt_strings_free(&properties);
    nt_buf_free(&flags);
}

static void on_started(front *f, const cJSON *message)
{
    const cJSON *entry = nt_json_member(message, "entry");
    const char *session = nt_json_text(entry, "session"), *port = nt_json_text(entry, "port");

    f->command = (uv_pid_t)nt_json_count(message, "command_pid");
    if (*port && (!f->command || f->config->awaits_device))
        say_how_to_join(session, port);
    else
        nt_say("session %s has started", session);
    if (f->config->phone)
        say_how_to_build(f->config);
    if (f->config->detach) {
        nt_print("%s\n", session);
        finish(f, NT_EXIT_OK);
        return;
    }
    if (f->command && !f->config->log)
        nt_live_pin();
    schedule_status(f);
}

static void on_stopping(front *f, const cJSON *message)
{
    f->stopping = true;
    if (nt_json_member(message, "why"))
        nt_say("stopping (%s)", nt_json_text(message, "why"));
    schedule_status(f);
}

/* A shell mends its terminal after a job that a signal ended, but sees only our own exit. */
static void mend_terminal(const front *f, const cJSON *summary)
{
    if (strcmp(nt_json_text(summary, "stop_reason"), "exit") != 0 ||
        nt_json_count(summary, "command_exit_code") > 128)
        nt_input_mode_restore(f->terminal);
}

static void on_outcome(front *f, const cJSON *message)
{
    const cJSON *entry = nt_json_member(message, "entry"),
                *summary = nt_json_member(entry, "summary");

    nt_live_clear();
    if (nt_entry_has_ended(entry))
        mend_terminal(f, summary);
    if (!f->final || nt_json_count(summary, "traces_deleted"))
        nt_say_summary(summary);
    f->final = true;
    if (nt_entry_has_ended(entry))
        finish(f, (int)(uint32_t)nt_json_count(entry, "exit_code"));
    else if (nt_json_is_true(message, "keeps_command"))
        nt_say("the files are final; waiting for the command to end");
}

static void on_suspending(front *f, const cJSON *message)
{
    f->suspending_port = nt_strdup(nt_json_text(message, "port"));
}

static void on_note(front *f, const cJSON *message)
{
    (void)f;
    (nt_message_is(message, "note") ? nt_say : nt_warn)("%s", nt_json_text(message, "text"));
}

static void on_error(front *f, const cJSON *message)
{
    finish(f, nt_complain_with((int)nt_json_count(message, "exit_code"),
                               nt_json_text(message, "text")));
}

/* The job's new runtimes would wait at the port for ever, so a guard takes it over. */
static void on_recorder_died(front *f)
{
    uv_file guard = f->suspending_port ? nt_guard_start(f->suspending_port) : -1;

    nt_channel_close(f->recorder);
    f->recorder = NULL;
    if (guard >= 0)
        nt_file_close(guard);
    nt_complain_with(NT_EXIT_TRACE,
                     f->final ? "the recorder died, so the command's exit code is lost"
                              : "the recorder died; `ntrace repair` makes its traces open");
    nt_timer_start(f->tick, 0);
}

static void on_message(void *owner, const cJSON *message)
{
    static const struct {
        const char *type;
        void (*handle)(front *f, const cJSON *message);
    } handlers[] = {
        {"started", on_started},       {"status", on_status}, {"stopping", on_stopping},
        {"outcome", on_outcome},       {"note", on_note},     {"warning", on_note},
        {"suspending", on_suspending}, {"error", on_error},
    };

    if (!message)
        on_recorder_died(owner);
    for (size_t i = 0; i < NT_COUNT(handlers); i++)
        if (nt_message_is(message, handlers[i].type))
            handlers[i].handle(owner, message);
}

static void on_signal(void *owner, nt_signal_kind kind, int number)
{
    front *f = owner;
    cJSON *message = nt_message_new("signal");

    nt_json_set_count(message, "kind", kind);
    nt_json_set_count(message, "number", (uint64_t)number);
    nt_channel_send(f->recorder, message);
    /* Where process groups have no numbers, the command at least is no longer waited for. */
    if (!f->recorder && f->command && kind == NT_SIGNAL_STOP && uv_kill(-f->command, number))
        f->command = 0;
    if (kind == NT_SIGNAL_PAUSE) {
        nt_live_clear();
        nt_pause_self();
        nt_channel_send(f->recorder, nt_message_new("continue"));
    }
}

static void on_line(void *owner, bool stops)
{
    front *f = owner;
    cJSON *message;

    if (!stops) {
        nt_warn("that line did not reach the command; --show-child-io gives it the terminal");
        return;
    }
    message = nt_message_new("stop");
    nt_json_set_text(message, "reason", "newline");
    nt_channel_send(f->recorder, message);
}

int nt_front(const nt_collect_settings *settings, const nt_strings *arguments)
{
    front f = {.settings = settings, .config = &settings->config};
    uv_file recorder;

    uv_loop_init(&f.loop);
    f.signals = nt_signals_watch(&f.loop, f.config->mark_signal, on_signal, &f);
    f.tick = nt_timer_new(&f.loop, on_tick, &f);
    if (f.config->command && f.config->command_gets_stdin)
        f.terminal = nt_input_mode_save();
    recorder = nt_helper_start("recorder", arguments);
    if (recorder < 0) {
        nt_error error;

        nt_fail(&error, NT_E_NO_SESSION, "cannot start the recorder: %s", uv_strerror(recorder));
        finish(&f, nt_complain(&error));
    } else {
        f.recorder = nt_channel_open(nt_conn_adopt(&f.loop, recorder), on_message, &f);
        if (settings->watches_stdin)
            f.newline = nt_newline_watch(&f.loop, f.config->command && !settings->stop_on_newline,
                                         on_line, &f);
    }
    nt_loop_finish(&f.loop);
    free(f.suspending_port);
    free(f.terminal);
    return f.exit_code;
}
