/* Another process's sockets. The number of a handle stands for an inode. */
#include "ntrace/os/sockets.h"

#include <string.h>

#include "ntrace/base/map.h"
#include "win.h"

#include <iphlpapi.h>
#include <winternl.h>

/* What getsockname() sends to the driver. Winsock itself would first adopt the socket. */
#define GET_OWN_ADDRESS 0x1202F

/* The key of a port is its process's id, and below that its number in the network's order. */
struct nt_sockets {
    nt_map ports; /* to an index + 1 */
    nt_socket *all;
    size_t count, capacity;
    nt_pool addresses;
    bool is_listed;
};

nt_sockets *nt_sockets_new(void)
{
    return nt_alloc(1, sizeof(nt_sockets));
}

void nt_sockets_free(nt_sockets *sockets)
{
    nt_map_free(&sockets->ports);
    nt_pool_free(&sockets->addresses);
    free(sockets->all);
    free(sockets);
}

typedef struct {
    int family;
    DWORD pid, state, own_port, peers_port;
    const void *own, *peer;
} row;

/* A listener stands for the connections that it has accepted. Others that share a port are mute. */
static void keep(nt_sockets *sockets, row r)
{
    bool listens = r.state == MIB_TCP_STATE_LISTEN;
    uint64_t *number;
    nt_socket found = {listens                             ? NT_SOCKET_LISTENING
                       : r.state == MIB_TCP_STATE_SYN_SENT ? NT_SOCKET_CONNECTING
                                                           : NT_SOCKET_OPEN};
    char host[INET6_ADDRSTRLEN], *address;
    nt_socket *known;

    if (r.state == MIB_TCP_STATE_TIME_WAIT)
        return;
    number = nt_map_at(&sockets->ports, (uint64_t)r.pid << 16 | (uint16_t)r.own_port);
    uv_inet_ntop(r.family, listens ? r.own : r.peer, host, sizeof(host));
    address = nt_format(r.family == AF_INET6 ? "[%s]:%u" : "%s:%u", host,
                        ntohs((uint16_t)(listens ? r.own_port : r.peers_port)));
    found.address = nt_pool_keep(&sockets->addresses, address);
    free(address);
    if (!*number) {
        NT_APPEND(sockets->all, sockets->count, sockets->capacity, found);
        *number = sockets->count;
    }
    known = &sockets->all[*number - 1];
    if (known->state != NT_SOCKET_LISTENING && known->address != found.address)
        *known = listens ? found : (nt_socket){NT_SOCKET_OPEN, ""};
}

/* It may have grown again by the time that there is room for it. The caller frees it. */
static void *read_table(ULONG family)
{
    DWORD size = 64 << 10, result;
    void *table = NULL;

    do {
        free(table);
        size += size / 4;
        table = nt_alloc(1, size);
        result = GetExtendedTcpTable(table, &size, FALSE, family, TCP_TABLE_OWNER_PID_ALL, 0);
    } while (result == ERROR_INSUFFICIENT_BUFFER);
    if (result != NO_ERROR)
        memset(table, 0, sizeof(DWORD));
    return table;
}

static void list_connections(nt_sockets *sockets)
{
    MIB_TCPTABLE_OWNER_PID *old = read_table(AF_INET);
    MIB_TCP6TABLE_OWNER_PID *new = read_table(AF_INET6);

    for (const MIB_TCPROW_OWNER_PID *r = old->table; old->dwNumEntries--; r++)
        keep(sockets, (row){AF_INET, r->dwOwningPid, r->dwState, r->dwLocalPort, r->dwRemotePort,
                            &r->dwLocalAddr, &r->dwRemoteAddr});
    for (const MIB_TCP6ROW_OWNER_PID *r = new->table; new->dwNumEntries--; r++) {
        const struct in6_addr *peer = (const void *)r->ucRemoteAddr;
        size_t skip = IN6_IS_ADDR_V4MAPPED(peer) ? 12 : 0;

        keep(sockets, (row){skip ? AF_INET : AF_INET6, r->dwOwningPid, r->dwState, r->dwLocalPort,
                            r->dwRemotePort, r->ucLocalAddr + skip, r->ucRemoteAddr + skip});
    }
    sockets->is_listed = true;
    free(old);
    free(new);
}

/*
 * .NET's sockets are overlapped, so this waits for no other call. With an event and no context, it
 * wakes nobody who waits on the socket or on its completion port.
 */
static uint16_t own_port(uv_pid_t pid, uint64_t number)
{
    HANDLE copy = nt_copy_handle(pid, number), done = CreateEventW(NULL, TRUE, FALSE, NULL);
    struct sockaddr_in6 address = {0}; /* both families have the port in one place */
    IO_STATUS_BLOCK status;

    if (copy && done &&
        NtDeviceIoControlFile(copy, done, NULL, NULL, &status, GET_OWN_ADDRESS, NULL, 0, &address,
                              sizeof(address)) == (NTSTATUS)STATUS_PENDING)
        WaitForSingleObject(done, INFINITE);
    if (copy)
        CloseHandle(copy);
    if (done)
        CloseHandle(done);
    return address.sin6_family == AF_INET || address.sin6_family == AF_INET6 ? address.sin6_port
                                                                             : 0;
}

nt_socket nt_socket_of(nt_sockets *sockets, uv_pid_t pid, uint64_t inode)
{
    uint16_t port = own_port(pid, inode);
    uint64_t number;

    if (port && !sockets->is_listed)
        list_connections(sockets);
    number = nt_map_get(&sockets->ports, (uint64_t)pid << 16 | port);
    if (!number) /* Wine often knows no owner */
        number = nt_map_get(&sockets->ports, port);
    return number ? sockets->all[number - 1] : (nt_socket){NT_SOCKET_OPEN, ""};
}
