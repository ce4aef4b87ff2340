/* The kernel's lists of sockets. It answers at once, so nothing blocks. */
#ifndef NT_OS_LINUX_SOCKET_LIST_H
#define NT_OS_LINUX_SOCKET_LIST_H

#include "ntrace/base/cursor.h"
#include "ntrace/os/sockets.h"

/* The start of struct tcp_info. */
typedef struct {
    uint8_t state, flags[7];
    uint32_t before[9], last_data_sent, last_ack_sent, last_data_received; /* milliseconds ago */
    uint32_t between[16];
    uint64_t bytes_acked, bytes_received;
    uint32_t after[5], data_segments_sent;
} nt_tcp_facts;

/* TCP's states, which other sockets borrow. */
enum {
    NT_TCP_CONNECTING = 2,
    NT_TCP_CLOSED = 7,
    NT_TCP_LISTENING = 10,
    NT_TCP_CONNECTED_STATES = 1 << 1 | 1 << 4 | 1 << 5 | 1 << 8 /* established, or half closed */
};

typedef struct {
    uint8_t address[16];
    uint16_t port;
} nt_endpoint;

/* What does not apply is 0. */
typedef struct {
    uint8_t family, state;
    uint32_t inode;
    nt_endpoint local, remote;
    nt_tcp_facts tcp;
    uint8_t type;   /* of a Unix socket, as are the rest */
    uint32_t peer;  /* the inode of its other end */
    nt_cursor name; /* an abstract one begins with a NUL or '@' */
} nt_socket_facts;

typedef void nt_socket_visitor(void *context, const nt_socket_facts *facts);

enum {
    NT_LIST_TCP = 1,
    NT_LIST_UDP = 2,
    NT_LIST_UNIX = 4
};

/* Those of our own network namespace, in a set of `states`. False unless the `lists` are whole. */
bool nt_each_socket(unsigned lists, uint32_t states, nt_socket_visitor *visit, void *context);

/* One connection, if it exists. */
void nt_visit_connection(const nt_tcp_end *local, const nt_tcp_end *remote,
                         nt_socket_visitor *visit, void *context);

/* All of any process's namespace, more slowly, and without `tcp` and `peer`. */
void nt_each_socket_near(uv_pid_t pid, nt_socket_visitor *visit, void *context);

#endif
