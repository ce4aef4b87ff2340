/* From sock_diag(7), which tells only of our own network namespace, or else from /proc. */
#include "linux_socket_list.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "linux_process.h"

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

enum {
    SOCKET_DIAGNOSTICS = 4, /* the netlink protocol */
    DONE_MESSAGE = 3,
    SOCKET_MESSAGE = 20,
    ASK_FOR_ONE = 1,
    ASK_FOR_ALL = 0x301,
    TCP_INFO_ATTRIBUTE = 2,
    PEER_ATTRIBUTE = 2,
    NAME_ATTRIBUTE = 0,
    WANT_NAME = 1,
    WANT_PEER = 4
};

/* Takes a message or an attribute, whose `length` counts the `header` bytes that were taken. */
static nt_cursor take_body(nt_cursor *from, uint32_t length, uint32_t header)
{
    nt_cursor body = nt_take_cursor(from, (uint64_t)length - header);

    nt_take(from, NT_MIN(-length & 3, nt_cursor_left(from)));
    return body;
}

static void take_endpoints(nt_cursor *socket, nt_socket_facts *facts)
{
    nt_endpoint *ends[] = {&facts->local, &facts->remote};

    for (size_t i = 0; i < NT_COUNT(ends); i++)
        ends[i]->port = ntohs(nt_take_u16(socket));
    for (size_t i = 0; i < NT_COUNT(ends); i++)
        for (size_t at = 0; at < sizeof(ends[i]->address); at++)
            ends[i]->address[at] = nt_take_u8(socket);
}

/* It begins with struct unix_diag_msg, or struct inet_diag_msg. */
static nt_socket_facts read_socket(nt_cursor socket)
{
    nt_socket_facts facts = {.family = nt_take_u8(&socket), .name = nt_cursor_over(NULL, 0)};
    bool is_unix = facts.family == AF_UNIX;

    if (is_unix)
        facts.type = nt_take_u8(&socket);
    facts.state = nt_take_u8(&socket);
    nt_take(&socket, is_unix ? 1 : 2);
    if (!is_unix)
        take_endpoints(&socket, &facts);
    nt_take(&socket, is_unix ? 0 : 28);
    facts.inode = nt_take_u32(&socket);
    nt_take(&socket, is_unix ? 8 : 0);
    while (nt_cursor_left(&socket)) {
        uint16_t length = nt_take_u16(&socket), type = nt_take_u16(&socket);
        nt_cursor value = take_body(&socket, length, 4);

        if (is_unix && type == PEER_ATTRIBUTE)
            facts.peer = nt_take_u32(&value);
        else if (is_unix && type == NAME_ATTRIBUTE)
            facts.name = value;
        else if (type == TCP_INFO_ATTRIBUTE && nt_cursor_left(&value) >= sizeof(facts.tcp))
            memcpy(&facts.tcp, value.at, sizeof(facts.tcp));
    }
    /* For a connection that has gone, the kernel answers with the socket that listens. */
    if (facts.tcp.state == NT_TCP_LISTENING)
        facts.tcp = (nt_tcp_facts){0};
    return facts;
}

