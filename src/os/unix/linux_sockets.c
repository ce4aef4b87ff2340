/* Sockets on Linux, from sock_diag(7). The kernel answers at once, so nothing blocks. */
#include "ntrace/os/sockets.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "linux_process.h"
#include "ntrace/base/cursor.h"
#include "ntrace/base/map.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"

/* The kernel's structures and numbers, since a musl toolchain has none of its headers. */
typedef struct {
    uint32_t length;
    uint16_t type, flags;
    uint32_t sequence, sender;
} message_header;

typedef struct {
    message_header header;
    uint8_t family, protocol, extensions, padding;
    uint32_t states;
    uint16_t local_port, remote_port;
    uint8_t local_address[16], remote_address[16];
    uint32_t interface, cookie[2];
} internet_request;

typedef struct {
    message_header header;
    uint8_t family, protocol, padding[2];
    uint32_t states, inode, wanted, cookie[2];
} unix_request;

/* The start of struct tcp_info. */
typedef struct {
    uint8_t state, flags[7];
    uint32_t before[9], last_data_sent, last_ack_sent, last_data_received; /* milliseconds ago */
    uint32_t between[16];
    uint64_t bytes_acked, bytes_received;
    uint32_t after[5], data_segments_sent;
} tcp_facts;

enum {
    SOCKET_DIAGNOSTICS = 4, /* the netlink protocol */
    DONE_MESSAGE = 3,
    SOCKET_MESSAGE = 20,
    ASK_FOR_ONE = 1,
    ASK_FOR_ALL = 0x301,
    TCP_INFO_ATTRIBUTE = 2,
    PEER_ATTRIBUTE = 2,
    WANT_PEER = 4,
    CONNECTED_STATES = 1 << 1 | 1 << 4 | 1 << 5 | 1 << 8, /* established, or half closed */
    LISTENING_STATE = 10
};

/* As much as the request asked for; the rest is 0. */
typedef struct {
    uint8_t family, type; /* the type only of a Unix socket */
    uint32_t inode, peer; /* a peer is the inode of a Unix socket's other end */
    tcp_facts tcp;
} socket_facts;

typedef void socket_cb(void *context, const socket_facts *facts);

/* Takes a message or an attribute, whose `length` counts the `header` bytes that were taken. */
static nt_cursor take_body(nt_cursor *from, uint32_t length, uint32_t header)
{
    nt_cursor body = nt_take_cursor(from, (uint64_t)length - header);

    nt_take(from, NT_MIN(-length & 3, nt_cursor_left(from)));
    return body;
}

/* It begins with struct unix_diag_msg, or struct inet_diag_msg. */
static socket_facts read_socket(nt_cursor socket)
{
    socket_facts facts = {.family = nt_take_u8(&socket)};
    bool is_unix = facts.family == AF_UNIX;

    if (is_unix)
        facts.type = nt_take_u8(&socket);
    nt_take(&socket, is_unix ? 2 : 67);
    facts.inode = nt_take_u32(&socket);
    nt_take(&socket, is_unix ? 8 : 0);
    while (nt_cursor_left(&socket)) {
        uint16_t length = nt_take_u16(&socket), type = nt_take_u16(&socket);
        nt_cursor value = take_body(&socket, length, 4);

        if (is_unix && type == PEER_ATTRIBUTE)
            facts.peer = nt_take_u32(&value);
        else if (type == TCP_INFO_ATTRIBUTE && nt_cursor_left(&value) >= sizeof(facts.tcp))
            memcpy(&facts.tcp, value.at, sizeof(facts.tcp));
    }
    /* For a connection that has gone, the kernel answers with the socket that listens. */
    if (facts.tcp.state == LISTENING_STATE)
        facts.tcp = (tcp_facts){0};
    return facts;
}

/* Returns whether a list has come to its end without an error. */
static bool read_replies(int link, socket_cb *found, void *context)
{
    char reply[32 * 1024];
    ssize_t size;

    while ((size = recv(link, reply, sizeof(reply), MSG_DONTWAIT)) > 0) {
        for (nt_cursor all = nt_cursor_over(reply, (size_t)size); nt_cursor_left(&all);) {
            uint32_t length = nt_take_u32(&all);
            uint16_t type = nt_take_u16(&all);
            socket_facts facts;
            nt_cursor body;

            nt_take(&all, sizeof(message_header) - sizeof(length) - sizeof(type));
            body = take_body(&all, length, sizeof(message_header));
            if (type != SOCKET_MESSAGE || all.failed)
                return type == DONE_MESSAGE && nt_take_u32(&body) == 0;
            facts = read_socket(body);
            found(context, &facts);
        }
    }
    return false;
}

/* `request` is the start of `size` bytes. */
static bool ask(message_header *request, uint32_t size, socket_cb *found, void *context)
{
    int link = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, SOCKET_DIAGNOSTICS);
    bool is_whole;

    if (link < 0)
        return false;
    request->length = size;
    request->type = SOCKET_MESSAGE;
    is_whole = send(link, request, size, MSG_DONTWAIT) > 0 && read_replies(link, found, context);
    close(link);
    return is_whole;
}

static bool ask_about_tcp(internet_request r, socket_cb *found, void *context)
{
    r.protocol = IPPROTO_TCP;
    r.extensions = 1 << (TCP_INFO_ATTRIBUTE - 1);
    r.states = CONNECTED_STATES;
    r.cookie[0] = r.cookie[1] = UINT32_MAX; /* none */
    return ask(&r.header, sizeof(r), found, context);
}

