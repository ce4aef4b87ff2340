#include "ntrace/record/service.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/control/registry.h"
#include "ntrace/record/launch.h"
#include "ntrace/record/snapshot.h"

/* A mark is confirmed once it is in the files, or after this long if a backlog is ahead of it. */
#define MARK_PATIENCE (2 * NT_SECOND)

struct nt_service {
    nt_recorder *recorder;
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
    nt_service *service;
    nt_channel *channel;
    awaited awaits;
    nt_timer *patience;
    size_t marked;
} client;

static void dismiss(client *c)
{
    nt_channel_close(c->channel);
    c->channel = NULL;
    if (c->awaits == AWAITS_SNAPSHOT)
        return;
    if (c == c->service->front)
        c->service->front = NULL;
    nt_list_remove(&c->link);
    nt_timer_free(c->patience);
    free(c);
}

static void on_stop(client *c, const cJSON *request)
{
    const char *key = nt_json_text(request, "reason");
    nt_stop_reason reason = NT_STOP_COMMAND;

    if (!strcmp(key, nt_reason_info_of(NT_STOP_NEWLINE).key))
        reason = NT_STOP_NEWLINE;
    if (!strcmp(key, nt_reason_info_of(NT_STOP_NAMED_EVENT).key))
        reason = NT_STOP_NAMED_EVENT;
    nt_recorder_stop(c->service->recorder, reason);
    if (c != c->service->front)
        c->awaits = AWAITS_FINAL;
}

static void on_wait(client *c, const cJSON *request)
{
    (void)request;
    c->awaits = AWAITS_END;
}

static void on_status(client *c, const cJSON *request)
{
    cJSON *status = nt_status_new(c->service->recorder);

    if (nt_json_is_true(request, "brief"))
        cJSON_DeleteItemFromObject(status, "traces");
    nt_channel_send(c->channel, status);
}

static void on_signal(client *c, const cJSON *request)
{
    nt_recorder_signal(c->service->recorder, (nt_signal_kind)nt_json_count(request, "kind"),
                       (int)nt_json_count(request, "number"));
}

static void on_continue(client *c, const cJSON *request)
{
    (void)request;
    nt_launch_continue(c->service->recorder->launch);
}

static void on_mark(client *c, const cJSON *request)
{
    nt_recorder *recorder = c->service->recorder;

    c->marked = nt_recorder_mark(recorder, nt_json_text(request, "label"));
    c->awaits = AWAITS_MARK;
    nt_timer_start(c->patience, MARK_PATIENCE);
}

static void on_snapshot_done(void *owner, cJSON *reply)
{
    client *c = owner;

    nt_channel_send(c->channel, reply);
    c->awaits = AWAITS_NOTHING;
    dismiss(c);
}

static void on_snapshot(client *c, const cJSON *request)
{
    c->awaits = AWAITS_SNAPSHOT;
    nt_snapshot(c->service->recorder, nt_json_text(request, "output"), on_snapshot_done, c);
}

static const struct {
    const char *type;
    void (*handle)(client *c, const cJSON *request);
} requests[] = {
    {"stop", on_stop},         {"wait", on_wait}, {"status", on_status},     {"signal", on_signal},
    {"continue", on_continue}, {"mark", on_mark}, {"snapshot", on_snapshot},
};

static void on_front_gone(nt_recorder *recorder)
{
    if (recorder->config->detach && recorder->started_at)
        return;
    recorder->front_killed = true;
    nt_recorder_stop(recorder, NT_STOP_KILLED);
    if (recorder->phase == NT_PHASE_FINAL && recorder->launch)
        nt_launch_settle(recorder->launch, NT_STOP_KILLED);
}

static void on_message(void *owner, const cJSON *message)
{
    client *c = owner;
    nt_recorder *recorder = c->service->recorder;
    bool is_front = c == c->service->front;

    nt_recorder_wake(recorder);
    if (!message) {
        dismiss(c);
        if (is_front)
            on_front_gone(recorder);
        return;
    }
    for (size_t i = 0; i < NT_COUNT(requests); i++) {
        if (nt_message_is(message, requests[i].type) && (is_front || !c->awaits)) {
            requests[i].handle(c, message);
            return;
        }
    }
}

static client *add_client(nt_service *service, nt_conn *conn)
{
    client *c = nt_alloc(1, sizeof(*c));

    c->service = service;
    c->channel = nt_channel_open(conn, on_message, c);
    c->patience = nt_timer_new(&service->recorder->loop, nt_recorder_wake, service->recorder);
    nt_list_add(&service->clients, &c->link);
    return c;
}

static void on_connection(void *owner, nt_conn *conn)
{
    if (conn)
        add_client(owner, conn);
}

nt_service *nt_service_new(nt_recorder *recorder, uv_file front)
{
    nt_service *service = nt_alloc(1, sizeof(*service));

    service->recorder = recorder;
    nt_list_init(&service->clients);
    service->front = add_client(service, nt_conn_adopt(&recorder->loop, front));
    service->front->awaits = AWAITS_FINAL;
    return service;
}

void nt_service_free(nt_service *service)
{
    free(service);
}

int nt_service_listen(nt_service *service, const char *address, nt_error *error)
{
    int result = nt_listen(&service->recorder->loop, address, NT_ACCESS_OWNER, on_connection,
                           service, &service->listener);

    if (result)
        return nt_fail(error, NT_E_NO_SESSION,
                       "cannot listen on %s: %s; set NTRACE_STATE_DIR to another folder", address,
                       uv_strerror(result));
    return 0;
}

void nt_service_tell_front(nt_service *service, cJSON *message)
{
    nt_channel_send(service->front ? service->front->channel : NULL, message);
}

static void review_mark(client *c)
{
    const nt_recorder *recorder = c->service->recorder;
    cJSON *reply;

    NT_LIST_EACH (link, &recorder->captures) {
        if (nt_capture_has_unwritten_marks(NT_OWNER(link, nt_capture, link)) &&
            nt_timer_is_running(c->patience))
            return;
    }
    reply = nt_message_new("marked");
    nt_json_set_count(reply, "traces", c->marked);
    nt_channel_send(c->channel, reply);
    c->awaits = AWAITS_NOTHING;
}

static void review_client(client *c)
{
    const nt_recorder *recorder = c->service->recorder;
    bool has_ended = recorder->phase == NT_PHASE_ENDED;
    bool is_due = (c->awaits == AWAITS_FINAL && nt_entry_is_final(recorder->entry)) ||
                  (c->awaits == AWAITS_END && has_ended);

    if (c->awaits == AWAITS_MARK)
        review_mark(c);
    if (has_ended && recorder->failure.kind) {
        nt_channel_send(c->channel, nt_message_from_error(&recorder->failure));
    } else if (is_due) {
        cJSON *outcome = nt_message_new("outcome");

        nt_json_set_copy(outcome, "entry", recorder->entry);
        cJSON_AddBoolToObject(outcome, "keeps_command",
                              recorder->launch && !recorder->launch->disturbed);
        nt_channel_send(c->channel, outcome);
        c->awaits = c == c->service->front ? AWAITS_END : AWAITS_NOTHING;
    }
    if (has_ended)
        dismiss(c);
}

void nt_service_review(nt_service *service)
{
    if (service->recorder->phase == NT_PHASE_ENDED) {
        nt_listener_close(service->listener);
        service->listener = NULL;
    }
    NT_LIST_EACH (link, &service->clients)
        review_client(NT_OWNER(link, client, link));
}
