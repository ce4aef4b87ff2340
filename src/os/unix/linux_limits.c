/*
 * Linux counts threads against `ulimit -u`, for each user, and against the pids.max of each control
 * group, which may limit memory too. What is left is worked out, since trying would starve the
 * user's other processes.
 */
#include "ntrace/os/limits.h"

#include <string.h>
#include <unistd.h>

#include "linux_process.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "unix.h"

#define UNKNOWN UINT64_MAX

/* The number after `label` in `text`. */
static uint64_t number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    uint64_t number;
    char *end;

    if (!at)
        return UNKNOWN;
    at += strlen(label);
    number = strtoull(at, &end, 10);
    return end == at ? UNKNOWN : number;
}

static uint64_t number_in_file(const char *folder, const char *name, const char *label)
{
    char *path = nt_path_join(folder, name);
    nt_buf text = {0};
    uint64_t number =
        nt_file_load(path, NT_MB, &text) ? UNKNOWN : number_after(nt_buf_text(&text), label);

    nt_buf_free(&text);
    free(path);
    return number;
}

static uint64_t left(uint64_t most, uint64_t used)
{
    return most == UNKNOWN || used == UNKNOWN ? UNKNOWN : most - NT_MIN(used, most);
}

static uint64_t count_threads_of(uint64_t user)
{
    uv_pid_t *pids;
    size_t count = nt_list_all_processes(&pids);
    uint64_t threads = 0;

    for (size_t i = 0; i < count; i++) {
        nt_buf status = {0};

        if (!nt_proc_load(pids[i], "status", &status) &&
            number_after(nt_buf_text(&status), "\nUid:") == user)
            threads += NT_MIN(number_after(nt_buf_text(&status), "\nThreads:"), INT32_MAX);
        nt_buf_free(&status);
    }
    free(pids);
    return threads;
}

/* `process` is its folder in /proc, whose list of limits has the soft one first. */
static uint64_t left_for_user(const char *process, size_t enough)
{
    uint64_t user = number_in_file(process, "status", "\nUid:");
    uint64_t most = number_in_file(process, "limits", "\nMax processes");
    uint64_t on_machine = number_in_file("/proc", "loadavg", "/");

    if (user == 0 || most == UNKNOWN || (on_machine != UNKNOWN && on_machine + enough <= most))
        return UNKNOWN;
    return left(most, count_threads_of(user));
}

/* Where one hierarchy of control groups keeps a limit. */
typedef struct {
    const char *label, *mount, *most, *used;
    const char
        *freeable; /* the line of memory.stat with what the kernel would take back, or NULL */
} rationing;

static uint64_t left_in_group(const char *folder, const rationing *r)
{
    uint64_t most = number_in_file(folder, r->most, ""), used, freeable;

    if (most == UNKNOWN)
        return UNKNOWN;
    used = number_in_file(folder, r->used, "");
    freeable = r->freeable ? number_in_file(folder, "memory.stat", r->freeable) : UNKNOWN;
    return left(most, freeable < used && used != UNKNOWN ? used - freeable : used);
}

/*
 * The least that is left in a process's groups and those above them, in versions 1 and 2. From
 * another container they are out of sight, except that its own is the top of what it has mounted.
 */
static uint64_t left_in_groups(uv_pid_t pid, const rationing versions[2])
{
    uint64_t least = UNKNOWN;
    nt_buf groups = {0};

    nt_proc_load(pid, "cgroup", &groups);
    for (const rationing *r = versions; r < versions + 2; r++) {
        nt_strings folders = nt_cgroup_folders(nt_buf_text(&groups), r->label, r->mount);

        nt_strings_format(&folders, "/proc/%d/root%s", pid, r->mount);
        for (size_t i = 0; i < folders.count; i++) {
            uint64_t here = left_in_group(folders.items[i], r);

            least = NT_MIN(least, here);
        }
        nt_strings_free(&folders);
    }
    nt_buf_free(&groups);
    return least;
}

size_t nt_spare_threads(uv_pid_t pid, size_t enough, const char **limit)
{
    static const rationing versions[] = {
        {":pids:", "/sys/fs/cgroup/pids", "pids.max", "pids.current"},
        {"0::", "/sys/fs/cgroup", "pids.max", "pids.current"}};
    char *process = nt_format("/proc/%d", pid);
    uint64_t for_user = left_for_user(process, enough), in_groups = left_in_groups(pid, versions);

    free(process);
    *limit = for_user <= in_groups ? "`ulimit -u`" : "the control group's pids.max";
    return (size_t)NT_MIN(NT_MIN(for_user, in_groups), enough);
}

uint64_t nt_spare_memory(uv_pid_t pid, const char **limit)
{
    static const rationing versions[] = {
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
         "\ntotal_inactive_file "},
        {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "\ninactive_file "}};
    uint64_t in_groups = left_in_groups(pid, versions);
    uint64_t on_machine = number_in_file("/proc", "meminfo", "MemAvailable:");

    on_machine *= on_machine == UNKNOWN ? 1 : NT_KB;
    *limit = in_groups < on_machine ? "its container's limit" : "the machine's memory";
    return NT_MIN(in_groups, on_machine);
}

uint64_t nt_most_descriptors(uv_pid_t pid)
{
    struct rlimit limit;

    return prlimit(pid, RLIMIT_NOFILE, NULL, &limit) ? UNKNOWN : limit.rlim_max;
}