static void note_times(void *context, const socket_facts *facts)
{
    nt_tcp_traffic *traffic = context;
    const tcp_facts *tcp = &facts->tcp;
    uint64_t now = uv_hrtime();

    if (!tcp->state)
        return;
    if (tcp->data_segments_sent)
        traffic->sent_at = now - NT_MIN(tcp->last_data_sent * NT_MILLISECOND, now);
    traffic->received_at = now - NT_MIN(tcp->last_data_received * NT_MILLISECOND, now - 1);
}

bool nt_tcp_traffic_of(const nt_tcp_end *local, const nt_tcp_end *remote, nt_tcp_traffic *traffic)
{
    internet_request r = {.header.flags = ASK_FOR_ONE,
                          .family = strchr(local->address, ':') ? AF_INET6 : AF_INET,
                          .local_port = htons(local->port),
                          .remote_port = htons(remote->port)};

    *traffic = (nt_tcp_traffic){0};
    if (!uv_inet_pton(r.family, local->address, r.local_address) &&
        !uv_inet_pton(r.family, remote->address, r.remote_address))
        ask_about_tcp(r, note_times, traffic);
    return traffic->received_at != 0;
}

typedef struct {
    nt_map inodes;
    uint64_t bytes;
} total;

static void add_bytes(void *context, const socket_facts *facts)
{
    total *sum = context;

    if (nt_map_get(&sum->inodes, facts->inode))
        sum->bytes += facts->tcp.bytes_acked + facts->tcp.bytes_received;
}

/* The number in a link such as "socket:[1234]"; 0 for any other. */
static uint64_t inode_behind(uv_pid_t pid, const char *folder, const char *name, const char *kind)
{
    char *path = nt_format("/proc/%d/%s/%s", pid, folder, name), target[40] = "";
    bool is_link = readlink(path, target, sizeof(target) - 1) > 0;

    free(path);
    return is_link && nt_skip_prefix(target, kind) ? nt_number_after(target, "[") : 0;
}

/* The kernel lists only the sockets of our own network namespace. */
static bool add_sockets(uv_pid_t pid, nt_map *inodes)
{
    char *folder = nt_format("/proc/%d/fd", pid);
    nt_strings names = {0};
    bool is_listed = nt_folder_list(folder, &names) == 0, has_any = false;

    for (size_t i = 0; i < names.count; i++) {
        uint64_t inode = inode_behind(pid, "fd", names.items[i], "socket:");

        if (inode)
            *nt_map_at(inodes, inode) = has_any = true;
    }
    nt_strings_free(&names);
    free(folder);
    return is_listed && (!has_any || inode_behind(pid, "ns", "net", "net:") ==
                                         inode_behind(getpid(), "ns", "net", "net:"));
}

bool nt_tcp_bytes(const uv_pid_t *pids, size_t count, uint64_t *bytes)
{
    internet_request all = {.header.flags = ASK_FOR_ALL, .family = AF_INET};
    total sum = {0};
    bool is_known = true;

    for (size_t i = 0; i < count; i++)
        is_known &= add_sockets(pids[i], &sum.inodes);
    if (is_known && sum.inodes.count) {
        is_known = ask_about_tcp(all, add_bytes, &sum);
        all.family = AF_INET6;
        ask_about_tcp(all, add_bytes, &sum); /* if any */
    }
    *bytes = sum.bytes;
    nt_map_free(&sum.inodes);
    return is_known;
}

typedef struct {
    nt_map theirs, ours; /* inodes */
    bool has_found;
} search;

/* A stream without a peer is listening, or not connected. */
static void check_uncounted(void *context, const socket_facts *facts)
{
    search *s = context;

    s->has_found |= nt_map_get(&s->theirs, facts->inode) && !nt_map_get(&s->ours, facts->peer) &&
                    (facts->peer || facts->type != SOCK_STREAM);
}

bool nt_has_uncounted_socket(uv_pid_t pid)
{
    static const char *const standard_streams[] = {"0", "1", "2"};
    unix_request local = {
        .header.flags = ASK_FOR_ALL, .family = AF_UNIX, .states = UINT32_MAX, .wanted = WANT_PEER};
    internet_request udp = {.header.flags = ASK_FOR_ALL,
                            .family = AF_INET,
                            .protocol = IPPROTO_UDP,
                            .states = UINT32_MAX};
    search s = {0};
    bool is_known = add_sockets(pid, &s.theirs);

    for (size_t i = 0; i < NT_COUNT(standard_streams); i++)
        nt_map_remove(&s.theirs, inode_behind(pid, "fd", standard_streams[i], "socket:"));
    if (is_known && s.theirs.count) {
        is_known = add_sockets(getpid(), &s.ours) &&
                   ask(&local.header, sizeof(local), check_uncounted, &s) &&
                   ask(&udp.header, sizeof(udp), check_uncounted, &s);
        udp.family = AF_INET6;
        ask(&udp.header, sizeof(udp), check_uncounted, &s); /* if any */
    }
    nt_map_free(&s.theirs);
    nt_map_free(&s.ours);
    return s.has_found || !is_known;
}

/* A line of names comes first. In that of numbers, the two that count are the fifth and sixth. */
uint64_t nt_tcp_connections_ever(void)
{
    nt_buf text = {0};
    uint64_t count = 0;
    char *at;

    nt_proc_load(getpid(), "net/snmp", &text);
    at = strstr(nt_buf_text(&text), "\nTcp:");
    at = at ? strstr(at + 1, "\nTcp:") : NULL;
    for (int i = 1; at && i <= 6; i++) {
        uint64_t number = strtoull(i == 1 ? at + strlen("\nTcp:") : at, &at, 10);

        count += i >= 5 ? number : 0;
    }
    nt_buf_free(&text);
    return count;
}
