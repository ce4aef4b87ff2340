/* Threads on Linux, from /proc. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../native_threads.h"
#include "ntrace/base/units.h"
#include "ntrace/os/process.h"

uint64_t nt_read_process_clock(uv_pid_t pid)
{
    struct timespec time;
    clockid_t clock;

    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return 0;
    return (uint64_t)time.tv_sec * NT_SECOND + (uint64_t)time.tv_nsec;
}

size_t nt_list_threads(uv_pid_t pid, uint64_t **ids)
{
    size_t count = 0, capacity = 0;
    char path[64];
    DIR *tasks;

    *ids = NULL;
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    tasks = opendir(path);
    if (!tasks)
        return 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        if (entry->d_name[0] == '.')
            continue;
        NT_APPEND(*ids, count, capacity, strtoull(entry->d_name, NULL, 10));
    }
    closedir(tasks);
    return count;
}

/* Leaves the start of the file in `text`, which is empty if that fails. */
static void read_start(uv_pid_t pid, uint64_t id, const char *name, char *text, size_t size)
{
    char path[80];
    ssize_t length = 0;
    int file;

    snprintf(path, sizeof(path), "/proc/%d/task/%" PRIu64 "/%s", pid, id, name);
    file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        length = read(file, text, size - 1);
        close(file);
    }
    text[NT_MAX(length, 0)] = '\0';
}

/* `schedstat` is exact and cheap, but a kernel may lack it. `stat` has the rest, in clock ticks. */
bool nt_read_thread(uv_pid_t pid, uint64_t id, const uint64_t *last_total,
                    nt_thread_reading *reading)
{
    enum {
        USER_FIELD = 14,
        KERNEL_FIELD = 15
    };
    uint64_t tick = NT_SECOND / (uint64_t)sysconf(_SC_CLK_TCK), fields[KERNEL_FIELD + 1];
    char text[512], *name, *name_end, *at;

    read_start(pid, id, "schedstat", text, sizeof(text));
    reading->total = strtoull(text, &at, 10);
    reading->queued = strtoull(at, NULL, 10);
    if (reading->total && last_total && reading->total == *last_total)
        return false;
    read_start(pid, id, "stat", text, sizeof(text));
    name = strchr(text, '(');
    name_end = strrchr(text, ')');
    if (!name || !name_end || strlen(name_end) < 3)
        return false;
    at = name_end + strlen(") S");
    for (size_t i = 4; i < NT_COUNT(fields); i++)
        fields[i] = strtoull(at, &at, 10);
    reading->kernel = fields[KERNEL_FIELD] * tick;
    if (!reading->total)
        reading->total = fields[USER_FIELD] * tick + reading->kernel;
    if (last_total && reading->total == *last_total)
        return false;
    reading->name = nt_strndup(name + 1, (size_t)(name_end - name - 1));
    return true;
}

/* /proc answers for a thread's id as it does for a process's. */
uint64_t nt_inner_thread_id(uint64_t id)
{
    return nt_process_inner_pid((uv_pid_t)id);
}
