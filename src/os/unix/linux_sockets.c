/* Sockets on Linux. */
#include "ntrace/os/sockets.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "linux_process.h"
#include "linux_socket_list.h"
#include "ntrace/base/map.h"
#include "ntrace/base/units.h"
#include "ntrace/os/descriptors.h"
#include "ntrace/os/file.h"

static void note_times(void *context, const nt_socket_facts *facts)
{
    nt_tcp_traffic *traffic = context;
    const nt_tcp_facts *tcp = &facts->tcp;
    uint64_t now = uv_hrtime();

    if (!tcp->state)
        return;
    if (tcp->data_segments_sent)
        traffic->sent_at = now - NT_MIN(tcp->last_data_sent * NT_MILLISECOND, now);
    traffic->received_at = now - NT_MIN(tcp->last_data_received * NT_MILLISECOND, now - 1);
}

bool nt_tcp_traffic_of(const nt_tcp_end *local, const nt_tcp_end *remote, nt_tcp_traffic *traffic)
{
    *traffic = (nt_tcp_traffic){0};
    nt_visit_connection(local, remote, note_times, traffic);
    return traffic->received_at != 0;
}

typedef struct {
    nt_map inodes;
    uint64_t bytes;
} total;

static void add_bytes(void *context, const nt_socket_facts *facts)
{
    total *sum = context;

    if (nt_map_get(&sum->inodes, facts->inode))
        sum->bytes += facts->tcp.bytes_acked + facts->tcp.bytes_received;
}

/* 0 if that is not known. */
static uint64_t network_of(uv_pid_t pid)
{
    char *path = nt_format("/proc/%d/ns/net", pid);
    uv_stat_t status;
    bool is_known = nt_file_stat(path, &status) == 0;

    free(path);
    return is_known ? status.st_ino : 0;
}

/* Leaves out those that a descriptor below `first` has. False if the lists cannot tell of them. */
static bool add_sockets(uv_pid_t pid, int first, nt_map *inodes)
{
    nt_descriptor *sockets;
    size_t count;
    bool is_listed = nt_list_descriptors(pid, NT_OPEN_SOCKET, &sockets, &count);

    for (size_t i = 0; i < count; i++)
        *nt_map_at(inodes, sockets[i].inode) = true;
    for (size_t i = 0; i < count; i++)
        if (sockets[i].number < first)
            nt_map_remove(inodes, sockets[i].inode);
    free(sockets);
    return is_listed && (!count || network_of(pid) == network_of(getpid()));
}

bool nt_tcp_bytes(const uv_pid_t *pids, size_t count, uint64_t *bytes)
{
    total sum = {0};
    bool is_known = true;

    for (size_t i = 0; i < count; i++)
        is_known &= add_sockets(pids[i], 0, &sum.inodes);
    if (is_known && sum.inodes.count)
        is_known = nt_each_socket(NT_LIST_TCP, NT_TCP_CONNECTED_STATES, add_bytes, &sum);
    *bytes = sum.bytes;
    nt_map_free(&sum.inodes);
    return is_known;
}

typedef struct {
    nt_map theirs, ours; /* inodes */
    bool has_found;
} search;

/* A stream without a peer is listening, or not connected. */
static void check_uncounted(void *context, const nt_socket_facts *facts)
{
    search *s = context;

    s->has_found |= nt_map_get(&s->theirs, facts->inode) && !nt_map_get(&s->ours, facts->peer) &&
                    (facts->peer || facts->type != SOCK_STREAM);
}

