#include "ntrace/os/conn.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/timer.h"

bool nt_address_is_tcp(const char *address)
{
    return nt_skip_prefix(address, "tcp://") != NULL;
}

static int parse_host(char *host, int port, struct sockaddr_storage *parsed, bool *is_loopback)
{
    static const uint8_t loopback6[16] = {[15] = 1};
    struct sockaddr_in *four = (struct sockaddr_in *)parsed;
    struct sockaddr_in6 *six = (struct sockaddr_in6 *)parsed;
    int result;

    if (host[0] == '[' && nt_has_suffix(host, "]")) {
        host[strlen(host) - 1] = '\0';
        result = uv_ip6_addr(host + 1, port, six);
        *is_loopback = memcmp(&six->sin6_addr, loopback6, sizeof(loopback6)) == 0;
    } else {
        result = uv_ip4_addr(nt_same_word(host, "localhost") ? "127.0.0.1" : host, port, four);
        *is_loopback = *(const uint8_t *)&four->sin_addr == 127;
    }
    return result;
}

int nt_address_parse_tcp(const char *address, struct sockaddr_storage *parsed, bool *is_loopback)
{
    const char *start = nt_skip_prefix(address, "tcp://");
    const char *colon = start ? strrchr(start, ':') : NULL;
    nt_error ignored;
    uint64_t port;
    char *host;
    int result;

    if (!colon || nt_parse_number(colon + 1, UINT16_MAX, &port, &ignored) || !port)
        return UV_EINVAL;
    host = nt_strndup(start, (size_t)(colon - start));
    result = parse_host(host, (int)port, parsed, is_loopback);
    free(host);
    return result;
}

#define BUSY_RETRY (5 * NT_MILLISECOND)
#define LINGER (5 * NT_SECOND)

struct nt_conn {
    union {
        uv_handle_t handle;
        uv_stream_t stream;
        uv_pipe_t pipe;
        uv_tcp_t tcp;
    } io;
    uv_connect_t connecting;
    nt_timer *timer; /* paces a dial, or bounds a close */
    char *address;
    nt_conn_cb *callback;
    void *owner;
    nt_buf *into;
    size_t step;
    size_t writes;
    int broken; /* why it could not be opened */
    bool closing;
};

struct nt_listener {
    nt_pipe_server *pipe;
    uv_tcp_t *tcp;
    uv_loop_t *loop;
    nt_accept_cb *accepted;
    void *owner;
};

static void on_timer(void *owner);

static nt_conn *conn_new(uv_loop_t *loop, bool is_tcp)
{
    nt_conn *conn = nt_alloc(1, sizeof(*conn));

    if (is_tcp) {
        uv_tcp_init(loop, &conn->io.tcp);
        uv_tcp_nodelay(&conn->io.tcp, 1);
    } else {
        uv_pipe_init(loop, &conn->io.pipe, 0);
    }
    conn->io.handle.data = conn;
    conn->timer = nt_timer_new(loop, on_timer, conn);
    return conn;
}

static int open_pipe(nt_conn *conn, uv_file file)
{
    int result = uv_pipe_open(&conn->io.pipe, file);

    if (result)
        nt_file_close(file);
    return result;
}

static void on_tcp_connected(uv_connect_t *request, int status)
{
    nt_conn *conn = request->handle->data;

    if (!conn->closing)
        conn->callback(conn->owner, status);
}

static void dial(nt_conn *conn)
{
    struct sockaddr_storage where;
    bool is_loopback;
    int result;

    if (conn->io.handle.type == UV_TCP) {
        result = nt_address_parse_tcp(conn->address, &where, &is_loopback);
        if (!result)
            result = uv_tcp_connect(&conn->connecting, &conn->io.tcp, (struct sockaddr *)&where,
                                    on_tcp_connected);
        if (result)
            conn->callback(conn->owner, result);
        return;
    }
    result = nt_pipe_connect(conn->address);
    if (result == UV_EAGAIN)
        nt_timer_start(conn->timer, BUSY_RETRY);
    else
        conn->callback(conn->owner, result < 0 ? result : open_pipe(conn, result));
}

static void destroy(nt_conn *conn)
{
    if (uv_is_closing(&conn->io.handle))
        return;
    nt_timer_free(conn->timer);
    free(conn->address);
    nt_handle_free(conn);
}

static void on_timer(void *owner)
{
    nt_conn *conn = owner;

    if (conn->closing)
        destroy(conn);
    else if (conn->broken)
        conn->callback(conn->owner, conn->broken);
    else
        dial(conn);
}

nt_conn *nt_conn_dial(uv_loop_t *loop, const char *address, nt_conn_cb *connected, void *owner)
{
    nt_conn *conn = conn_new(loop, nt_address_is_tcp(address));

    conn->address = nt_strdup(address);
    conn->callback = connected;
    conn->owner = owner;
    nt_timer_start(conn->timer, 0);
    return conn;
}

