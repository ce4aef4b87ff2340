/*
 * The front: the process that the user started. It passes signals and newlines to the recorder,
 * shows what that reports, relays the command's terminal, and exits with the result. Its death is
 * one more way to stop. Nothing that it writes can block it.
 */
#include "ntrace/cli/collect.h"

#include <string.h>

#include "../session/session.h"
#include "../term.h"
#include "newline.h"
#include "ntrace/base/units.h"
#include "ntrace/ipc/port.h"
#include "ntrace/os/input.h"
#include "ntrace/os/process.h"
#include "ntrace/os/self.h"
#include "ntrace/os/signals.h"
#include "ntrace/os/terminal.h"
#include "ntrace/record/phone.h"
#include "outbox.h"
#include "untraced.h"

#define LIVE_PERIOD (200 * NT_MILLISECOND)
#define PLAIN_PERIOD (2 * NT_SECOND) /* off a terminal, and only while a stop drags on */
#define ORPHAN_PERIOD (20 * NT_MILLISECOND)
#define LEAVING_PERIOD (5 * NT_MILLISECOND)
#define LEAVING_TIMEOUT (2 * NT_SECOND) /* for a stalled terminal, after a signal */

enum {
    MOST_LOOKS_AT_PORT = 50 /* after that, the listener must be another program */
};

typedef struct {
    uv_loop_t loop;
    const nt_collect_settings *settings;
    const nt_record_config *config;
    nt_channel *recorder; /* NULL once it has died */
    nt_signals *signals;
    nt_newline *newline;
    nt_relay *relay;           /* the command's terminal, if it has one of its own */
    nt_input_mode *input_mode; /* of a terminal that the command shares, as it was before */
    nt_timer *tick;
    char *own_port; /* a local one that the recorder listens on, and no guard knows of */
    unsigned looks_at_port;
    uv_pid_t command;
    bool is_launching; /* the recorder may have started the command */
    bool stopping, final;
    bool was_signalled;     /* to stop */
    bool was_told_to_pause; /* by a signal, which the rest of the process group has had too */
    uint64_t leaving_since; /* by uv_hrtime(); 0 until the exit code is known */
    int exit_code;
    char *untraced_because; /* if set, the command is still to be run */
} front;

static void write_message(void *owner, const char *text, size_t length, const char *undo)
{
    front *f = owner;

    if (nt_relay_has_stream(f->relay, 2))
        nt_relay_show(f->relay, text, length, undo);
    else
        nt_outbox_add(text, length);
}

/* Ends the loop once the terminal has taken the command's output. */
static void leave(front *f)
{
    bool gives_up = f->was_signalled && uv_hrtime() - f->leaving_since > LEAVING_TIMEOUT;

    if (nt_relay_backlog(f->relay) && !gives_up) {
        nt_timer_start(f->tick, LEAVING_PERIOD);
        return;
    }
    nt_relay_free(f->relay);
    f->relay = NULL;
    (f->untraced_because ? nt_signals_give_back : nt_signals_free)(f->signals);
    nt_timer_free(f->tick);
}

static void finish(front *f, int exit_code)
{
    f->exit_code = exit_code;
    f->leaving_since = uv_hrtime();
    nt_channel_close(f->recorder);
    f->recorder = NULL;
    nt_newline_free(f->newline);
    nt_live_clear();
    nt_relay_end(f->relay, false);
    nt_timer_start(f->tick, 0);
}

static bool may_run_untraced(const nt_record_config *config)
{
    return config->command && !config->detach;
}

/* No recorder has started the command, and none will. */
static void give_up_tracing(front *f, int exit_code, const char *cause)
{
    if (may_run_untraced(f->config) && !f->was_signalled) {
        f->untraced_because = nt_strdup(cause);
        finish(f, NT_EXIT_OK);
    } else {
        finish(f, nt_complain_with(exit_code, "%s", cause));
    }
}

/* False while the dead recorder's socket may yet close. A job's port is the guard's to remove. */
static bool clear_dead_port(front *f)
{
    if (!f->own_port)
        return true;
    if (nt_pipe_has_listener(f->own_port))
        return ++f->looks_at_port > MOST_LOOKS_AT_PORT;
    nt_pipe_remove(f->own_port);
    return true;
}

static bool awaits_command(const front *f)
{
    return f->command && !f->config->detach && nt_process_state_of(f->command) != NT_PROCESS_GONE;
}

static void on_tick(void *owner)
{
    front *f = owner;

    if (f->leaving_since) {
        leave(f);
    } else if (f->recorder) {
        cJSON *request = nt_message_new("status");

        cJSON_AddTrueToObject(request, "brief");
        nt_channel_send(f->recorder, request);
    } else if (awaits_command(f) || !clear_dead_port(f)) {
        nt_timer_start(f->tick, ORPHAN_PERIOD);
    } else {
        finish(f, NT_EXIT_TRACE);
    }
}

static bool is_live(const front *f)
{
    return nt_live_shows() && !f->settings->show_child_io;
}