bool nt_has_uncounted_socket(uv_pid_t pid)
{
    search s = {0};
    bool is_known = add_sockets(pid, STDERR_FILENO + 1, &s.theirs);

    if (is_known && s.theirs.count)
        is_known = add_sockets(getpid(), 0, &s.ours) &&
                   nt_each_socket(NT_LIST_UNIX | NT_LIST_UDP, UINT32_MAX, check_uncounted, &s);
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

typedef struct {
    nt_socket socket;
    uint32_t peer;
    uint64_t port; /* its own, of a TCP connection; with the namespace above the low 16 bits */
} known_socket;

struct nt_sockets {
    nt_map networks;  /* a namespace to the set of its lists that have been read */
    nt_map places;    /* an inode to its index + 1 */
    nt_map served;    /* the set of each `port` that is listened on */
    uint64_t network; /* the namespace that is being read */
    known_socket *items;
    size_t count, capacity;
    nt_pool addresses;
};

nt_sockets *nt_sockets_new(void)
{
    return nt_alloc(1, sizeof(nt_sockets));
}

void nt_sockets_free(nt_sockets *sockets)
{
    nt_map_free(&sockets->networks);
    nt_map_free(&sockets->places);
    nt_map_free(&sockets->served);
    nt_pool_free(&sockets->addresses);
    free(sockets->items);
    free(sockets);
}

static void add_endpoint(nt_buf *text, uint8_t family, const nt_endpoint *end)
{
    static const uint8_t v4_in_v6[12] = {[10] = 0xFF, 0xFF};
    bool is_mapped = family == AF_INET6 && !memcmp(end->address, v4_in_v6, sizeof(v4_in_v6));
    bool is_v4 = family == AF_INET || is_mapped;
    char host[INET6_ADDRSTRLEN] = "";

    uv_inet_ntop(is_v4 ? AF_INET : AF_INET6, end->address + (is_mapped ? sizeof(v4_in_v6) : 0),
                 host, sizeof(host));
    nt_buf_printf(text, is_v4 ? "%s:%u" : "[%s]:%u", host, end->port);
}

static void add_name(nt_buf *text, nt_cursor name)
{
    if (nt_cursor_left(&name) && !*name.at) {
        nt_buf_putc(text, '@');
        nt_take(&name, 1);
    }
    nt_buf_add_valid_utf8(text, (const char *)name.at,
                          strnlen((const char *)name.at, nt_cursor_left(&name)));
}

static void keep_socket(void *context, const nt_socket_facts *facts)
{
    nt_sockets *sockets = context;
    known_socket known = {.peer = facts->peer};
    uint64_t port = sockets->network << 16 | facts->local.port;
    nt_buf address = {0};

    if (!facts->inode) /* it lingers after a close, or has yet to be accepted */
        return;
    if (facts->family == AF_UNIX)
        add_name(&address, facts->name);
    else
        add_endpoint(&address, facts->family, facts->remote.port ? &facts->remote : &facts->local);
    if (facts->state == NT_TCP_LISTENING)
        known.socket.state = NT_SOCKET_LISTENING;
    else if (facts->state == NT_TCP_CONNECTING ||
             (facts->state == NT_TCP_CLOSED && facts->type == SOCK_STREAM))
        known.socket.state = NT_SOCKET_CONNECTING;
    if (facts->state == NT_TCP_LISTENING && facts->local.port)
        *nt_map_at(&sockets->served, port) = true;
    else if (facts->remote.port && known.socket.state == NT_SOCKET_OPEN)
        known.port = port;
    known.socket.address = nt_pool_keep(&sockets->addresses, nt_buf_text(&address));
    NT_APPEND(sockets->items, sockets->count, sockets->capacity, known);
    *nt_map_at(&sockets->places, facts->inode) = sockets->count;
    nt_buf_free(&address);
}

static known_socket find_socket(const nt_sockets *sockets, uint64_t inode)
{
    size_t place = (size_t)nt_map_get(&sockets->places, inode);

    return place ? sockets->items[place - 1] : (known_socket){.socket = {NT_SOCKET_OPEN, ""}};
}

/* TCP's list is the slowest, even if it is empty, and a runtime itself needs only the first. */
static void read_lists(nt_sockets *sockets, uv_pid_t pid, uint64_t inode)
{
    static const unsigned lists[] = {NT_LIST_UNIX, NT_LIST_TCP, NT_LIST_UDP};
    uint64_t network = network_of(pid), *read = nt_map_at(&sockets->networks, network);

    sockets->network = network;
    for (size_t i = 0; i < NT_COUNT(lists) && !nt_map_get(&sockets->places, inode); i++) {
        if (*read & lists[i])
            continue;
        *read |= lists[i];
        if (network != network_of(getpid()) ||
            !nt_each_socket(lists[i], UINT32_MAX, keep_socket, sockets)) {
            nt_each_socket_near(pid, keep_socket, sockets);
            *read = UINT64_MAX;
        }
    }
}

nt_socket nt_socket_of(nt_sockets *sockets, uv_pid_t pid, uint64_t inode)
{
    known_socket found, peer;

    if (!nt_map_get(&sockets->places, inode))
        read_lists(sockets, pid, inode);
    found = find_socket(sockets, inode);
    peer = find_socket(sockets, found.peer);
    if (*peer.socket.address)
        found.socket.address = peer.socket.address;
    /* Who visits a service is private, and its connections are better told of as one. */
    if (found.port && nt_map_get(&sockets->served, found.port)) {
        char client[32];

        snprintf(client, sizeof(client), NT_CLIENT_OF_PORT "%u", (uint16_t)found.port);
        found.socket.address = nt_pool_keep(&sockets->addresses, client);
    }
    return found.socket;
}

/* The line of the control group that sets its sockets' class and priority; "" if there is none. */
static char *traffic_group(uv_pid_t pid)
{
    nt_buf groups = {0};
    const char *at =
        nt_proc_load(pid, "cgroup", &groups) ? NULL : strstr(nt_buf_text(&groups), "net_");
    char *line = at ? nt_strndup(at, strcspn(at, "\n")) : nt_strdup("");

    nt_buf_free(&groups);
    return line;
}

/* Below 0 on failure. To take a copy of a socket moves it into our own such group. */
static int borrow_socket(uv_pid_t pid, int descriptor)
{
    enum {
        PIDFD_OPEN = 434,
        PIDFD_GETFD = 438
    };
    char *ours = traffic_group(getpid()), *theirs = traffic_group(pid);
    int process = strcmp(ours, theirs) == 0 ? (int)syscall(PIDFD_OPEN, pid, 0) : -1;
    int copy = process < 0 ? -1 : (int)syscall(PIDFD_GETFD, process, descriptor, 0);

    nt_file_close(process);
    free(ours);
    free(theirs);
    return copy;
}

bool nt_socket_may_time_out(uv_pid_t pid, int descriptor, bool is_write)
{
    struct timeval limit = {1};
    socklen_t size = sizeof(limit);
    int copy;

    if (nt_descriptor_of(pid, descriptor, NULL).kind != NT_OPEN_SOCKET)
        return false;
    copy = borrow_socket(pid, descriptor);
    if (copy >= 0)
        getsockopt(copy, SOL_SOCKET, is_write ? SO_SNDTIMEO : SO_RCVTIMEO, &limit, &size);
    nt_file_close(copy);
    return limit.tv_sec || limit.tv_usec;
}
