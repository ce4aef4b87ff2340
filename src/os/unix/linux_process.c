/* Processes on Linux, from /proc. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "linux_process.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process_usage.h"
#include "unix.h"

int nt_proc_load(uv_pid_t pid, const char *name, nt_buf *content)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return nt_file_load(path, 16 * NT_MB, content);
}

int nt_proc_open(int folder, uint64_t id, const char *name)
{
    char path[48];

    snprintf(path, sizeof(path), "%" PRIu64 "/%s", id, name);
    return openat(folder, path, O_RDONLY | O_CLOEXEC);
}

char *nt_page_read(int file, nt_page *page)
{
    ssize_t length = pread(file, page->text, sizeof(page->text) - 1, 0);

    page->text[NT_MAX(length, 0)] = '\0';
    return page->text;
}

static char *read_and_close(int file, nt_page *page)
{
    nt_page_read(file, page);
    if (file >= 0)
        close(file);
    return page->text;
}

char *nt_page_load(int folder, uint64_t id, const char *name, nt_page *page)
{
    return read_and_close(nt_proc_open(folder, id, name), page);
}

uint64_t nt_number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);

    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

char nt_parse_stat(const char *text, uint64_t fields[NT_STAT_FIELDS])
{
    char *at = strrchr(text, ')'); /* The second field is the name, which can hold anything. */
    char state = 0;

    if (at && strlen(at) > 3) {
        state = at[2];
        at += 3;
        for (size_t i = NT_STAT_PARENT; i < NT_STAT_FIELDS; i++)
            fields[i] = strtoull(at, &at, 10);
    }
    return state;
}

static char *load_page(uv_pid_t pid, const char *name, nt_page *page)
{
    char path[48];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return read_and_close(open(path, O_RDONLY | O_CLOEXEC), page);
}

bool nt_has_other_tracer(uv_pid_t thread)
{
    nt_page page;
    uint64_t tracer = nt_number_after(load_page(thread, "status", &page), "\nTracerPid:");

    return tracer && strcmp(load_page((uv_pid_t)tracer, "comm", &page), NT_SAMPLER_NAME "\n") != 0;
}

char nt_proc_stat(uv_pid_t pid, uint64_t fields[NT_STAT_FIELDS])
{
    nt_page page;
    char state = nt_parse_stat(load_page(pid, "stat", &page), fields);

    if (state == 't' && !nt_has_other_tracer(pid))
        return 'R';
    return state;
}

nt_strings nt_cgroup_folders(const char *groups, const char *label, const char *mount)
{
    const char *at = strstr(groups, label), *own = at ? at + strlen(label) : "";
    char *folder = nt_format("%s%.*s/", mount, (int)strcspn(own, "\n"), own);
    nt_strings folders = {0};

    for (char *slash; (slash = strrchr(folder + strlen(mount), '/')) != NULL;) {
        *slash = '\0';
        nt_strings_add(&folders, folder);
    }
    free(folder);
    return folders;
}

nt_process_state nt_process_state_of(uv_pid_t pid)
{
    uint64_t fields[NT_STAT_FIELDS];
    char state = nt_proc_stat(pid, fields);

    if (!state) /* /proc may be missing, or may hide other users */
        return kill(pid, 0) == 0 || errno == EPERM ? NT_PROCESS_RUNNING : NT_PROCESS_GONE;
    if (state == 'Z' || state == 'X')
        return NT_PROCESS_GONE;
    return nt_lower(state) == 't' ? NT_PROCESS_FROZEN : NT_PROCESS_RUNNING;
}

uv_pid_t nt_process_parent(uv_pid_t pid)
{
    uint64_t fields[NT_STAT_FIELDS];

    return nt_proc_stat(pid, fields) ? (uv_pid_t)fields[NT_STAT_PARENT] : 0;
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
    int result = nt_proc_load(pid, "cmdline", &block);

    for (size_t at = 0; !result && at < block.length; at += strlen(block.data + at) + 1)
        nt_strings_add(arguments, block.data + at);
    if (!result && !block.length)
        result = UV_ESRCH;
    nt_buf_free(&block);
    return result;
}

static char *read_link(uv_pid_t pid, const char *name)
{
    char link[64], path[PATH_MAX];
    ssize_t length;

    snprintf(link, sizeof(link), "/proc/%d/%s", pid, name);
    length = readlink(link, path, sizeof(path));
    return length > 0 ? nt_strndup(path, (size_t)length) : NULL;
}