nt_conn *nt_conn_adopt(uv_loop_t *loop, uv_file file)
{
    nt_conn *conn = conn_new(loop, false);

    open_pipe(conn, file); /* a failure shows when it is read */
    return conn;
}

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buf)
{
    nt_conn *conn = handle->data;

    (void)suggested;
    *buf = uv_buf_init(nt_buf_reserve(conn->into, conn->step), (unsigned)conn->step);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buf)
{
    nt_conn *conn = stream->data;

    (void)buf;
    if (count > 0)
        nt_buf_resize(conn->into, conn->into->length + (size_t)count);
    if (count < 0)
        uv_read_stop(stream);
    if (count)
        conn->callback(conn->owner, count);
}

void nt_conn_read(nt_conn *conn, nt_buf *into, size_t step, nt_conn_cb *received, void *owner)
{
    int result;

    conn->into = into;
    conn->step = step;
    conn->callback = received;
    conn->owner = owner;
    result = uv_read_start(&conn->io.stream, on_alloc, on_read);
    if (result && result != UV_EALREADY) {
        conn->broken = result;
        nt_timer_start(conn->timer, 0);
    }
}

void nt_conn_pause(nt_conn *conn)
{
    uv_read_stop(&conn->io.stream);
    nt_timer_stop(conn->timer);
}

static void on_written(uv_write_t *request, int status)
{
    nt_conn *conn = request->handle->data;

    (void)status;
    free(request);
    if (!--conn->writes && conn->closing)
        destroy(conn);
}

void nt_conn_write(nt_conn *conn, const void *bytes, size_t length)
{
    uv_write_t *request = nt_alloc(1, sizeof(*request) + length);
    uv_buf_t buf = uv_buf_init(memcpy(request + 1, bytes, length), (unsigned)length);

    if (uv_write(request, &conn->io.stream, &buf, 1, on_written) == 0)
        conn->writes++;
    else
        free(request);
}

nt_peer nt_conn_peer(const nt_conn *conn)
{
    return conn->io.handle.type == UV_TCP ? (nt_peer){0} : nt_pipe_peer(&conn->io.pipe);
}

size_t nt_conn_capacity(nt_conn *conn)
{
    int size = 0; /* which asks, where another value would set */

    if (conn->io.handle.type == UV_TCP || uv_recv_buffer_size(&conn->io.handle, &size))
        return 0;
    return (size_t)size;
}

void nt_conn_close(nt_conn *conn)
{
    if (!conn)
        return;
    conn->closing = true;
    uv_read_stop(&conn->io.stream);
    if (conn->writes)
        nt_timer_start(conn->timer, LINGER);
    else
        destroy(conn);
}

static void on_pipe_client(void *owner, uv_file file)
{
    nt_listener *listener = owner;

    listener->accepted(listener->owner, file < 0 ? NULL : nt_conn_adopt(listener->loop, file));
}

static void on_tcp_client(uv_stream_t *server, int status)
{
    nt_listener *listener = server->data;
    nt_conn *conn = conn_new(server->loop, true);

    if (status || uv_accept(server, &conn->io.stream))
        nt_conn_close(conn);
    else
        listener->accepted(listener->owner, conn);
}

static int listen_tcp(nt_listener *listener, const char *address)
{
    struct sockaddr_storage where;
    bool is_loopback;
    int result = nt_address_parse_tcp(address, &where, &is_loopback);

    listener->tcp = nt_alloc(1, sizeof(*listener->tcp));
    uv_tcp_init(listener->loop, listener->tcp);
    listener->tcp->data = listener;
    if (!result)
        result = uv_tcp_bind(listener->tcp, (struct sockaddr *)&where, 0);
    return result ? result : uv_listen((uv_stream_t *)listener->tcp, 128, on_tcp_client);
}

int nt_listen(uv_loop_t *loop, const char *address, nt_access access, nt_accept_cb *accepted,
              void *owner, nt_listener **listener)
{
    nt_listener *fresh = nt_alloc(1, sizeof(*fresh));
    int error;

    *fresh = (nt_listener){.loop = loop, .accepted = accepted, .owner = owner};
    if (nt_address_is_tcp(address))
        error = listen_tcp(fresh, address);
    else
        error = nt_pipe_listen(loop, address, access, on_pipe_client, fresh, &fresh->pipe);
    if (error)
        nt_listener_close(fresh);
    *listener = error ? NULL : fresh;
    return error;
}

void nt_listener_rest(nt_listener *listener)
{
    if (listener->pipe)
        nt_pipe_server_rest(listener->pipe);
}

void nt_listener_close(nt_listener *listener)
{
    if (!listener)
        return;
    if (listener->pipe)
        nt_pipe_server_close(listener->pipe);
    nt_handle_free(listener->tcp);
    free(listener);
}
