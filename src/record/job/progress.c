#include "progress.h"

#include "ntrace/base/map.h"
#include "ntrace/os/sockets.h"
#include "ntrace/os/thread_states.h"
#include "ntrace/os/threads.h"

typedef enum {
    UNSEEN_THREAD,
    PROGRAM_THREAD,
    HELPER_THREAD, /* the runtime's or tracing's: its CPU time and its I/O are not the program's */
    SOCKET_THREAD, /* it wakes only when a socket of any kind is ready */
    POOL_THREAD
} thread_kind;

/* Linux keeps only the first 15 characters of a name. */
static const struct {
    const char *prefix;
    thread_kind kind;
} known_threads[] = {
    {".NET EventPipe", HELPER_THREAD}, {".NET Counter", HELPER_THREAD},
    {".NET Tiered", HELPER_THREAD},    {".NET SynchManag", HELPER_THREAD},
    {".NET Timer", HELPER_THREAD},     {".NET TP Gate", HELPER_THREAD},
    {".NET Sockets", SOCKET_THREAD},   {".NET TP Worker", POOL_THREAD},
    {".NET ThreadPool", POOL_THREAD},
};

typedef struct {
    nt_list link;
    uv_pid_t pid, parent;
    uint64_t start_time;
    bool is_dotnet, is_sdk;
    bool is_listed; /* by the latest census */
    bool is_runner; /* part of the SDK, with a test host below it */
    nt_thread_clocks *clocks;
    nt_map thread_kinds;
    nt_io io;                /* the most so far; `written` is without the helpers' */
    uint64_t helpers_writes; /* bytes */

    /* Since the last reading. */
    uint64_t cpu, queued, read;
    bool has_used_socket, has_used_pool;
} process;

struct nt_progress_meter {
    nt_census *census;
    const nt_test_hosts *hosts;
    nt_list processes;
    uint64_t changed_at;  /* the census's, at the last reading */
    uint64_t traffic;     /* when it was last counted */
    uint64_t connections; /* the machine's, at the last reading */
};

static process *find(nt_progress_meter *meter, uv_pid_t pid)
{
    NT_LIST_EACH (link, &meter->processes)
        if (NT_OWNER(link, process, link)->pid == pid)
            return NT_OWNER(link, process, link);
    return NULL;
}

static void forget(process *p)
{
    nt_list_remove(&p->link);
    nt_thread_clocks_free(p->clocks);
    nt_map_free(&p->thread_kinds);
    free(p);
}

static void list_process(void *context, const nt_job_process *facts)
{
    nt_progress_meter *meter = context;
    process *p = find(meter, (uv_pid_t)facts->pid);

    if (!p || p->start_time != facts->start_time) {
        if (p)
            forget(p);
        p = nt_alloc(1, sizeof(*p));
        *p = (process){{0}, (uv_pid_t)facts->pid, (uv_pid_t)facts->parent, facts->start_time};
        p->clocks = nt_thread_clocks_new(p->pid, true);
        nt_list_add(&meter->processes, &p->link);
    }
    p->is_dotnet = facts->flags & NT_PROCESS_IS_DOTNET;
    p->is_sdk = facts->flags & NT_PROCESS_IS_SDK;
    p->is_listed = true;
}

/* Such a process only waits for its host, though on a terminal it draws a clock all the while. */
static void mark_runners_of(nt_progress_meter *meter, process *host)
{
    for (process *p = find(meter, host->parent); p && p->is_sdk && !p->is_runner;
         p = find(meter, p->parent))
        p->is_runner = true;
}