char *nt_process_executable(uv_pid_t pid)
{
    return read_link(pid, "exe");
}

char *nt_process_folder(uv_pid_t pid)
{
    return read_link(pid, "cwd");
}

nt_strings nt_process_environment(uv_pid_t pid)
{
    nt_strings variables = {0};
    nt_buf block = {0};

    nt_proc_load(pid, "environ", &block);
    for (size_t at = 0; at < block.length; at += strlen(block.data + at) + 1)
        nt_strings_add(&variables, block.data + at);
    nt_buf_free(&block);
    return variables;
}

char *nt_process_getenv(uv_pid_t pid, const char *name)
{
    return nt_take_variable(nt_process_environment(pid), name);
}

size_t nt_proc_ids(uv_pid_t pid, uint64_t ids[NT_MOST_NAMESPACES])
{
    nt_buf status = {0};
    char *at = nt_proc_load(pid, "status", &status) ? NULL : strstr(status.data, "\nNSpid:");
    size_t count = 0;

    ids[0] = (uint64_t)pid;
    if (at)
        for (at += strlen("\nNSpid:"); *at == '\t' && count < NT_MOST_NAMESPACES;)
            ids[count++] = strtoull(at + 1, &at, 10);
    nt_buf_free(&status);
    return NT_MAX(count, 1);
}

uint64_t nt_process_inner_pid(uv_pid_t pid)
{
    uint64_t ids[NT_MOST_NAMESPACES];
    size_t count = nt_proc_ids(pid, ids);

    return ids[count - 1];
}

uint64_t nt_process_id_for(uv_pid_t pid, uv_pid_t ancestor)
{
    uint64_t ids[NT_MOST_NAMESPACES];
    size_t depth = nt_proc_ids(ancestor, ids);

    if (depth == 1) /* it is in our own namespace */
        return (uint64_t)pid;
    return nt_proc_ids(pid, ids) >= depth ? ids[depth - 1] : 0;
}

char *nt_process_short_name(uv_pid_t pid)
{
    nt_buf text = {0}, name = {0};

    if (nt_proc_load(pid, "comm", &text) == 0 && text.length)
        nt_buf_add_valid_utf8(&name, text.data, text.length - 1);
    nt_buf_free(&text);
    return name.data;
}

bool nt_process_has_dotnet(uv_pid_t pid)
{
    nt_buf maps = {0};
    bool found = nt_proc_load(pid, "maps", &maps) == 0 &&
                 (strstr(maps.data, "/libhostfxr.so") || strstr(maps.data, "/libcoreclr.so") ||
                  strstr(maps.data, "/memfd:doublemapper"));

    nt_buf_free(&maps);
    return found;
}

/* A process in another time namespace reads its start time differently than we do. */
static bool has_other_clock(uv_pid_t pid)
{
    char path[64];
    struct stat ours, theirs;

    snprintf(path, sizeof(path), "/proc/%d/ns/time", pid);
    return stat("/proc/self/ns/time", &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_ino != theirs.st_ino;
}

static int try_any_start_time(uv_pid_t pid, const char *path, char **address)
{
    char *folder = nt_path_folder(path);
    char *prefix = nt_format("dotnet-diagnostic-%" PRIu64 "-", nt_process_inner_pid(pid));
    int result = nt_try_newest_socket(folder, prefix, address);

    free(folder);
    free(prefix);
    return result;
}

int nt_process_find_runtime(uv_pid_t pid, char **address)
{
    uint64_t fields[NT_STAT_FIELDS];
    char state = nt_proc_stat(pid, fields);
    char *temporary, *path, *inside;
    int result;

    if (!state || state == 'Z')
        return nt_process_state_of(pid) == NT_PROCESS_GONE ? UV_ESRCH : UV_EACCES;
    temporary = nt_process_getenv(pid, "TMPDIR");
    /* The start time in the name tells this process from a dead one that had its id. */
    path =
        nt_runtime_socket_path(temporary, nt_process_inner_pid(pid), fields[NT_STAT_START_TICKS]);
    /* Through its own root, which may be a container's. That takes the right to ptrace it. */
    inside = nt_format("/proc/%d/%s%s", pid, *path == '/' ? "root" : "cwd/", path);
    result = nt_try_socket(nt_strdup(inside), address);
    if (result && nt_try_socket(nt_strdup(path), address) == 0)
        result = 0;
    if (result == UV_ENOENT && has_other_clock(pid))
        result = try_any_start_time(pid, inside, address);
    free(temporary);
    free(path);
    free(inside);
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
