/*
 * Opens the events of the kernel's sampler. An event that later threads inherit can only have a
 * buffer if it is bound to one CPU, so each existing thread takes a descriptor for each CPU. The
 * other way is one event for each CPU, which samples whatever runs there.
 */
#include "linux_perf.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/limits.h"

enum {
    ALL_RINGS = 8 << 20, /* bytes, as far as the next two allow */
    LARGEST_RING = 2 << 20,
    SMALL_RING = 256 << 10,
    SMALLEST_RING = 128 << 10, /* if no more memory may be locked */
    LARGEST_STACK = 32 << 10,  /* bytes that a sample copies */
    SMALLEST_STACK = 16 << 10,
    SAMPLES_IN_RING = 32,
    FEWEST_DESCRIPTORS = 1024,
    OWN_DESCRIPTORS = 4096 /* the most that are kept clear of events */
};

/* struct perf_event_attr, as of Linux 4.1, and the constants for it. */
typedef struct {
    uint32_t type, size;
    uint64_t config, sample_period, sample_type, read_format, flags;
    uint32_t wakeup_watermark, bp_type;
    uint64_t config1, config2, branch_sample_type, sample_regs_user;
    uint32_t sample_stack_user;
    int32_t clockid;
} attributes;

enum {
    TYPE_SOFTWARE = 1,
    CONFIG_CPU_CLOCK = 0,
    CONFIG_DUMMY = 9,
    FORMAT_LOST = 1 << 4, /* Linux 6.0 */
    OPEN_CLOEXEC = 1 << 3,
    DISABLED = 1 << 0,
    INHERIT = 1 << 1,
    EXCLUDE_KERNEL = 1 << 5 | 1 << 21, /* from samples, and from call chains */
    EXCLUDE_IDLE = 1 << 7,
    MAPPINGS = 1 << 8 | 1 << 23,
    TASKS = 1 << 13,
    WATERMARK = 1 << 14,
    SAMPLE_ID_ALL = 1 << 18,
    USE_CLOCKID = 1 << 25
};

#define INHERIT_THREAD (UINT64_C(1) << 35) /* Linux 5.13 */
#define SET_OUTPUT _IO('$', 5)

typedef struct {
    int descriptor;
    uv_pid_t pid;
    size_t ring;
    uint64_t lost; /* as last read */
} event;

struct nt_perf {
    attributes sampling;
    uint64_t clock_offset; /* of our clock from the kernel's; it wraps around if negative */
    nt_perf_ring *rings;
    size_t ring_count;
    struct pollfd *polls; /* one for each ring, and then `wake` */
    int wake;
    event *events;
    size_t event_count, event_capacity;
    bool samples_cpus;      /* the rings' owners are the events */
    nt_map processes;       /* 1 for the id of each that is sampled */
    nt_perf_visitor *visit; /* during a drain */
    void *context;
};

/* Returns a descriptor, or an errno negated. */
static int open_event(const attributes *wanted, uv_pid_t thread, int cpu)
{
    attributes copy = *wanted; /* the kernel may write to it */
    long result = syscall(SYS_perf_event_open, &copy, thread, cpu, -1, (unsigned long)OPEN_CLOEXEC);

    return result < 0 ? -errno : (int)result;
}

/* -1 if it cannot be read. */
static long paranoia(void)
{
    nt_buf text = {0};
    bool known = nt_file_load("/proc/sys/kernel/perf_event_paranoid", 64, &text) == 0;
    long level = known ? strtol(nt_buf_text(&text), NULL, 10) : -1;

    nt_buf_free(&text);
    return level;
}

static int explain_refusal(int code, nt_error *error)
{
    long level = paranoia();

    if (code == EACCES && level > 2)
        return nt_fail(error, NT_E_USAGE,
                       "the kernel's sampler is not permitted, as kernel.perf_event_paranoid is "
                       "%ld; `sudo sysctl kernel.perf_event_paranoid=1` permits it",
                       level);
    if (code == EACCES || code == EPERM || code == ENOSYS)
        return nt_fail(error, NT_E_USAGE,
                       "the kernel's sampler is not permitted, as the system call perf_event_open "
                       "is refused (%s); allow it in the seccomp profile, or start a container "
                       "with `--cap-add PERFMON`",
                       uv_strerror(-code));
    return nt_fail(error, NT_E_USAGE, "the kernel's sampler is not available: perf_event_open: %s",
                   uv_strerror(-code));
}