/* Returns whether a process has begun or ended. */
static bool update_list(nt_progress_meter *meter)
{
    uint64_t before = meter->changed_at;

    meter->changed_at = nt_census_list(meter->census, list_process, meter);
    NT_LIST_EACH (link, &meter->processes) {
        process *p = NT_OWNER(link, process, link);

        if (p->is_listed)
            p->is_listed = p->is_runner = false;
        else
            forget(p);
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that those were unlinked first */
    NT_LIST_EACH (link, &meter->processes)
        if (nt_host_kind_of(meter->hosts, NT_OWNER(link, process, link)->pid) == NT_HOST_REPORTING)
            mark_runners_of(meter, NT_OWNER(link, process, link));
    return meter->changed_at != before;
}

static thread_kind kind_named(const char *name)
{
    for (size_t i = 0; i < NT_COUNT(known_threads); i++)
        if (nt_skip_prefix(name, known_threads[i].prefix))
            return known_threads[i].kind;
    return PROGRAM_THREAD;
}

static void add_thread(void *context, const nt_thread_usage *usage)
{
    process *p = context;
    uint64_t *kind = nt_map_at(&p->thread_kinds, usage->id), ran = usage->user + usage->kernel;
    bool is_new = *kind == UNSEEN_THREAD; /* as a runtime's thread starts, it reads a few bytes */

    if (usage->new_name)
        *kind = kind_named(usage->new_name);
    if (*kind == HELPER_THREAD) {
        p->helpers_writes += usage->io.written;
        return;
    }
    p->cpu += ran;
    p->queued += usage->queued;
    p->read += is_new ? 0 : usage->io.read;
    p->has_used_socket |= ran && *kind == SOCKET_THREAD;
    p->has_used_pool |= ran && *kind == POOL_THREAD;
}

/* The totals are read before the threads, so that no helper's write is taken for the program's. */
static void read_process(process *p, nt_host_kind kind, nt_job_reading *job, bool *has_run)
{
    nt_io io = {0};
    bool knows_io = nt_process_io(p->pid, &io), has_written, has_read;

    p->cpu = p->queued = p->read = 0;
    p->has_used_socket = p->has_used_pool = false;
    /* Windows and macOS hide the threads of another user's process, which may be busy. */
    job->may_have_progressed |= !nt_thread_clocks_read(p->clocks, true, add_thread, p);
    io.written -= NT_MIN(p->helpers_writes, io.written);
    has_written = io.written > p->io.written;
    has_read = p->is_dotnet ? p->read > 0 : io.read > p->io.read;
    p->io = (nt_io){io.read, NT_MAX(io.written, p->io.written)};

    job->queued += p->queued;
    if (p->is_runner)
        return;
    *has_run |= p->cpu > 0;
    job->may_have_progressed |= has_written || p->has_used_socket || (!knows_io && p->cpu);
    /* Its platform hands each result to the thread pool. */
    job->may_have_progressed |= kind == NT_HOST_SILENT && p->has_used_pool;
    /* A host that reports no result is within one test or set-up, however hard it works there. */
    if (kind == NT_HOST_REPORTING) {
        job->host_cpu += p->cpu;
    } else {
        job->may_have_progressed |= has_read;
        job->cpu += p->cpu;
    }
}

/* The SDK's sockets show in its socket thread, and a reporting host is within one test. */
static bool may_block_on_sockets(nt_progress_meter *meter, const process *p)
{
    return p->cpu && !p->is_sdk && nt_host_kind_of(meter->hosts, p->pid) != NT_HOST_REPORTING;
}

/* What cannot be counted has not happened if the job has not run at all. */
static bool may_have_used_sockets(nt_progress_meter *meter, bool has_run)
{
    uint64_t before = meter->traffic;
    size_t count = 0, capacity = 0;
    uv_pid_t *pids = NULL;
    bool is_known;

    NT_LIST_EACH (link, &meter->processes) {
        const process *p = NT_OWNER(link, process, link);

        if (may_block_on_sockets(meter, p) && nt_has_uncounted_socket(p->pid))
            return true;
    }
    NT_LIST_EACH (link, &meter->processes) {
        NT_GROW(pids, count + 1, capacity);
        pids[count++] = NT_OWNER(link, process, link)->pid;
    }
    is_known = nt_tcp_bytes(pids, count, &meter->traffic);
    free(pids);
    return is_known ? meter->traffic != before : has_run;
}

nt_job_reading nt_progress_meter_read(nt_progress_meter *meter)
{
    nt_job_reading job = {.may_have_progressed = update_list(meter)};
    uint64_t connections = nt_tcp_connections_ever();
    bool has_run = false;

    NT_LIST_EACH (link, &meter->processes) {
        process *p = NT_OWNER(link, process, link);

        /* A job that waits for one stopped process has hung, unless a debugger is at work. */
        job.is_stopped |= nt_process_state_of(p->pid) == NT_PROCESS_FROZEN &&
                          (!find(meter, p->parent) || nt_process_is_debugged(p->pid));
        read_process(p, nt_host_kind_of(meter->hosts, p->pid), &job, &has_run);
        /* A connection that came and went may be anyone's. .NET's show in its socket thread. */
        job.may_have_progressed |= !p->is_dotnet && p->cpu && connections != meter->connections;
    }
    meter->connections = connections;
    /* Counting that takes a walk over all the machine's sockets, so it comes last. */
    job.may_have_progressed = job.may_have_progressed || nt_list_empty(&meter->processes) ||
                              may_have_used_sockets(meter, has_run);
    return job;
}

void nt_progress_meter_note_sampler(nt_progress_meter *meter, uv_pid_t pid, uint64_t thread)
{
    process *p = find(meter, pid);

    if (p && thread)
        *nt_map_at(&p->thread_kinds, thread) = HELPER_THREAD;
}

nt_progress_meter *nt_progress_meter_new(nt_census *census, const nt_test_hosts *hosts)
{
    nt_progress_meter *meter = nt_alloc(1, sizeof(*meter));

    *meter = (nt_progress_meter){census, hosts};
    nt_list_init(&meter->processes);
    return meter;
}

void nt_progress_meter_free(nt_progress_meter *meter)
{
    if (!meter)
        return;
    NT_LIST_EACH (link, &meter->processes)
        forget(NT_OWNER(link, process, link));
    free(meter);
}
