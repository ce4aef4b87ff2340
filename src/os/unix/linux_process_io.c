#include "ntrace/os/process_io.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../native_threads.h"
#include "linux_process.h"
#include "ntrace/base/cursor.h"
#include "ntrace/base/map.h"
#include "ntrace/os/file.h"

/* From sock_diag(7) and netlink(7), since a musl toolchain has none of the kernel's headers. */
typedef struct {
    uint32_t length;
    uint16_t type, flags;
    uint32_t sequence, port;
} message_header;

typedef struct {
    message_header header;
    uint8_t family, protocol, extensions, padding;
    uint32_t states;
    uint8_t socket_id[48];
} dump_request;

enum {
    SOCKET_DIAGNOSTICS = 4, /* the netlink protocol */
    DONE_MESSAGE = 3,
    SOCKET_MESSAGE = 20,
    DUMP_FLAGS = 0x301,
    TCP_INFO_ATTRIBUTE = 2,
    CONNECTED_STATES = 1 << 1 | 1 << 4 | 1 << 5 | 1 << 8, /* established, or half closed */
    INODE_OFFSET = 68,                                    /* in struct inet_diag_msg */
    BYTES_ACKED_OFFSET = 120 /* in struct tcp_info, where bytes_received follows it */
};

static bool read_io(uv_pid_t pid, const char *name, nt_io *io)
{
    nt_buf text = {0};
    bool found = !nt_proc_load(pid, name, &text) && strstr(nt_buf_text(&text), "wchar:");

    if (found)
        *io = (nt_io){nt_number_after(text.data, "rchar:"), nt_number_after(text.data, "wchar:")};
    nt_buf_free(&text);
    return found;
}

bool nt_process_io(uv_pid_t pid, nt_io *io)
{
    return read_io(pid, "io", io);
}

void nt_read_thread_io(uv_pid_t pid, uint64_t id, nt_io *io)
{
    char *name = nt_format("task/%" PRIu64 "/io", id);

    read_io(pid, name, io);
    free(name);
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

/* Takes a message or an attribute, whose `length` counts the `header` bytes that were taken. */
static nt_cursor take_body(nt_cursor *from, uint32_t length, uint32_t header)
{
    nt_cursor body = nt_take_cursor(from, (uint64_t)length - header);

    nt_take(from, NT_MIN(-length & 3, nt_cursor_left(from)));
    return body;
}

static uint64_t traffic_of(nt_cursor socket, const nt_map *inodes)
{
    nt_take(&socket, INODE_OFFSET);
    if (!nt_map_get(inodes, nt_take_u32(&socket)))
        return 0;
    while (nt_cursor_left(&socket) && !socket.failed) {
        uint16_t length = nt_take_u16(&socket), type = nt_take_u16(&socket);
        nt_cursor value = take_body(&socket, length, 4);
        uint64_t acked;

        if (type != TCP_INFO_ATTRIBUTE)
            continue;
        nt_take(&value, BYTES_ACKED_OFFSET);
        acked = nt_take_u64(&value);
        return acked + nt_take_u64(&value);
    }
    return 0;
}

static bool add_traffic(int link, uint8_t family, const nt_map *inodes, uint64_t *bytes)
{
    dump_request request = {{sizeof(request), SOCKET_MESSAGE, DUMP_FLAGS},
                            family,
                            IPPROTO_TCP,
                            1 << (TCP_INFO_ATTRIBUTE - 1),
                            .states = CONNECTED_STATES};
    char reply[32 * 1024];
    ssize_t size = send(link, &request, sizeof(request), 0);

    while (size > 0 && (size = recv(link, reply, sizeof(reply), MSG_DONTWAIT)) > 0) {
        for (nt_cursor all = nt_cursor_over(reply, (size_t)size); nt_cursor_left(&all);) {
            uint32_t length = nt_take_u32(&all);
            uint16_t type = nt_take_u16(&all);
            nt_cursor body;

            nt_take(&all, sizeof(message_header) - 6);
            body = take_body(&all, length, sizeof(message_header));
            if (type != SOCKET_MESSAGE || all.failed)
                return type == DONE_MESSAGE && nt_take_u32(&body) == 0; /* its error number */
            *bytes += traffic_of(body, inodes);
        }
    }
    return false;
}

bool nt_tcp_traffic(const uv_pid_t *pids, size_t count, uint64_t *bytes)
{
    nt_map inodes = {0};
    bool is_known = true;

    *bytes = 0;
    for (size_t i = 0; i < count; i++)
        is_known &= add_sockets(pids[i], &inodes);
    if (is_known && inodes.count) {
        int link = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, SOCKET_DIAGNOSTICS);

        is_known = link >= 0 && add_traffic(link, AF_INET, &inodes, bytes);
        if (is_known)
            add_traffic(link, AF_INET6, &inodes, bytes); /* a kernel may have no IPv6 */
        if (link >= 0)
            close(link);
    }
    nt_map_free(&inodes);
    return is_known;
}