/* Finds the most that this kernel can do and this user may, by asking for less and less. */
static int negotiate(attributes *sampling, uint64_t interval, nt_error *error)
{
    *sampling =
        (attributes){TYPE_SOFTWARE,
                     sizeof(attributes),
                     CONFIG_CPU_CLOCK,
                     interval,
                     NT_PERF_FIELDS,
                     FORMAT_LOST,
                     INHERIT | INHERIT_THREAD | MAPPINGS | TASKS | SAMPLE_ID_ALL | USE_CLOCKID,
                     .sample_regs_user = NT_PERF_REGISTERS,
                     .sample_stack_user = SMALLEST_STACK,
                     .clockid = CLOCK_MONOTONIC};
    if (!sampling->sample_regs_user)
        return nt_fail(error, NT_E_USAGE, "the kernel's sampler needs Linux on x64 or arm64");
    for (;;) {
        int result = open_event(sampling, 0, -1);

        if (result >= 0)
            return close(result), 0;
        if (result == -EINVAL && sampling->read_format)
            sampling->read_format = 0;
        else if (result == -EINVAL && sampling->flags & INHERIT_THREAD)
            sampling->flags &= ~INHERIT_THREAD;
        else if (!(sampling->flags & EXCLUDE_KERNEL))
            sampling->flags |= EXCLUDE_KERNEL;
        else
            return explain_refusal(-result, error);
    }
}

/* Gives each CPU of a list such as "0-3,8" its ring. Without /sys they are counted instead. */
static void list_cpus(nt_perf *perf)
{
    nt_buf list = {0};
    size_t capacity = 0;

    if (nt_file_load("/sys/devices/system/cpu/online", 1 << 16, &list) != 0 || !list.length)
        nt_buf_printf(&list, "0-%ld", NT_MAX(sysconf(_SC_NPROCESSORS_CONF), 1) - 1);
    for (char *at = list.data, *end = at; end == list.data || *end == ','; at = end + 1) {
        long first = strtol(at, &end, 10);
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

        for (long cpu = first; cpu <= last; cpu++)
            NT_APPEND(perf->rings, perf->ring_count, capacity, (nt_perf_ring){(int)cpu, -1});
        if (end == at)
            break;
    }
    nt_buf_free(&list);
}

static void close_rings(nt_perf *perf)
{
    for (size_t i = 0; i < perf->ring_count; i++) {
        nt_perf_ring *ring = &perf->rings[i];

        nt_perf_ring_unmap(ring);
        if (ring->owner >= 0)
            close(ring->owner);
        *ring = (nt_perf_ring){ring->cpu, -1};
    }
}

/* Returns 0 or an errno. */
static int open_rings(nt_perf *perf, size_t size)
{
    attributes idle = {TYPE_SOFTWARE,
                       sizeof(attributes),
                       CONFIG_DUMMY,
                       .flags = DISABLED | EXCLUDE_KERNEL | WATERMARK | USE_CLOCKID,
                       .wakeup_watermark = (uint32_t)size / 4,
                       .clockid = CLOCK_MONOTONIC};
    attributes whole_cpu;
    int code = 0;

    perf->sampling.sample_stack_user =
        (uint32_t)NT_MAX(NT_MIN(size / SAMPLES_IN_RING, LARGEST_STACK), SMALLEST_STACK);
    whole_cpu = perf->sampling;
    whole_cpu.flags &= ~(INHERIT | INHERIT_THREAD);
    whole_cpu.flags |= EXCLUDE_IDLE | WATERMARK;
    whole_cpu.wakeup_watermark = idle.wakeup_watermark;
    for (size_t i = 0; i < perf->ring_count && !code; i++) {
        nt_perf_ring *ring = &perf->rings[i];

        ring->owner = perf->samples_cpus ? open_event(&whole_cpu, -1, ring->cpu)
                                         : open_event(&idle, 0, ring->cpu);
        code = ring->owner < 0 ? -ring->owner : nt_perf_ring_map(ring, size);
        perf->polls[i] = (struct pollfd){ring->owner, POLLIN};
    }
    if (code)
        close_rings(perf);
    return code;
}