/* Returns whether a list has come to its end without an error. */
static bool read_replies(int link, nt_socket_visitor *found, void *context)
{
    char reply[32 * 1024];
    ssize_t size;

    while ((size = recv(link, reply, sizeof(reply), MSG_DONTWAIT)) > 0) {
        for (nt_cursor all = nt_cursor_over(reply, (size_t)size); nt_cursor_left(&all);) {
            uint32_t length = nt_take_u32(&all);
            uint16_t type = nt_take_u16(&all);
            nt_socket_facts facts;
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
static bool ask(message_header *request, uint32_t size, nt_socket_visitor *found, void *context)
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

static bool ask_about_internet(internet_request r, nt_socket_visitor *found, void *context)
{
    r.extensions = r.protocol == IPPROTO_TCP ? 1 << (TCP_INFO_ATTRIBUTE - 1) : 0;
    r.cookie[0] = r.cookie[1] = UINT32_MAX; /* none */
    return ask(&r.header, sizeof(r), found, context);
}

bool nt_each_socket(unsigned lists, uint32_t states, nt_socket_visitor *visit, void *context)
{
    unix_request local = {.header.flags = ASK_FOR_ALL,
                          .family = AF_UNIX,
                          .states = states,
                          .wanted = WANT_NAME | WANT_PEER};
    bool is_whole = !(lists & NT_LIST_UNIX) || ask(&local.header, sizeof(local), visit, context);

    for (unsigned list = NT_LIST_TCP; list <= NT_LIST_UDP; list++) {
        internet_request all = {.header.flags = ASK_FOR_ALL,
                                .family = AF_INET,
                                .protocol = list == NT_LIST_TCP ? IPPROTO_TCP : IPPROTO_UDP,
                                .states = states};

        if (!(lists & list))
            continue;
        is_whole &= ask_about_internet(all, visit, context);
        all.family = AF_INET6;
        ask_about_internet(all, visit, context); /* if any */
    }
    return is_whole;
}

void nt_visit_connection(const nt_tcp_end *local, const nt_tcp_end *remote,
                         nt_socket_visitor *visit, void *context)
{
    internet_request r = {.header.flags = ASK_FOR_ONE,
                          .family = strchr(local->address, ':') ? AF_INET6 : AF_INET,
                          .protocol = IPPROTO_TCP,
                          .states = NT_TCP_CONNECTED_STATES,
                          .local_port = htons(local->port),
                          .remote_port = htons(remote->port)};

    if (!uv_inet_pton(r.family, local->address, r.local_address) &&
        !uv_inet_pton(r.family, remote->address, r.remote_address))
        ask_about_internet(r, visit, context);
}

static const char *field_of(const char *line, size_t index)
{
    for (line += strspn(line, " "); index--; line += strspn(line, " "))
        line += strcspn(line, " ");
    return line;
}

/* "0100007F:1F90": the address is in words, as this machine reads them. Returns its family. */
static uint8_t parse_endpoint(const char *text, nt_endpoint *end)
{
    size_t digits = strspn(text, "0123456789ABCDEF");

    if ((digits != 8 && digits != 32) || text[digits] != ':')
        return 0;
    for (size_t i = 0; i < digits / 8; i++) {
        char part[9] = "";
        uint32_t word = (uint32_t)strtoul(memcpy(part, text + 8 * i, 8), NULL, 16);

        memcpy(end->address + 4 * i, &word, sizeof(word));
    }
    end->port = (uint16_t)strtoul(text + digits + 1, NULL, 16);
    return digits == 8 ? AF_INET : AF_INET6;
}

/* "0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 1234 ..." */
static nt_socket_facts parse_internet_line(const char *line)
{
    nt_socket_facts facts = {.state = (uint8_t)strtoul(field_of(line, 3), NULL, 16),
                             .inode = (uint32_t)strtoul(field_of(line, 9), NULL, 10),
                             .name = nt_cursor_over(NULL, 0)};

    facts.family = parse_endpoint(field_of(line, 1), &facts.local);
    parse_endpoint(field_of(line, 2), &facts.remote);
    return facts;
}

/* "00000000: 00000002 00000000 00010000 0001 01 1234 /run/x", which listens and has no peer. */
static nt_socket_facts parse_unix_line(const char *line)
{
    const char *name = field_of(line, 7);
    bool listens = strtoul(field_of(line, 3), NULL, 16) != 0;
    bool is_alone = strtoul(field_of(line, 5), NULL, 16) == 1;

    return (nt_socket_facts){AF_UNIX,
                             listens    ? NT_TCP_LISTENING
                             : is_alone ? NT_TCP_CLOSED
                                        : 0,
                             (uint32_t)strtoul(field_of(line, 6), NULL, 10),
                             .type = (uint8_t)strtoul(field_of(line, 4), NULL, 16),
                             .name = nt_cursor_over(name, strlen(name))};
}

static void read_table(char *text, bool is_unix, nt_socket_visitor *visit, void *context)
{
    for (char *end; (end = strchr(text, '\n')) != NULL; text = end + 1) {
        nt_socket_facts facts;

        *end = '\0';
        facts = is_unix ? parse_unix_line(text) : parse_internet_line(text);
        if (facts.family && facts.inode)
            visit(context, &facts);
    }
}

void nt_each_socket_near(uv_pid_t pid, nt_socket_visitor *visit, void *context)
{
    static const char *const tables[] = {"net/unix", "net/tcp", "net/tcp6", "net/udp", "net/udp6"};

    for (size_t i = 0; i < NT_COUNT(tables); i++) {
        nt_buf text = {0};

        if (nt_proc_load(pid, tables[i], &text) == 0 && text.length)
            read_table(text.data, i == 0, visit, context);
        nt_buf_free(&text);
    }
}
