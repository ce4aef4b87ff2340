/* Only Linux tells of others' connections. */
#include "ntrace/os/sockets.h"

#ifndef __linux__

bool nt_tcp_traffic_of(const nt_tcp_end *local, const nt_tcp_end *remote, nt_tcp_traffic *traffic)
{
    (void)local;
    (void)remote;
    (void)traffic;
    return false;
}

bool nt_tcp_bytes(const uv_pid_t *pids, size_t count, uint64_t *bytes)
{
    (void)pids;
    (void)count;
    *bytes = 0;
    return true;
}

bool nt_has_uncounted_socket(uv_pid_t pid)
{
    (void)pid;
    return false;
}

uint64_t nt_tcp_connections_ever(void)
{
    return 0;
}

bool nt_socket_may_time_out(uv_pid_t pid, int descriptor, bool is_write)
{
    (void)pid, (void)descriptor, (void)is_write;
    return false;
}

#endif
