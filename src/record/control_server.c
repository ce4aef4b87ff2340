#include "control_server.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/control/channel.h"
#include "summary.h"

/* A mark is confirmed once it is in the files, or after this long if a backlog is ahead of it. */
#define MARK_TIMEOUT (2 * NT_SECOND)

struct nt_control_server {
    uv_loop_t *loop;
    nt_control_callbacks callbacks;
    nt_listener *listener;
    nt_list clients;
    struct client *front;
};

typedef enum {
    AWAITS_NOTHING,
    AWAITS_MARK,
    AWAITS_SNAPSHOT, /* it outlives its channel until that is done */
    AWAITS_FINAL,
    AWAITS_END
} awaited;

typedef struct client {
    nt_list link;
    nt_control_server *server;
    nt_channel *channel;
    awaited awaits;
    nt_timer *mark_deadline;
    size_t marked;
} client;

static void dismiss(client *c)
{
    nt_channel_close(c->channel);
    c->channel = NULL;
    if (c->awaits == AWAITS_SNAPSHOT)
        return;
    if (c == c->server->front)
        c->server->front = NULL;
    nt_list_remove(&c->link);
    nt_timer_free(c->mark_deadline);
    free(c);
}

static void on_stop(client *c, const nt_control_callbacks *recorder, const cJSON *request)
{
    const char *key = nt_json_text(request, "reason");
    nt_stop_reason reason = NT_STOP_COMMAND;

    if (!strcmp(key, nt_stop_reasons[NT_STOP_NEWLINE].key))
        reason = NT_STOP_NEWLINE;
    if (!strcmp(key, nt_stop_reasons[NT_STOP_NAMED_EVENT].key))
        reason = NT_STOP_NAMED_EVENT;
    recorder->stop(recorder->owner, reason);
    if (c != c->server->front)
        c->awaits = AWAITS_FINAL;
}

static void on_wait(client *c, const nt_control_callbacks *recorder, const cJSON *request)
{
    (void)recorder;
    (void)request;
    c->awaits = AWAITS_END;
}

static void on_status(client *c, const nt_control_callbacks *recorder, const cJSON *request)
{
    nt_session_status status = recorder->status(recorder->owner);
    cJSON *reply = nt_message_new("status");

    nt_json_set_text(reply, "session", status.session);
    nt_json_set_text(reply, "state", status.state);
    nt_json_set_count(reply, "recorder_pid", (uint64_t)uv_os_getpid());
    nt_json_set_count(reply, "elapsed_ms", status.elapsed / NT_MILLISECOND);
    nt_json_set_count(reply, "processes", status.live.count);
    nt_json_set_count(reply, "bytes", status.bytes);
    nt_json_set_count(reply, "events", status.events);
    nt_json_set_count(reply, "rundown_events", status.rundown_events);
    if (!nt_json_is_true(request, "brief")) {
        cJSON *traces = cJSON_AddArrayToObject(reply, "traces");

        nt_summary_add_traces(traces, status.final);
        nt_summary_add_traces(traces, &status.live);
        nt_summary_add_warnings(reply, status.messages);
    }
    nt_channel_send(c->channel, reply);
    nt_trace_results_free(&status.live);
}

static void add_pid(void *pids, const nt_job_process *process)
{
    cJSON_AddItemToArray(pids, cJSON_CreateNumber(process->pid));
}

static void on_job(client *c, const nt_control_callbacks *recorder, const cJSON *request)
{
    cJSON *reply = nt_message_new("job");

    (void)request;
    recorder->list_job(recorder->owner, add_pid, cJSON_AddArrayToObject(reply, "pids"));
    nt_channel_send(c->channel, reply);
}

static void on_signal(client *c, const nt_control_callbacks *recorder, const cJSON *request)
{
    (void)c;
    recorder->signal(recorder->owner, (nt_signal_kind)nt_json_count(request, "kind"),
                     (int)nt_json_count(request, "number"));
}

static void on_continue(client *c, const nt_control_callbacks *recorder, const cJSON *request)
{
    (void)c;
    (void)request;
    recorder->resume(recorder->owner);
}

static void on_mark(client *c, const nt_control_callbacks *recorder, const cJSON *request)
{
    c->marked = recorder->mark(recorder->owner, nt_json_text(request, "label"));
    c->awaits = AWAITS_MARK;
    nt_timer_start(c->mark_deadline, MARK_TIMEOUT);
}

static void on_snapshots(void *context, const nt_trace_results *copies, const nt_error *error)
{
    client *c = context;
    cJSON *reply = error ? nt_message_from_error(error) : nt_message_new("snapshot");

    nt_summary_add_traces(cJSON_AddArrayToObject(reply, "traces"), copies);
    nt_channel_send(c->channel, reply);
    c->awaits = AWAITS_NOTHING;
    dismiss(c);
}

static void on_snapshot(client *c, const nt_control_callbacks *recorder, const cJSON *request)
{
    nt_snapshot_request wanted = {nt_json_text(request, "output")};
    uint64_t now = uv_hrtime(), last = nt_json_count(request, "last_ms") * NT_MILLISECOND;

    if (last)
        wanted.from = now > last ? now - last : 1;
    c->awaits = AWAITS_SNAPSHOT;
    recorder->snapshot(recorder->owner, &wanted, on_snapshots, c);
}

