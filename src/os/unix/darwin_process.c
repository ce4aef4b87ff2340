/* Processes on macOS, from sysctl and libproc. */
#include <errno.h>
#include <libproc.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/sysctl.h>
#include <sys/un.h>
#include <unistd.h>

#include "darwin_process.h"
#include "ntrace/os/file.h"
#include "ntrace/os/self.h"
#include "unix.h"

/* For a process that does not exist, sysctl succeeds and writes nothing. */
bool nt_summarise_process(uv_pid_t pid, struct kinfo_proc *process)
{
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, pid};
    size_t size = sizeof(*process);

    return sysctl(name, NT_COUNT(name), process, &size, NULL, 0) == 0 && size == sizeof(*process);
}

nt_process_state nt_process_state_of(uv_pid_t pid)
{
    struct kinfo_proc process;

    if (!nt_summarise_process(pid, &process) || process.kp_proc.p_stat == SZOMB)
        return NT_PROCESS_GONE;
    return process.kp_proc.p_stat == SSTOP ? NT_PROCESS_FROZEN : NT_PROCESS_RUNNING;
}

uv_pid_t nt_process_parent(uv_pid_t pid)
{
    struct kinfo_proc process;

    return nt_summarise_process(pid, &process) ? process.kp_eproc.e_ppid : 0;
}

size_t nt_list_all_processes(uv_pid_t **pids)
{
    for (size_t capacity = 2048;; capacity *= 2) {
        int count;

        *pids = nt_alloc(capacity, sizeof(**pids));
        count = proc_listallpids(*pids, (int)(capacity * sizeof(**pids)));
        if (count < (int)capacity)
            return (size_t)NT_MAX(count, 0);
        free(*pids);
    }
}

bool nt_process_is_candidate(uv_pid_t pid)
{
    return pid > 0;
}

/*
 * KERN_PROCARGS2 gives argc, the program's path, padding NULs, the arguments and the environment.
 * This leaves the last two in `block` and returns argc, or else a libuv error.
 */
static int load_start_block(uv_pid_t pid, nt_buf *block)
{
    int name[] = {CTL_KERN, KERN_PROCARGS2, pid}, count;
    size_t size = (size_t)sysconf(_SC_ARG_MAX), at = sizeof(count);

    /* EINVAL stands both for a process that has gone and for another user's. */
    if (sysctl(name, NT_COUNT(name), nt_buf_reserve(block, size), &size, NULL, 0) || size < at)
        return nt_process_state_of(pid) == NT_PROCESS_GONE ? UV_ESRCH : UV_EACCES;
    nt_buf_resize(block, size);
    memcpy(&count, block->data, sizeof(count));
    at += strlen(block->data + at);
    while (at < size && !block->data[at])
        at++;
    nt_buf_consume(block, at);
    return count;
}

/* Steps over `count` strings, adding them to `strings` if there is one. Returns where they end. */
static size_t take_strings(const nt_buf *block, int count, nt_strings *strings)
{
    size_t at = 0;

    for (; count > 0 && at < block->length; count--, at += strlen(block->data + at) + 1)
        if (strings)
            nt_strings_add(strings, block->data + at);
    return NT_MIN(at, block->length);
}

int nt_process_arguments(uv_pid_t pid, nt_strings *arguments)
{
    nt_buf block = {0};
    int count = load_start_block(pid, &block);

    take_strings(&block, count, arguments);
    nt_buf_free(&block);
    return NT_MIN(count, 0);
}

nt_strings nt_process_environment(uv_pid_t pid)
{
    nt_strings variables = {0};
    nt_buf block = {0};
    size_t at = take_strings(&block, load_start_block(pid, &block), NULL);

    /* Padding may follow, and then the kernel's notes for the loader. */
    for (; at < block.length && block.data[at]; at += strlen(block.data + at) + 1)
        nt_strings_add(&variables, block.data + at);
    nt_buf_free(&block);
    return variables;
}

char *nt_process_getenv(uv_pid_t pid, const char *name)
{
    return nt_take_variable(nt_process_environment(pid), name);
}

char *nt_process_executable(uv_pid_t pid)
{
    char path[PROC_PIDPATHINFO_MAXSIZE];

    return proc_pidpath(pid, path, sizeof(path)) > 0 ? nt_strdup(path) : NULL;
}

uint64_t nt_process_inner_pid(uv_pid_t pid)
{
    return (uint64_t)pid;
}

bool nt_process_has_dotnet(uv_pid_t pid)
{
    struct proc_regionwithpathinfo region;
    uint64_t address = 0;

    /* Each call gives the first region at or above the address. */
    while (proc_pidinfo(pid, PROC_PIDREGIONPATHINFO, address, &region, sizeof(region)) > 0) {
        if (nt_has_suffix(region.prp_vip.vip_path, "/libhostfxr.dylib") ||
            nt_has_suffix(region.prp_vip.vip_path, "/libcoreclr.dylib"))
            return true;
        address = region.prp_prinfo.pri_address + region.prp_prinfo.pri_size;
    }
    return false;
}

/* What launchd puts in TMPDIR for this user. */
static char *usual_temporary_folder(void)
{
    char path[PATH_MAX];

    return confstr(_CS_DARWIN_USER_TEMP_DIR, path, sizeof(path)) ? nt_strdup(path) : NULL;
}

int nt_process_find_runtime(uv_pid_t pid, char **address)
{
    struct kinfo_proc process;
    char *folders[4];
    int result = UV_ENOENT;

    if (!nt_summarise_process(pid, &process) || process.kp_proc.p_stat == SZOMB)
        return UV_ESRCH;
    if (geteuid() != 0 && process.kp_eproc.e_ucred.cr_uid != geteuid())
        return UV_EACCES;
    /* A restricted program's environment is hidden, so the likely folders are tried too. */
    folders[0] = nt_process_getenv(pid, "TMPDIR");
    folders[1] = nt_temporary_folder();
    folders[2] = usual_temporary_folder();
    folders[3] = NULL;
    for (size_t i = 0; i < NT_COUNT(folders); i++) {
        uint64_t key = (uint64_t)process.kp_proc.p_starttime.tv_sec;

        if (result)
            result = nt_try_socket(nt_runtime_socket_path(folders[i], (uint64_t)pid, key), address);
        free(folders[i]);
    }
    return result;
}

nt_peer nt_socket_peer(int socket)
{
    socklen_t size = sizeof(pid_t);
    pid_t pid;
    uid_t user;
    gid_t group;

    if (getsockopt(socket, SOL_LOCAL, LOCAL_PEERPID, &pid, &size) != 0)
        pid = 0;
    return (nt_peer){pid, getpeereid(socket, &user, &group) == 0 && user == geteuid()};
}

bool nt_adopt_orphans(void)
{
    return false;
}

char *nt_path_through(int folder)
{
    (void)folder;
    return NULL;
}