/* Rings count as locked memory, of which other recorders of this user may have taken some. */
static int open_largest_rings(nt_perf *perf, nt_error *error)
{
    size_t size = LARGEST_RING;
    int code;

    while (size > SMALL_RING && size * perf->ring_count > ALL_RINGS)
        size /= 2;
    while ((code = open_rings(perf, size)) != 0 && size > SMALLEST_RING)
        size /= 2;
    if (code == EPERM || code == ENOMEM)
        return nt_fail(error, NT_E_USAGE,
                       "the kernel's sampler needs %zu kB of locked memory; raise `ulimit -l`",
                       perf->ring_count * (size / 1024 + 4));
    return code ? explain_refusal(code, error) : 0;
}

/* These timers run whether or not a thread does, so a round period could be in step with its own.
 */
static bool open_for_cpus(nt_perf *perf)
{
    uint64_t interval = perf->sampling.sample_period;
    nt_error ignored;

    perf->samples_cpus = true;
    perf->sampling.sample_period += interval / 97;
    if (nt_perf_sees_kernel(perf) && open_largest_rings(perf, &ignored) == 0)
        return true;
    perf->sampling.sample_period = interval;
    return perf->samples_cpus = false;
}

/* Records are timed outside any time namespace, such as a restored container has. */
static uint64_t clock_offset(void)
{
    nt_buf text = {0};
    char *at = nt_file_load("/proc/self/timens_offsets", 256, &text)
                   ? NULL
                   : strstr(nt_buf_text(&text), "monotonic");
    uint64_t offset = 0;

    if (at) {
        offset = (uint64_t)strtoll(at + strlen("monotonic"), &at, 10) * NT_SECOND;
        offset += strtoull(at, NULL, 10);
    }
    nt_buf_free(&text);
    return offset;
}

nt_perf *nt_perf_open(uint64_t interval, bool prefers_cpus, nt_error *error)
{
    nt_perf *perf;

    if (nt_most_descriptors(uv_os_getpid()) < FEWEST_DESCRIPTORS) {
        nt_fail(error, NT_E_USAGE,
                "the kernel's sampler needs a limit of %d descriptors or more; raise `ulimit -Hn`",
                FEWEST_DESCRIPTORS);
        return NULL;
    }
    perf = nt_alloc(1, sizeof(*perf));
    list_cpus(perf);
    perf->clock_offset = clock_offset();
    perf->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    perf->polls = nt_alloc(perf->ring_count + 1, sizeof(*perf->polls));
    perf->polls[perf->ring_count] = (struct pollfd){perf->wake, POLLIN};
    if (negotiate(&perf->sampling, interval, error) ||
        (!(prefers_cpus && open_for_cpus(perf)) && open_largest_rings(perf, error))) {
        nt_perf_close(perf);
        return NULL;
    }
    return perf;
}

void nt_perf_close(nt_perf *perf)
{
    for (size_t i = 0; i < perf->event_count; i++)
        close(perf->events[i].descriptor);
    close_rings(perf);
    if (perf->wake >= 0)
        close(perf->wake);
    nt_map_free(&perf->processes);
    free(perf->events);
    free(perf->polls);
    free(perf->rings);
    free(perf);
}

int nt_perf_check(nt_error *error)
{
    nt_perf *perf = nt_perf_open(NT_SECOND, false, error);

    if (!perf)
        return -1;
    nt_perf_close(perf);
    return 0;
}

bool nt_perf_sees_kernel(const nt_perf *perf)
{
    return !(perf->sampling.flags & EXCLUDE_KERNEL);
}

/* Returns 0 or an errno. The descriptor will be `lowest` or above. */
static int add_event(nt_perf *perf, event added, uv_pid_t thread, int lowest)
{
    const nt_perf_ring *ring = &perf->rings[added.ring];
    int opened = open_event(&perf->sampling, thread, ring->cpu), code = 0;

    if (opened < 0)
        return -opened;
    if (ioctl(opened, SET_OUTPUT, ring->owner) != 0 ||
        (added.descriptor = fcntl(opened, F_DUPFD_CLOEXEC, lowest)) < 0)
        code = errno;
    close(opened);
    if (!code)
        NT_APPEND(perf->events, perf->event_count, perf->event_capacity, added);
    return code;
}

/*
 * Events can take thousands of descriptors. They get high numbers, up to the hard limit, so that
 * the recorder never runs short. The soft limit is put back, since children would inherit it.
 */
