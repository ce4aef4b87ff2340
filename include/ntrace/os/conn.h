/*
 * Connections and listeners. An address is `tcp://HOST:PORT`, or else a local one: a socket path
 * on Unix, a pipe name on Windows. No callback runs inside the call that sets it up, or after the
 * close, so an owner may close at any moment and then free itself.
 */
#ifndef NT_OS_CONN_H
#define NT_OS_CONN_H

#include "ntrace/os/pipe.h"

typedef struct nt_conn nt_conn;
typedef struct nt_listener nt_listener;

/* `status` is a libuv error when negative. For a read it is otherwise the number of new bytes. */
typedef void nt_conn_cb(void *owner, ssize_t status);

/* Connects, retrying for as long as a local listener is busy. Close it whatever the outcome. */
nt_conn *nt_conn_dial(uv_loop_t *loop, const char *address, nt_conn_cb *connected, void *owner);

/* Takes ownership of a connected local descriptor. */
nt_conn *nt_conn_adopt(uv_loop_t *loop, uv_file file);

/*
 * Appends what arrives to the borrowed buffer `into`, at most `step` bytes at a time, until the
 * stream ends with a negative status. Call it again to change any of the arguments.
 */
void nt_conn_read(nt_conn *conn, nt_buf *into, size_t step, nt_conn_cb *received, void *owner);
void nt_conn_pause(nt_conn *conn); /* until the next nt_conn_read() */

/* Sends a copy of the bytes. A failure shows as the end of the stream. */
void nt_conn_write(nt_conn *conn, const void *bytes, size_t length);

nt_peer nt_conn_peer(const nt_conn *conn);

/* About how many bytes a local socket holds unread. 0 for TCP and for a Windows pipe. */
size_t nt_conn_capacity(nt_conn *conn);

/* What was written and not yet sent gets a few seconds to leave. Takes NULL. */
void nt_conn_close(nt_conn *conn);

/* The callee owns `conn`. It is NULL when a client has to wait because descriptors ran out. */
typedef void nt_accept_cb(void *owner, nt_conn *conn);

/* Returns 0 or a libuv error; see nt_pipe_listen(). */
int nt_listen(uv_loop_t *loop, const char *address, nt_access access, nt_accept_cb *accepted,
              void *owner, nt_listener **listener);
void nt_listener_close(nt_listener *listener); /* takes NULL */
void nt_listener_rest(nt_listener *listener);  /* lets local clients queue up for a moment */

bool nt_address_is_tcp(const char *address);

/* Parses `tcp://HOST:PORT`, where HOST is `localhost`, an IPv4 address or an [IPv6] one. */
int nt_address_parse_tcp(const char *address, struct sockaddr_storage *parsed, bool *is_loopback);

#endif
