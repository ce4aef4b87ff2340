#include "ntrace/ipc/runtime.h"

#include <inttypes.h>

#include "ntrace/base/list.h"
#include "ntrace/os/process.h"
#include "ntrace/os/timer.h"

struct nt_request {
    nt_list link;
    nt_runtime *runtime;
    nt_ask ask;
    nt_reply_cb *replied;
    void *owner;
};

struct nt_runtime {
    uv_loop_t *loop;
    char *address;
    size_t references;
    nt_list queue;
    nt_timer *kick;
    int refused[NT_ASK_KINDS]; /* the oldest version that it did not know, or 0 */
    bool is_arm32;
    bool lost;
    bool is_running;
    uint64_t last_progress;

    /* The head of the queue is under way while there is a `conn`. */
    nt_conn *conn;
    nt_buf reply;
    int version;
    uint64_t sent_at;

    nt_conn *idle;
    nt_buf noise;
    void (*lonely)(void *owner);
    void *owner;
};

static void serve_next(void *owner);

nt_runtime *nt_runtime_new(uv_loop_t *loop, const char *address)
{
    nt_runtime *runtime = nt_alloc(1, sizeof(*runtime));

    runtime->loop = loop;
    runtime->address = nt_strdup(address);
    runtime->kick = nt_timer_new(loop, serve_next, runtime);
    runtime->is_arm32 = nt_host_is_arm32();
    nt_list_init(&runtime->queue);
    return nt_runtime_hold(runtime);
}

nt_runtime *nt_runtime_hold(nt_runtime *runtime)
{
    runtime->references++;
    return runtime;
}

void nt_runtime_drop(nt_runtime *runtime)
{
    if (!runtime || --runtime->references)
        return;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that deliver() unlinks its request */
    NT_LIST_EACH (link, &runtime->queue)
        free(NT_OWNER(link, nt_request, link));
    nt_conn_close(runtime->conn);
    nt_conn_close(runtime->idle);
    nt_timer_free(runtime->kick);
    nt_buf_free(&runtime->reply);
    nt_buf_free(&runtime->noise);
    free(runtime->address);
    free(runtime);
}

uv_loop_t *nt_runtime_loop(const nt_runtime *runtime)
{
    return runtime->loop;
}

void nt_runtime_note_arm32(nt_runtime *runtime)
{
    runtime->is_arm32 = true;
}

static nt_request *head(const nt_runtime *runtime)
{
    return NT_OWNER(runtime->queue.next, nt_request, link);
}

/* Ends the exchange under way, and leaves its request at the head of the queue. */
static void hang_up(nt_runtime *runtime)
{
    nt_conn_close(runtime->conn);
    runtime->conn = NULL;
    nt_timer_start(runtime->kick, 0);
}

static void deliver(nt_runtime *runtime, nt_reply reply)
{
    nt_request *request = head(runtime);

    hang_up(runtime);
    nt_list_remove(&request->link);
    reply.sent_at = runtime->sent_at;
    nt_runtime_hold(runtime);
    if (request->replied)
        request->replied(request->owner, &reply);
    free(request);
    nt_runtime_drop(runtime);
}

static void take_reply(nt_runtime *runtime)
{
    const nt_ask *ask = &head(runtime)->ask;
    nt_reply reply = {0};

    reply.ok = nt_wire_read_reply(&runtime->reply, &reply.payload, &reply.code);
    if (reply.code == NT_UNKNOWN_COMMAND && runtime->version > nt_wire_oldest(ask)) {
        runtime->refused[ask->kind] = runtime->version;
        hang_up(runtime);
        return;
    }
    if (reply.ok && ask->kind == NT_ASK_COLLECT) {
        if (nt_cursor_left(&reply.payload) < sizeof(ask->session)) {
            deliver(runtime, (nt_reply){.unanswered = UV_EPROTO});
            return;
        }
        nt_conn_pause(runtime->conn);
        reply.stream = runtime->conn;
        runtime->conn = NULL;
    }
    deliver(runtime, reply);
}

/* Reads no further than the reply, since a session's stream follows on the same connection. */
static void on_reply_bytes(void *owner, ssize_t count)
{
    nt_runtime *runtime = owner;
    nt_buf *reply = &runtime->reply;
    size_t length = NT_WIRE_HEADER_SIZE;

    if (reply->length >= length)
        length = nt_wire_reply_length(reply);
    if (count < 0 || !length)
        deliver(runtime, (nt_reply){.unanswered = count < 0 ? (int)count : UV_EPROTO});
    else if (reply->length < length)
        nt_conn_read(runtime->conn, reply, length - reply->length, on_reply_bytes, runtime);
    else
        take_reply(runtime);
}

static int choose_version(const nt_runtime *runtime, const nt_ask *ask)
{
    int refused = runtime->refused[ask->kind];
    int version = refused ? refused - 1 : nt_wire_newest(ask);

    if (ask->kind == NT_ASK_COLLECT && version == 2 && runtime->is_arm32)
        version = 1;
    return NT_MAX(NT_MIN(version, nt_wire_newest(ask)), nt_wire_oldest(ask));
}

