/* Processes on Linux, from /proc. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "unix.h"

typedef struct {
    char state;
    uv_pid_t parent;
    uint64_t start_time;
} summary;

static int load(uv_pid_t pid, const char *name, nt_buf *content)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return nt_file_load(path, 16 * NT_MB, content);
}

static bool summarise(uv_pid_t pid, summary *result)
{
    nt_buf stat = {0};
    /* The second field is the name, which can hold anything. */
    char *at = load(pid, "stat", &stat) ? NULL : strrchr(stat.data, ')');
    bool found = at && strlen(at) > 3;
    uint64_t fields[23];

    if (found) {
        result->state = at[2];
        at += 3;
        for (size_t i = 4; i < NT_COUNT(fields); i++)
            fields[i] = strtoull(at, &at, 10);
        result->parent = (uv_pid_t)fields[4];
        result->start_time = fields[22];
    }
    nt_buf_free(&stat);
    return found;
}

nt_process_state nt_process_state_of(uv_pid_t pid)
{
    summary process;

    if (!summarise(pid, &process)) /* /proc may be missing, or may hide other users */
        return kill(pid, 0) == 0 || errno == EPERM ? NT_PROCESS_RUNNING : NT_PROCESS_GONE;
    if (process.state == 'Z' || process.state == 'X')
        return NT_PROCESS_GONE;
    return nt_lower(process.state) == 't' ? NT_PROCESS_FROZEN : NT_PROCESS_RUNNING;
}

uv_pid_t nt_process_parent(uv_pid_t pid)
{
    summary process;

    return summarise(pid, &process) ? process.parent : 0;
}

size_t nt_list_all_processes(uv_pid_t **pids)
{
    nt_strings names = {0};
    size_t count = 0;

    nt_folder_list("/proc", &names);
    *pids = nt_alloc(names.count, sizeof(**pids));
    for (size_t i = 0; i < names.count; i++) {
        uv_pid_t pid = (uv_pid_t)strtol(names.items[i], NULL, 10);

        if (pid > 0)
            (*pids)[count++] = pid;
    }
    nt_strings_free(&names);
    return count;
}

/* A runtime has several threads. The link count of `task` is theirs plus two, and is cheap. */
bool nt_process_is_candidate(uv_pid_t pid)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    return stat(path, &status) == 0 && status.st_nlink != 3;
}

int nt_process_arguments(uv_pid_t pid, nt_strings *arguments)
{
    nt_buf block = {0};
    int result = load(pid, "cmdline", &block);

    for (size_t at = 0; !result && at < block.length; at += strlen(block.data + at) + 1)
        nt_strings_add(arguments, block.data + at);
    if (!result && !block.length)
        result = UV_ESRCH;
    nt_buf_free(&block);
    return result;
}

char *nt_process_executable(uv_pid_t pid)
{
    char link[64], path[PATH_MAX];
    ssize_t length;

    snprintf(link, sizeof(link), "/proc/%d/exe", pid);
    length = readlink(link, path, sizeof(path));
    return length > 0 ? nt_strndup(path, (size_t)length) : NULL;
}

char *nt_process_getenv(uv_pid_t pid, const char *name)
{
    nt_buf block = {0};
    char *value =
        load(pid, "environ", &block) ? NULL : nt_find_variable(block.data, block.length, name);

    nt_buf_free(&block);
    return value;
}

uint64_t nt_process_inner_pid(uv_pid_t pid)
{
    nt_buf status = {0};
    char *at = load(pid, "status", &status) ? NULL : strstr(status.data, "\nNSpid:");
    uint64_t inner = (uint64_t)pid;

    /* One number for each namespace, the innermost last. */
    if (at)
        for (at += strlen("\nNSpid:"); *at == '\t';)
            inner = strtoull(at + 1, &at, 10);
    nt_buf_free(&status);
    return inner;
}

bool nt_process_has_dotnet(uv_pid_t pid)
{
    nt_buf maps = {0};
    bool found = load(pid, "maps", &maps) == 0 &&
                 (strstr(maps.data, "/libhostfxr.so") || strstr(maps.data, "/libcoreclr.so") ||
                  strstr(maps.data, "/memfd:doublemapper"));

    nt_buf_free(&maps);
    return found;
}

int nt_process_find_runtime(uv_pid_t pid, char **address)
{
    summary process;
    char *temporary, *path;
    int result;

    if (!summarise(pid, &process) || process.state == 'Z')
        return nt_process_state_of(pid) == NT_PROCESS_GONE ? UV_ESRCH : UV_EACCES;
    temporary = nt_process_getenv(pid, "TMPDIR");
    /* The start time in the name tells this process from a dead one that had its id. */
    path = nt_runtime_socket_path(temporary, nt_process_inner_pid(pid), process.start_time);
    /* Through its own root, which may be a container's. That takes the right to ptrace it. */
    result = nt_try_socket(nt_format("/proc/%d/%s%s", pid, *path == '/' ? "root" : "cwd/", path),
                           address);
    if (result && nt_try_socket(nt_strdup(path), address) == 0)
        result = 0;
    free(temporary);
    free(path);
    return result;
}

nt_peer nt_socket_peer(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return (nt_peer){0};
    return (nt_peer){peer.pid, peer.uid == geteuid()};
}

bool nt_adopt_orphans(void)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL) == 0;
}

char *nt_path_through(int folder)
{
    return nt_file_exists("/proc/self/fd") ? nt_format("/proc/self/fd/%d", folder) : NULL;
}
