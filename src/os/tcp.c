#include "ntrace/os/tcp.h"

#ifdef __linux__

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "ntrace/base/alloc.h"
#include "ntrace/base/units.h"

/* The start of the kernel's tcp_info. Its header clashes with the C library's, whose is shorter. */
typedef struct {
    uint32_t before[11], last_data_sent, last_ack_sent, last_data_received; /* milliseconds ago */
    uint32_t between[25], data_segments_sent;
} tcp_facts;

static bool read_reply(const char *reply, size_t length, nt_tcp_traffic *traffic)
{
    struct nlmsghdr header;
    struct rtattr attribute;
    tcp_facts facts;
    uint64_t now = uv_hrtime();

    memcpy(&header, reply, sizeof(header));
    for (size_t at = NLMSG_SPACE(sizeof(struct inet_diag_msg));
         header.nlmsg_type == SOCK_DIAG_BY_FAMILY && at + RTA_LENGTH(sizeof(facts)) <= length;
         at += RTA_ALIGN(NT_MAX(attribute.rta_len, sizeof(attribute)))) {
        memcpy(&attribute, reply + at, sizeof(attribute));
        if (attribute.rta_type != INET_DIAG_INFO || attribute.rta_len < RTA_LENGTH(sizeof(facts)))
            continue;
        memcpy(&facts, reply + at + sizeof(attribute), sizeof(facts));
        traffic->sent_at =
            facts.data_segments_sent ? now - NT_MIN(facts.last_data_sent * NT_MILLISECOND, now) : 0;
        traffic->received_at = now - NT_MIN(facts.last_data_received * NT_MILLISECOND, now);
        /* For a connection that has gone, the kernel answers with the socket that listens. */
        return reply[NLMSG_HDRLEN + offsetof(struct inet_diag_msg, idiag_state)] != TCP_LISTEN;
    }
    return false;
}

bool nt_tcp_traffic_of(const nt_tcp_end *local, const nt_tcp_end *remote, nt_tcp_traffic *traffic)
{
    uint8_t family = strchr(local->address, ':') ? AF_INET6 : AF_INET;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
        {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), .idiag_states = UINT32_MAX,
         .id = {htons(local->port), htons(remote->port),
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    char reply[2048];
    ssize_t length = 0;
    int fd;

    if (uv_inet_pton(family, local->address, request.body.id.idiag_src) ||
        uv_inet_pton(family, remote->address, request.body.id.idiag_dst) ||
        (fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)) < 0)
        return false;
    if (send(fd, &request, sizeof(request), MSG_DONTWAIT) > 0)
        length = recv(fd, reply, sizeof(reply), MSG_DONTWAIT);
    close(fd);
    return length >= (ssize_t)sizeof(struct nlmsghdr) && read_reply(reply, (size_t)length, traffic);
}

#else

bool nt_tcp_traffic_of(const nt_tcp_end *local, const nt_tcp_end *remote, nt_tcp_traffic *traffic)
{
    (void)local;
    (void)remote;
    (void)traffic;
    return false;
}

#endif