static void on_connected(void *owner, ssize_t status)
{
    nt_runtime *runtime = owner;
    const nt_ask *ask = &head(runtime)->ask;
    nt_buf message = {0};
    nt_error error;

    runtime->version = choose_version(runtime, ask);
    if (status < 0 || nt_wire_encode(ask, runtime->version, &message, &error)) {
        deliver(runtime, (nt_reply){.unanswered = status < 0 ? (int)status : UV_EINVAL});
        return;
    }
    runtime->sent_at = uv_hrtime();
    nt_conn_write(runtime->conn, message.data, message.length);
    nt_buf_free(&message);
    nt_buf_resize(&runtime->reply, 0);
    on_reply_bytes(runtime, 0);
}

static void serve_next(void *owner)
{
    nt_runtime *runtime = owner;

    if (runtime->conn)
        return;
    if (!runtime->idle && runtime->lonely)
        runtime->lonely(runtime->owner);
    if (!nt_runtime_is_busy(runtime))
        return;
    if (runtime->lost) {
        deliver(runtime, (nt_reply){.unanswered = UV_ECONNRESET});
    } else if (runtime->address) {
        runtime->conn = nt_conn_dial(runtime->loop, runtime->address, on_connected, runtime);
    } else if (runtime->idle) {
        runtime->conn = runtime->idle;
        runtime->idle = NULL;
        on_connected(runtime, 0);
    }
}

nt_request *nt_runtime_ask(nt_runtime *runtime, const nt_ask *ask, nt_reply_cb *replied,
                           void *owner)
{
    nt_request *request = nt_alloc(1, sizeof(*request));

    *request = (nt_request){.runtime = runtime, .ask = *ask, .replied = replied, .owner = owner};
    nt_list_add(&runtime->queue, &request->link);
    nt_timer_start(runtime->kick, 0);
    return request;
}

void nt_runtime_resume(nt_runtime *runtime)
{
    nt_runtime_ask(runtime, &(nt_ask){NT_ASK_RESUME}, NULL, NULL);
}

bool nt_runtime_is_running(const nt_runtime *runtime)
{
    return runtime->is_running;
}

void nt_runtime_note_running(nt_runtime *runtime)
{
    runtime->is_running = true;
}

void nt_request_cancel(nt_request *request)
{
    if (!request)
        return;
    if (request == head(request->runtime))
        hang_up(request->runtime);
    nt_list_remove(&request->link);
    free(request);
}

bool nt_runtime_is_busy(const nt_runtime *runtime)
{
    return !nt_list_empty(&runtime->queue);
}

void nt_runtime_note_progress(nt_runtime *runtime)
{
    runtime->last_progress = uv_hrtime();
}

uint64_t nt_runtime_last_progress(const nt_runtime *runtime)
{
    return runtime->last_progress;
}

char *nt_reply_explain(const nt_reply *reply)
{
    switch (reply->unanswered) {
    case 0:
        return nt_format("refused: %s (0x%08" PRIX32 ")", nt_wire_explain(reply->code),
                         reply->code);
    case UV_EOF:
    case UV_EPIPE:
    case UV_ECONNRESET:
        return nt_strdup("closed the connection without a reply; it may have just exited");
    case UV_ETIMEDOUT:
        return nt_strdup("did not answer in time: it may be frozen, or another client may be "
                         "blocking its diagnostic channel");
    case UV_EPROTO:
        return nt_strdup("did not answer as a .NET runtime does");
    case UV_EACCES:
    case UV_EPERM:
        return nt_strdup("cannot be reached: permission denied; run ntrace as the same user");
    case UV_ECONNREFUSED:
        return nt_strdup("refuses connections: nothing listens there any more, or not yet");
    default:
        return nt_format("cannot be reached: %s", uv_strerror(reply->unanswered));
    }
}

/* An idle connection carries nothing, so anything on it is its end. */
static void on_idle_ended(void *owner, ssize_t count)
{
    (void)count;
    nt_runtime_evict(owner);
}

void nt_runtime_offer(nt_runtime *runtime, nt_conn *conn)
{
    nt_conn_close(runtime->idle);
    runtime->idle = conn;
    nt_buf_resize(&runtime->noise, 0);
    nt_conn_read(conn, &runtime->noise, 1, on_idle_ended, runtime);
    nt_timer_start(runtime->kick, 0);
}

bool nt_runtime_is_connected(const nt_runtime *runtime)
{
    return runtime->idle || runtime->conn;
}

void nt_runtime_on_lonely(nt_runtime *runtime, void (*lonely)(void *owner), void *owner)
{
    runtime->lonely = lonely;
    runtime->owner = owner;
}

bool nt_runtime_evict(nt_runtime *runtime)
{
    if (!runtime->idle)
        return false;
    nt_conn_close(runtime->idle);
    runtime->idle = NULL;
    nt_timer_start(runtime->kick, 0);
    return true;
}

void nt_runtime_lose(nt_runtime *runtime)
{
    runtime->lost = true;
    runtime->lonely = NULL;
    nt_runtime_evict(runtime);
    nt_timer_start(runtime->kick, 0);
}