/* A terminal's live line is kept up in the background too, so that it is back after `fg`. */
static void schedule_status(front *f)
{
    if (f->final || (!nt_terminal_width(2) && !f->stopping))
        nt_timer_stop(f->tick);
    else
        nt_timer_start(f->tick, is_live(f) ? LIVE_PERIOD : PLAIN_PERIOD);
}

static bool stops_on_enter(const front *f)
{
    return f->newline || (f->settings->watches_stdin && nt_relay_has_stream(f->relay, 0));
}

static void on_status(front *f, const cJSON *status)
{
    nt_label rundown = nt_show_count(nt_json_count(status, "rundown_events"));
    const char *state = nt_json_text(status, "state");
    char *text = nt_status_text(status);

    if (f->final || !nt_relay_is_plain(f->relay))
        nt_live_clear();
    else if (f->stopping && is_live(f))
        nt_live("Stopping: %s; rundown %s events", text, rundown.text);
    else if (f->stopping)
        nt_say("still stopping: %s; rundown %s events", text, rundown.text);
    else if (is_live(f))
        nt_live("%s: %s (%s stops)",
                strcmp(state, "waiting") == 0    ? "Waiting for .NET"
                : strcmp(state, "watching") == 0 ? "Watching"
                                                 : "Recording",
                text, stops_on_enter(f) ? "Enter or Ctrl-C" : "Ctrl-C");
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

    if (*port && !nt_address_is_tcp(port) && !f->command)
        f->own_port = nt_strdup(port);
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

/*
 * A command that was handed the terminal may mean to change it, as `stty` does. A shell mends its
 * terminal after a job that a signal ended, but it sees only our own exit.
 */
static void hand_back_terminal(const front *f, const cJSON *summary)
{
    bool keeps_mode = f->config->command_gets_stdin &&
                      strcmp(nt_json_text(summary, "stop_reason"), "exit") == 0 &&
                      nt_json_count(summary, "command_exit_code") <= NT_EXIT_SIGNAL;

    nt_relay_end(f->relay, keeps_mode);
    if (!keeps_mode)
        nt_input_mode_restore(f->input_mode);
}

static void on_outcome(front *f, const cJSON *message)
{
    const cJSON *entry = nt_json_member(message, "entry"),
                *summary = nt_json_member(entry, "summary");

    nt_live_clear();
    if (nt_entry_has_ended(entry))
        hand_back_terminal(f, summary);
    if (!f->final || nt_json_count(summary, "traces_deleted"))
        nt_say_summary(summary);
    nt_say_verdict(entry);
    f->final = true;
    if (nt_entry_has_ended(entry))
        finish(f, (int)(uint32_t)nt_json_count(entry, "exit_code"));
    else if (nt_json_is_true(message, "keeps_command"))
        nt_say("the files are final; waiting for the command to end");
}

static void on_launching(front *f, const cJSON *message)
{
    f->command = (uv_pid_t)nt_json_count(message, "command_pid");
    f->is_launching = true;
}

static void on_note(front *f, const cJSON *message)
{
    (void)f;
    (nt_message_is(message, "note") ? nt_say : nt_warn)("%s", nt_json_text(message, "text"));
}

static void on_error(front *f, const cJSON *message)
{
    const char *text = nt_json_text(message, "text");
    int exit_code = (int)nt_json_count(message, "exit_code");

    if (nt_json_is_true(message, "no_room"))
        give_up_tracing(f, exit_code, text);
    else
        finish(f, nt_complain_with(exit_code, "%s", text));
}

static void on_recorder_died(front *f)
{
    if (f->config->command && !f->is_launching) {
        give_up_tracing(f, NT_EXIT_TRACE, "the recorder died as it started");
        return;
    }
    nt_channel_close(f->recorder);
    f->recorder = NULL;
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
        {"started", on_started},     {"status", on_status}, {"stopping", on_stopping},
        {"outcome", on_outcome},     {"note", on_note},     {"warning", on_note},
        {"launching", on_launching}, {"error", on_error},
    };

    if (!message)
        on_recorder_died(owner);
    for (size_t i = 0; i < NT_COUNT(handlers); i++)
        if (nt_message_is(message, handlers[i].type))
            handlers[i].handle(owner, message);
}

static void send_signal(front *f, nt_signal_kind kind, int number)
{
    cJSON *message = nt_message_new("signal");

    nt_json_set_count(message, "kind", kind);
    nt_json_set_count(message, "number", (uint64_t)number);
    nt_channel_send(f->recorder, message);
}

/* The recorder is told, because it has to continue the command if the trace stops meanwhile. */
static void pause_with_command(front *f, bool with_group)
{
    send_signal(f, NT_SIGNAL_PAUSE, nt_pause_signal());
    nt_live_clear();
    nt_outbox_flush();
    nt_relay_let_go(f->relay);
    nt_pause_self(with_group);
    nt_channel_send(f->recorder, nt_message_new("continue"));
    if (!f->recorder && f->command)
        nt_continue_group(f->command);
}

