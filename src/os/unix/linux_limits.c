/*
 * Linux counts threads against `ulimit -u`, for each user, and against the pids.max of each control
 * group. What is left is worked out, since trying would starve the user's other processes.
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

/* The least that is left in a process's group and those above it, in one hierarchy. */
static uint64_t left_in_groups(const char *groups, const char *label, const char *mount)
{
    nt_strings folders = nt_cgroup_folders(groups, label, mount);
    uint64_t least = UNKNOWN;

    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        uint64_t most = number_in_file(folder, "pids.max", "");

        if (most != UNKNOWN) {
            uint64_t here = left(most, number_in_file(folder, "pids.current", ""));

            least = NT_MIN(least, here);
        }
    }
    nt_strings_free(&folders);
    return least;
}

size_t nt_spare_threads(uv_pid_t pid, size_t enough, const char **limit)
{
    char *process = nt_format("/proc/%d", pid);
    uint64_t for_user = left_for_user(process, enough), in_v1, in_v2, in_groups;
    nt_buf groups = {0};

    nt_proc_load(pid, "cgroup", &groups);
    free(process);
    in_v1 = left_in_groups(nt_buf_text(&groups), ":pids:", "/sys/fs/cgroup/pids");
    in_v2 = left_in_groups(nt_buf_text(&groups), "0::", "/sys/fs/cgroup");
    nt_buf_free(&groups);
    in_groups = NT_MIN(in_v1, in_v2);
    *limit = for_user <= in_groups ? "`ulimit -u`" : "the control group's pids.max";
    return (size_t)NT_MIN(NT_MIN(for_user, in_groups), enough);
}

uint64_t nt_most_descriptors(uv_pid_t pid)
{
    struct rlimit limit;

    return prlimit(pid, RLIMIT_NOFILE, NULL, &limit) ? UNKNOWN : limit.rlim_max;
}
