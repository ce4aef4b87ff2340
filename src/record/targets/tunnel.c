#include "ntrace/record/tunnel.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/control/channel.h"
#include "ntrace/os/file.h"
#include "ntrace/os/self.h"
#include "ntrace/os/signals.h"
#include "ntrace/os/timer.h"
#include "ntrace/os/tool.h"
#include "ntrace/record/phone.h"

#define KNOCK_PERIOD (20 * NT_MILLISECOND)
#define REVERSE "tcp:" NT_APP_PORT " tcp:" NT_TUNNEL_PORT

typedef struct {
    uv_loop_t loop;
    nt_channel *starter;
    nt_signals *signals;
    char *program;
    const char *arguments; /* of its latest run */
    nt_tool *tool;         /* NULL between runs */
    uint64_t timeout;
    nt_timer *deadline, *retry;
    nt_conn *knock;
    bool overdue, dismissed;
    bool must_finish; /* the run changes the phone, so a kill would leave its state unknown */
    bool owns_reverse;
} tunnel;

uv_file nt_tunnel_start(const char *kind, uint64_t timeout)
{
    nt_strings arguments = {0};
    uv_file connection;

    nt_strings_add(&arguments, kind);
    nt_strings_adopt(&arguments, nt_format("%" PRIu64, timeout));
    connection = nt_helper_start("tunnel", &arguments);
    nt_strings_free(&arguments);
    return connection;
}

static void finish(tunnel *t)
{
    nt_channel_close(t->starter);
    nt_conn_close(t->knock);
    nt_signals_free(t->signals);
    nt_timer_free(t->deadline);
    nt_timer_free(t->retry);
}

static void fail(tunnel *t, const nt_error *error)
{
    nt_channel_send(t->starter, nt_message_from_error(error));
    finish(t);
}

/* Both programs give the cause in their last line. */
static void fail_with_output(tunnel *t, const char *output)
{
    char *text = nt_trimmed(output, strlen(output));
    const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    nt_error error;

    if (t->overdue)
        nt_fail(&error, NT_E_NO_SESSION, "`%s %s` did not answer in %s (--connect-timeout)",
                t->program, t->arguments, nt_show_duration(t->timeout).text);
    else
        nt_fail(&error, NT_E_NO_SESSION, "`%s %s` failed%s%s%s", t->program, t->arguments,
                *line ? ": " : "", line,
                strstr(line, "more than one") ? "; choose one with ANDROID_SERIAL" : "");
    free(text);
    fail(t, &error);
}

static void on_deadline(void *owner)
{
    tunnel *t = owner;

    t->overdue = true;
    nt_tool_kill(t->tool);
}

/* Finishes if the program cannot be started. */
static void run(tunnel *t, const char *arguments, nt_tool_cb *ended, const char *how_to_get)
{
    nt_strings command = {0};
    nt_error error;
    int result;

    nt_strings_add(&command, t->program);
    nt_strings_split(&command, arguments, ' ');
    result = nt_tool_start(&t->loop, &command, ended, t, &t->tool);
    nt_strings_free(&command);
    t->arguments = arguments;
    nt_timer_start(t->deadline, t->timeout);
    if (!result)
        return;
    nt_fail(&error, NT_E_NO_SESSION, "cannot run %s: %s; %s", t->program, uv_strerror(result),
            how_to_get);
    fail(t, &error);
}

static void run_adb(tunnel *t, const char *arguments, nt_tool_cb *ended)
{
    run(t, arguments, ended,
        "install the Android SDK's platform-tools, and set ANDROID_HOME or put adb on PATH");
}

static void be_ready(tunnel *t)
{
    nt_timer_stop(t->deadline);
    nt_channel_send(t->starter, nt_message_new("ready"));
}

static void on_removed(void *owner, bool succeeded, const char *output)
{
    if (succeeded)
        finish(owner);
    else
        fail_with_output(owner, output);
}

static void undo(tunnel *t)
{
    if (t->owns_reverse)
        run_adb(t, "reverse --remove tcp:" NT_APP_PORT, on_removed);
    else
        finish(t);
}

