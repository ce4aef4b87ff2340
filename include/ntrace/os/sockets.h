/* What the kernel knows of other processes' sockets. */
#ifndef NT_OS_SOCKETS_H
#define NT_OS_SOCKETS_H

#include <stdbool.h>
#include <uv.h>

typedef struct {
    char address[48]; /* IPv4 or IPv6, as text */
    uint16_t port;
} nt_tcp_end;

/* When data last went each way: from uv_hrtime(), to within 10 ms. */
typedef struct {
    uint64_t sent_at; /* 0 for never */
    uint64_t received_at;
} nt_tcp_traffic;

/* Does not block. False except on Linux, and for a connection of another network namespace. */
bool nt_tcp_traffic_of(const nt_tcp_end *local, const nt_tcp_end *remote, nt_tcp_traffic *traffic);

/*
 * The bytes that their open connections have carried, which nt_process_io() leaves out on Linux.
 * Elsewhere it is 0: there that function counts them, or can tell nothing. False if unknown.
 */
bool nt_tcp_bytes(const uv_pid_t *pids, size_t count, uint64_t *bytes);

/*
 * Whether it has a socket whose traffic nothing counts: on Linux, one for UDP, or a Unix socket
 * other than its standard streams and its connections to this process.
 */
bool nt_has_uncounted_socket(uv_pid_t pid);

/* How many connections all processes have made or accepted so far. 0 except on Linux. */
uint64_t nt_tcp_connections_ever(void);

typedef enum {
    NT_SOCKET_OPEN, /* or not known */
    NT_SOCKET_CONNECTING,
    NT_SOCKET_LISTENING
} nt_socket_state;

#define NT_CLIENT_OF_PORT "a client of port "

typedef struct {
    nt_socket_state state;
    /*
     * Its peer's, or else its own: "127.0.0.1:80", "[::1]:80", "/run/x", "@abstract"; or "". A
     * connection that was accepted has "a client of port 80".
     */
    const char *address;
} nt_socket;

/* The sockets of each network namespace, as they are when it is first asked about. */
typedef struct nt_sockets nt_sockets;

nt_sockets *nt_sockets_new(void);
void nt_sockets_free(nt_sockets *sockets); /* and their addresses */

/*
 * In another network namespace, the peer of a Unix socket is not known. On Windows `inode` is the
 * number of a handle, and a connection that was accepted passes for its listener.
 */
nt_socket nt_socket_of(nt_sockets *sockets, uv_pid_t pid, uint64_t inode);

/* For a descriptor that a thread sleeps on: whether it is a socket with a time limit, or may be. */
bool nt_socket_may_time_out(uv_pid_t pid, int descriptor, bool is_write);

#endif
