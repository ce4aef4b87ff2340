#include "ntrace/os/process_usage.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "linux_process.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
typedef struct {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_status;
} pidfd_facts;

enum {
    PIDFD_OPEN_CALL = 434, /* on every architecture */
    FACTS_HAVE_EXIT = 1 << 3
};

#define GET_PIDFD_FACTS _IOWR(0xFF, 11, pidfd_facts)

#define REAPING_TIMEOUT (700 * NT_MILLISECOND) /* less than a trace waits for its process's end */

struct nt_process_meter {
    uv_pid_t pid;
    uint64_t start_ticks;  /* tells it from a later process with its id */
    int pidfd;             /* negative without one */
    uint64_t hidden_since; /* the uv_hrtime() when it was first a zombie that hid its status */
    char *groups;          /* /proc/PID/cgroup, which must outlast the process */
};

static uint64_t ticks_to_ns(uint64_t ticks)
{
    return ticks * (NT_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static uint64_t now_on(clockid_t clock)
{
    struct timespec now;

    return clock_gettime(clock, &now) ? 0
                                      : (uint64_t)now.tv_sec * NT_SECOND + (uint64_t)now.tv_nsec;
}

nt_process_meter *nt_process_meter_open(uv_pid_t pid, bool may_take_descriptor)
{
    uint64_t fields[NT_STAT_FIELDS];
    nt_buf groups = {0};
    nt_process_meter *meter;

    if (!nt_proc_stat(pid, fields))
        return NULL;
    nt_proc_load(pid, "cgroup", &groups);
    meter = nt_alloc(1, sizeof(*meter));
    *meter =
        (nt_process_meter){pid, fields[NT_STAT_START_TICKS], -1, .groups = nt_buf_detach(&groups)};
    if (may_take_descriptor)
        meter->pidfd = (int)syscall(PIDFD_OPEN_CALL, pid, 0);
    return meter;
}

void nt_process_meter_close(nt_process_meter *meter)
{
    if (!meter)
        return;
    if (meter->pidfd >= 0)
        close(meter->pidfd);
    free(meter->groups);
    free(meter);
}

static void set_status(nt_process_usage *usage, int status)
{
    usage->has_status = true;
    usage->was_signalled = WIFSIGNALED(status);
    usage->code = (uint32_t)(WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

/* A process that is exiting has no memory any more, and keeps its last figures. */
static void read_memory(uv_pid_t pid, nt_process_usage *usage)
{
    nt_buf status = {0};

    if (!nt_proc_load(pid, "status", &status) && strstr(nt_buf_text(&status), "\nVmRSS:")) {
        usage->memory = nt_number_after(status.data, "\nVmRSS:") * NT_KB;
        usage->peak_memory = nt_number_after(status.data, "\nVmHWM:") * NT_KB;
    }
    nt_buf_free(&status);
}

/* The status of a process whose memory is shut to us reads as 0. Its links are refused too. */
static bool shows_status(uv_pid_t pid)
{
    char *link = nt_format("/proc/%d/cwd", (int)pid), target;
    bool is_refused = readlink(link, &target, 1) < 0 && errno != ENOENT;

    free(link);
    return !is_refused && kill(pid, 0) == 0;
}

/* The descriptor will tell a hidden status, but only once the parent has taken it. */
static bool awaits_reaping(nt_process_meter *meter)
{
    if (!meter->hidden_since)
        meter->hidden_since = uv_hrtime();
    return meter->pidfd >= 0 && uv_hrtime() - meter->hidden_since < REAPING_TIMEOUT;
}

void nt_process_meter_read(nt_process_meter *meter, nt_process_usage *usage)
{
    uint64_t fields[NT_STAT_FIELDS];
    char state = nt_proc_stat(meter->pid, fields);
    pidfd_facts facts = {.mask = FACTS_HAVE_EXIT};

    if (!state && (kill(meter->pid, 0) == 0 || errno != ESRCH)) /* we may be short of descriptors */
        return;
    if (!state || fields[NT_STAT_START_TICKS] != meter->start_ticks) {
        usage->has_ended = true;
        if (meter->pidfd >= 0 && !syscall(SYS_ioctl, meter->pidfd, GET_PIDFD_FACTS, &facts) &&
            (facts.mask & FACTS_HAVE_EXIT))
            set_status(usage, facts.exit_status);
        return;
    }
    if (!usage->start_time) {
        uint64_t boot = now_on(CLOCK_REALTIME) - now_on(CLOCK_BOOTTIME);

        usage->parent = (uv_pid_t)fields[NT_STAT_PARENT];
        usage->start_time = (boot + ticks_to_ns(fields[NT_STAT_START_TICKS])) / NT_MILLISECOND;
    }
    usage->cpu = ticks_to_ns(fields[NT_STAT_USER_TICKS] + fields[NT_STAT_KERNEL_TICKS]);
    /* A first thread that has ended is a zombie too, while the others run on. */
    usage->has_ended = state == 'Z' && fields[NT_STAT_THREADS] <= 1;
    if (!usage->has_ended)
        read_memory(meter->pid, usage);
    else if (fields[NT_STAT_EXIT_STATUS] || shows_status(meter->pid))
        set_status(usage, (int)fields[NT_STAT_EXIT_STATUS]);
    else
        usage->has_ended = !awaits_reaping(meter);
}

static bool load_in(const char *folder, const char *name, nt_buf *text)
{
    char *path = nt_path_join(folder, name);
    bool found;

    nt_buf_resize(text, 0);
    found = nt_file_load(path, NT_MB, text) == 0;
    free(path);
    return found;
}

/* The nearest group's count, and the lowest limit on the way up. */
static void read_hierarchy(const char *groups, const char *label, const char *mount,
                           const char *const files[2], nt_memory_group *group)
{
    nt_strings folders = nt_cgroup_folders(groups, label, mount);
    nt_buf text = {0};

    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        uint64_t limit =
            load_in(folder, files[0], &text) ? nt_number_after(nt_buf_text(&text), "") : 0;

        /* Version 1 writes "no limit" as a huge number. */
        if (limit && limit < UINT64_C(1) << 60 && (!group->limit || limit < group->limit))
            group->limit = limit;
        if (!group->counts_kills && load_in(folder, files[1], &text) &&
            strstr(nt_buf_text(&text), "\noom_kill ")) {
            group->counts_kills = true;
            group->kills = nt_number_after(text.data, "\noom_kill ");
        }
    }
    nt_buf_free(&text);
    nt_strings_free(&folders);
}

nt_memory_group nt_process_meter_memory_group(nt_process_meter *meter)
{
    static const char *const files_1[] = {"memory.limit_in_bytes", "memory.oom_control"};
    static const char *const files_2[] = {"memory.max", "memory.events"};
    nt_memory_group group = {0};

    if (strstr(meter->groups, ":memory:"))
        read_hierarchy(meter->groups, ":memory:", "/sys/fs/cgroup/memory", files_1, &group);
    else if (strstr(meter->groups, "0::"))
        read_hierarchy(meter->groups, "0::", "/sys/fs/cgroup", files_2, &group);
    return group;
}