static void on_reversed(void *owner, bool succeeded, const char *output)
{
    tunnel *t = owner;

    t->tool = NULL;
    t->owns_reverse = succeeded;
    if (!succeeded)
        fail_with_output(t, output);
    else if (t->dismissed)
        undo(t);
    else
        be_ready(t);
}

/* A reverse that the user made stays theirs: the same one is used, and another is not replaced. */
static void on_listed(void *owner, bool succeeded, const char *output)
{
    tunnel *t = owner;

    t->tool = NULL;
    t->must_finish = true;
    if (t->dismissed)
        finish(t);
    else if (!succeeded)
        fail_with_output(t, output);
    else if (strstr(output, REVERSE))
        be_ready(t);
    else
        run_adb(t, "reverse --no-rebind " REVERSE, on_reversed);
}

static char *find_adb(void)
{
    static const char *const variables[] = {"ANDROID_SDK_ROOT", "ANDROID_HOME"};
    static const char *const names[] = {"platform-tools/adb", "platform-tools/adb.exe"};
    char *found = NULL;

    for (size_t i = 0; i < NT_COUNT(variables) && !found; i++) {
        char *sdk = nt_getenv(variables[i]);

        for (size_t j = 0; j < NT_COUNT(names) && sdk && !found; j++) {
            char *path = nt_path_join(sdk, names[j]);

            found = nt_file_exists(path) ? nt_path_absolute(path) : NULL;
            free(path);
        }
        free(sdk);
    }
    return found ? found : nt_strdup("adb");
}

static void on_iproxy_ended(void *owner, bool succeeded, const char *output)
{
    tunnel *t = owner;

    (void)succeeded;
    if (t->dismissed)
        finish(t);
    else
        fail_with_output(t, output);
}

static void on_knocked(void *owner, ssize_t status)
{
    tunnel *t = owner;

    nt_conn_close(t->knock);
    t->knock = NULL;
    if (status < 0)
        nt_timer_start(t->retry, KNOCK_PERIOD);
    else
        be_ready(t);
}

/* iproxy does not say when it listens, in any way that gets through a pipe's buffer. */
static void knock(void *owner)
{
    tunnel *t = owner;

    t->knock = nt_conn_dial(&t->loop, NT_LOOPBACK NT_TUNNEL_PORT, on_knocked, t);
}

static void on_starter(void *owner, const cJSON *message)
{
    tunnel *t = owner;
    bool was_dismissed = t->dismissed;

    t->dismissed = true;
    if (!message) {
        nt_channel_close(t->starter);
        t->starter = NULL;
    }
    if (!was_dismissed && !t->tool)
        undo(t);
    else if (!t->must_finish)
        nt_tool_kill(t->tool);
}

/* A signal to every ntrace must leave the way open for the rundown. */
static void ignore(void *owner, nt_signal_kind kind, int number)
{
    (void)owner;
    (void)kind;
    (void)number;
}

void nt_tunnel(const char *kind, const char *timeout, nt_helper *helper, uv_file starter)
{
    tunnel t = {.timeout = strtoull(timeout, NULL, 10)};

    nt_helper_release(helper);
    uv_loop_init(&t.loop);
    t.signals = nt_signals_watch(&t.loop, 0, ignore, NULL);
    t.deadline = nt_timer_new(&t.loop, on_deadline, &t);
    t.retry = nt_timer_new(&t.loop, knock, &t);
    t.starter = nt_channel_open(nt_conn_adopt(&t.loop, starter), on_starter, &t);
    if (strcmp(kind, NT_TUNNEL_ADB) == 0) {
        t.program = find_adb();
        run_adb(&t, "reverse --list", on_listed);
    } else {
        t.program = nt_strdup("iproxy");
        nt_timer_start(t.retry, KNOCK_PERIOD);
        run(&t, NT_TUNNEL_PORT ":" NT_APP_PORT, on_iproxy_ended,
            "it comes with libusbmuxd: `brew install libusbmuxd` on macOS, or the package "
            "libusbmuxd-tools on Debian and Ubuntu");
    }
    nt_loop_finish(&t.loop);
    free(t.program);
}