int nt_perf_add_thread(nt_perf *perf, uv_pid_t pid, uv_pid_t thread, nt_error *error)
{
    struct rlimit limit = {0};
    int lowest, code = 0;

    *nt_map_at(&perf->processes, (uint64_t)pid) = 1;
    if (perf->samples_cpus)
        return 0;
    getrlimit(RLIMIT_NOFILE, &limit);
    lowest = (int)NT_MIN(NT_MIN(limit.rlim_cur, limit.rlim_max / 2), OWN_DESCRIPTORS);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    for (size_t i = 0; i < perf->ring_count && !code; i++)
        code = add_event(perf, (event){.pid = pid, .ring = i}, thread, lowest);
    setrlimit(RLIMIT_NOFILE, &limit);
    if (!code || code == ESRCH)
        return 0;
    if (code == EMFILE)
        return nt_fail(error, NT_E_USAGE,
                       "the kernel's sampler needs %zu descriptors for each thread of the "
                       "process; raise `ulimit -Hn`",
                       perf->ring_count);
    if (code == EACCES || code == EPERM)
        return nt_fail(error, NT_E_USAGE,
                       "the kernel's sampler is not permitted for process %d; run ntrace as the "
                       "same user and group, or as root",
                       pid);
    return explain_refusal(code, error);
}

void nt_perf_remove_process(nt_perf *perf, uv_pid_t pid)
{
    size_t kept = 0;

    for (size_t i = 0; i < perf->event_count; i++) {
        if (perf->events[i].pid == pid)
            close(perf->events[i].descriptor);
        else
            perf->events[kept++] = perf->events[i];
    }
    perf->event_count = kept;
    *nt_map_at(&perf->processes, (uint64_t)pid) = 0;
    for (size_t i = 0; i < perf->ring_count; i++)
        perf->rings[i].samplers_expire = uv_hrtime() - perf->clock_offset;
}

void nt_perf_wait(nt_perf *perf, uint64_t nanoseconds)
{
    eventfd_t ignored;

    poll(perf->polls, perf->ring_count + 1, (int)(nanoseconds / NT_MILLISECOND));
    if (perf->polls[perf->ring_count].revents)
        eventfd_read(perf->wake, &ignored);
}

void nt_perf_wake(nt_perf *perf)
{
    eventfd_write(perf->wake, 1);
}

/* A ring tells its losses only with its next record, and as that record's process's. */
static void pass_on(void *context, nt_perf_record *record)
{
    const nt_perf *perf = context;

    record->time += perf->clock_offset;
    record->weight = perf->sampling.sample_period;
    if (record->kind == NT_PERF_LOSS && perf->samples_cpus) {
        record->pid = 0;
        perf->visit(perf->context, record);
    } else if ((record->kind != NT_PERF_LOSS || !perf->sampling.read_format) &&
               nt_map_get(&perf->processes, (uint64_t)record->pid)) {
        perf->visit(perf->context, record);
    }
}

/* Each event's own count is better, where the kernel keeps one. */
static void report_loss(const nt_perf *perf, event *source)
{
    struct {
        uint64_t value, lost;
    } counts;

    if (read(source->descriptor, &counts, sizeof(counts)) != sizeof(counts) ||
        counts.lost == source->lost)
        return;
    perf->visit(perf->context, &(nt_perf_record){NT_PERF_LOSS, source->pid, .time = uv_hrtime(),
                                                 .lost = counts.lost - source->lost});
    source->lost = counts.lost;
}

void nt_perf_drain(nt_perf *perf, nt_perf_visitor *visit, void *context)
{
    perf->visit = visit;
    perf->context = context;
    /* A later sample could be in code whose mapping went to a ring that was looked at already. */
    nt_perf_rings_drain(perf->rings, perf->ring_count, uv_hrtime() - perf->clock_offset, pass_on,
                        perf);
    for (size_t ring = 0; ring < perf->ring_count; ring++) {
        if (perf->rings[ring].overflowed && perf->sampling.read_format)
            for (size_t i = 0; i < perf->event_count; i++)
                if (perf->events[i].ring == ring)
                    report_loss(perf, &perf->events[i]);
        perf->rings[ring].overflowed = false;
    }
}

nt_cursor nt_perf_vdso(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number. */
    const uint8_t *image = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
    uint64_t sections;
    uint16_t count;

    if (!image || !NT_PERF_REGISTERS)
        return nt_cursor_over(NULL, 0);
    /* Its section headers come last. */
    memcpy(&sections, image + 40, sizeof(sections));
    memcpy(&count, image + 60, sizeof(count));
    return nt_cursor_over(image, (size_t)sections + count * (size_t)64);
}