static const struct {
    const char *type;
    void (*handle)(client *c, const nt_control_callbacks *recorder, const cJSON *request);
} requests[] = {
    {"stop", on_stop},         {"wait", on_wait}, {"status", on_status},     {"signal", on_signal},
    {"continue", on_continue}, {"mark", on_mark}, {"snapshot", on_snapshot}, {"job", on_job},
};

static void on_message(void *owner, const cJSON *message)
{
    client *c = owner;
    const nt_control_callbacks *recorder = &c->server->callbacks;
    bool is_front = c == c->server->front;

    recorder->changed(recorder->owner);
    if (!message) {
        dismiss(c);
        if (is_front)
            recorder->front_gone(recorder->owner);
        return;
    }
    for (size_t i = 0; i < NT_COUNT(requests); i++) {
        if (nt_message_is(message, requests[i].type) && (is_front || !c->awaits)) {
            requests[i].handle(c, recorder, message);
            return;
        }
    }
}

static client *add_client(nt_control_server *server, nt_conn *conn)
{
    client *c = nt_alloc(1, sizeof(*c));

    c->server = server;
    c->channel = nt_channel_open(conn, on_message, c);
    c->mark_deadline =
        nt_timer_new(server->loop, server->callbacks.changed, server->callbacks.owner);
    nt_list_add(&server->clients, &c->link);
    return c;
}

static void on_connection(void *owner, nt_conn *conn)
{
    if (conn)
        add_client(owner, conn);
}

nt_control_server *nt_control_server_new(uv_loop_t *loop, uv_file front,
                                         const nt_control_callbacks *callbacks)
{
    nt_control_server *server = nt_alloc(1, sizeof(*server));

    server->loop = loop;
    server->callbacks = *callbacks;
    nt_list_init(&server->clients);
    server->front = add_client(server, nt_conn_adopt(loop, front));
    server->front->awaits = AWAITS_FINAL;
    return server;
}

void nt_control_server_free(nt_control_server *server)
{
    free(server);
}

int nt_control_server_listen(void *owner, const char *address, nt_error *error)
{
    nt_control_server *server = owner;
    int result =
        nt_listen(server->loop, address, NT_ACCESS_OWNER, on_connection, server, &server->listener);

    if (result)
        return nt_fail(error, NT_E_NO_SESSION,
                       "cannot listen on %s: %s; set NTRACE_STATE_DIR to another folder", address,
                       uv_strerror(result));
    return 0;
}

/* Takes ownership of `message`. */
static void tell_front(nt_control_server *server, cJSON *message)
{
    nt_channel_send(server->front ? server->front->channel : NULL, message);
}

static void tell_front_text(nt_control_server *server, const char *type, const char *key,
                            const char *text)
{
    cJSON *message = nt_message_new(type);

    if (text)
        nt_json_set_text(message, key, text);
    tell_front(server, message);
}

void nt_control_server_say(nt_control_server *server, bool is_warning, const char *text)
{
    tell_front_text(server, is_warning ? "warning" : "note", "text", text);
}

void nt_control_server_say_launching(nt_control_server *server, uv_pid_t command)
{
    cJSON *message = nt_message_new("launching");

    nt_json_set_count(message, "command_pid", (uint64_t)command);
    tell_front(server, message);
}

void nt_control_server_say_started(nt_control_server *server, const cJSON *entry)
{
    cJSON *message = nt_message_new("started");

    nt_json_set_copy(message, "entry", entry);
    tell_front(server, message);
}

void nt_control_server_say_stopping(nt_control_server *server, nt_stop_reason reason)
{
    tell_front_text(server, "stopping", "why",
                    reason == NT_STOP_EXIT ? NULL : nt_stop_reasons[reason].words);
}

static void review_mark(client *c)
{
    const nt_control_callbacks *recorder = &c->server->callbacks;
    cJSON *reply;

    if (nt_timer_is_running(c->mark_deadline) && recorder->has_unwritten_marks(recorder->owner))
        return;
    reply = nt_message_new("marked");
    nt_json_set_count(reply, "traces", c->marked);
    nt_channel_send(c->channel, reply);
    c->awaits = AWAITS_NOTHING;
}

static void review_client(client *c, const nt_session_news *news)
{
    bool is_due =
        (c->awaits == AWAITS_FINAL && news->entry) || (c->awaits == AWAITS_END && news->has_ended);

    if (c->awaits == AWAITS_MARK)
        review_mark(c);
    if (news->failure) {
        nt_channel_send(c->channel, nt_message_from_error(news->failure));
    } else if (is_due) {
        cJSON *outcome = nt_message_new("outcome");

        nt_json_set_copy(outcome, "entry", news->entry);
        cJSON_AddBoolToObject(outcome, "keeps_command", news->keeps_command);
        nt_channel_send(c->channel, outcome);
        c->awaits = c == c->server->front ? AWAITS_END : AWAITS_NOTHING;
    }
    if (news->has_ended)
        dismiss(c);
}

void nt_control_server_review(nt_control_server *server, const nt_session_news *news)
{
    if (news->has_ended) {
        nt_listener_close(server->listener);
        server->listener = NULL;
    }
    NT_LIST_EACH (link, &server->clients)
        review_client(NT_OWNER(link, client, link), news);
}