static void on_command_paused(void *owner)
{
    front *f = owner;
    bool with_group = !f->was_told_to_pause;

    f->was_told_to_pause = false;
    pause_with_command(f, with_group);
}

static void on_signal(void *owner, nt_signal_kind kind, int number)
{
    front *f = owner;

    if (kind == NT_SIGNAL_PAUSE) {
        /* A command with a terminal goes first, since it may have a screen to put back. */
        f->was_told_to_pause = nt_relay_ask_to_pause(f->relay);
        if (!f->was_told_to_pause)
            pause_with_command(f, false);
        return;
    }
    f->was_signalled |= kind == NT_SIGNAL_STOP;
    send_signal(f, kind, number);
    if (f->recorder || f->leaving_since || !f->command || kind == NT_SIGNAL_MARK)
        return;
    /* Where process groups have no numbers, the command at least is no longer waited for. */
    if (uv_kill(-f->command, number) && kind == NT_SIGNAL_STOP)
        f->command = 0;
}

static void stop_for_newline(front *f)
{
    cJSON *message = nt_message_new("stop");

    nt_json_set_text(message, "reason", "newline");
    nt_channel_send(f->recorder, message);
}

/* From the command's own terminal. */
static bool on_enter(void *owner, bool is_empty_line)
{
    front *f = owner;
    bool stops = stops_on_enter(f) && (is_empty_line || f->settings->stop_on_newline) &&
                 f->recorder && !f->stopping;

    if (stops)
        stop_for_newline(f);
    return stops;
}

/* From a stdin that the command does not get. */
static void on_line(void *owner, bool stops)
{
    if (stops)
        stop_for_newline(owner);
    else
        nt_warn("that line did not reach the command; --show-child-io gives it the terminal");
}

static void on_screen_claimed(void *owner)
{
    (void)owner;
    nt_live_clear();
}

static void open_terminal(front *f)
{
    const nt_relay_options options = {.redirects_output = f->config->log != NULL,
                                      .enter = on_enter,
                                      .paused = on_command_paused,
                                      .claimed = on_screen_claimed,
                                      .owner = f};
    int result = nt_relay_open(&f->loop, &options, &f->relay);

    if (result)
        nt_warn("cannot make a pseudo-terminal (%s), so the command cannot open /dev/tty",
                uv_strerror(result));
    if (!f->relay && f->config->command_gets_stdin)
        f->input_mode = nt_input_mode_save();
}

static void start(front *f, const nt_strings *arguments)
{
    const nt_collect_settings *settings = f->settings;
    nt_error error;
    uv_file recorder;

    f->signals = nt_signals_watch(&f->loop, f->config->mark_signal, on_signal, f);
    f->tick = nt_timer_new(&f->loop, on_tick, f);
    if (f->config->command && !f->config->detach)
        open_terminal(f);
    recorder = nt_relay_start_helper(f->relay, "recorder", arguments);
    if (recorder < 0) {
        nt_fail(&error, NT_E_NO_SESSION, "cannot start the recorder: %s", uv_strerror(recorder));
        give_up_tracing(f, NT_EXIT_NO_SESSION, error.text);
        return;
    }
    f->recorder = nt_channel_open(nt_conn_adopt(&f->loop, recorder), on_message, f);
    if (!settings->watches_stdin || nt_relay_has_stream(f->relay, 0))
        return;
    f->newline =
        nt_newline_watch(&f->loop, f->config->command && !settings->stop_on_newline, on_line, f);
    if (!f->newline)
        nt_warn("no thread is left to read stdin, so a newline stops nothing");
}

/* Returns 0 once the session is over, or -1 if there is no room to start one. */
static int follow_session(front *f, const nt_strings *arguments, nt_error *error)
{
    int result;

    if (may_run_untraced(f->config) && nt_check_room_to_trace(error))
        return -1;
    result = uv_loop_init(&f->loop);
    if (result)
        return nt_fail(error, NT_E_NO_SESSION, "cannot start: %s", uv_strerror(result));
    start(f, arguments);
    nt_loop_finish(&f->loop);
    return 0;
}

int nt_front(const nt_collect_settings *settings, const nt_strings *arguments)
{
    front f = {.settings = settings, .config = &settings->config};
    const nt_strings *warnings = &f.config->providers.warnings;
    nt_error error;

    nt_term_divert(write_message, &f);
    for (size_t i = 0; i < warnings->count; i++)
        nt_warn("%s", warnings->items[i]);
    if (follow_session(&f, arguments, &error))
        f.exit_code = may_run_untraced(f.config) ? nt_run_untraced(f.config, error.text)
                                                 : nt_complain(&error);
    else if (f.untraced_because)
        f.exit_code = nt_run_untraced(f.config, f.untraced_because);
    nt_outbox_flush();
    nt_term_divert(NULL, NULL);
    free(f.untraced_because);
    free(f.own_port);
    free(f.input_mode);
    return f.exit_code;
}
