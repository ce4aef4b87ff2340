#include "untraced.h"

#include "../term.h"
#include "ntrace/os/file.h"
#include "ntrace/os/job.h"
#include "ntrace/os/limits.h"
#include "ntrace/os/signals.h"
#include "ntrace/record/stored_summary.h"
#include "outbox.h"

enum {
    /* Tracing one process takes about a dozen, and a small .NET job as many again. */
    THREADS_TO_TRACE = 64,
    DESCRIPTORS_TO_TRACE = 32,
    DESCRIPTORS_TO_WAIT = 12 /* an event loop's, and those that start the command */
};

typedef struct {
    const nt_record_config *config;
    char *warning;
    uv_file log;
    nt_job *job;
    nt_timer *limit; /* --duration, and then --kill-after */
    bool is_overdue;
    int64_t exit_code; /* negative until it is known */
    uint64_t cpu_time;
} untraced;

int nt_check_room_to_trace(nt_error *error)
{
    const char *limit;
    size_t descriptors = nt_spare_descriptors(DESCRIPTORS_TO_TRACE);
    size_t threads = nt_spare_threads(uv_os_getpid(), THREADS_TO_TRACE, &limit);

    if (descriptors < DESCRIPTORS_TO_TRACE)
        return nt_fail(error, NT_E_NO_SESSION,
                       "`ulimit -n` leaves only %zu file descriptors, and tracing wants %d",
                       descriptors, DESCRIPTORS_TO_TRACE);
    if (threads < THREADS_TO_TRACE)
        return nt_fail(error, NT_E_NO_SESSION,
                       "%s leaves room for only %zu more threads and processes, and tracing "
                       "wants %d",
                       limit, threads, THREADS_TO_TRACE);
    return 0;
}

/* Scripts read the summary, and must not find an earlier run's. */
static void write_summary(const untraced *u)
{
    const char *path = u->config->summary;
    int result =
        path ? nt_summary_write_untraced(u->config, u->warning, u->exit_code, u->cpu_time) : 0;

    if (result)
        nt_warn("cannot write %s: %s", path, uv_strerror(result));
}

static void on_limit(void *owner)
{
    untraced *u = owner;

    if (u->is_overdue) {
        nt_job_kill(u->job);
        return;
    }
    u->is_overdue = true;
    nt_job_ask_to_end(u->job);
    nt_timer_start(u->limit, u->config->kill_after);
}

static void on_signal(void *owner, nt_signal_kind kind, int number)
{
    untraced *u = owner;

    if (kind != NT_SIGNAL_MARK && u->job)
        nt_job_signal(u->job, number);
    if (kind == NT_SIGNAL_PAUSE && u->job) {
        nt_pause_self(false);
        nt_job_continue(u->job);
    }
}

static void on_exited(void *owner, int64_t exit_code)
{
    ((untraced *)owner)->exit_code = exit_code;
}

static void on_emptied(void *owner)
{
    (void)owner;
}

static bool has_time_limit(const nt_record_config *config)
{
    return config->duration && config->on_stop != NT_ON_STOP_KEEP;
}

/* Returns 0 once the command has ended, or the libuv error that kept it from starting. */
static int run_as_child(untraced *u, const nt_job_options *options)
{
    nt_signals *signals;
    uv_loop_t loop;
    int result = uv_loop_init(&loop);

    if (result)
        return result;
    signals = nt_signals_watch(&loop, u->config->mark_signal, on_signal, u);
    u->limit = nt_timer_new(&loop, on_limit, u);
    result = nt_job_start(&loop, options, &u->job);
    if (!result && has_time_limit(u->config))
        nt_timer_start(u->limit, u->config->duration);
    while (!result && u->exit_code < 0)
        uv_run(&loop, UV_RUN_ONCE);
    if (!result)
        u->cpu_time = nt_job_cpu_time(u->job);
    nt_job_free(u->job);
    nt_timer_free(u->limit);
    (result ? nt_signals_give_back : nt_signals_free)(signals);
    nt_loop_finish(&loop);
    return result;
}

static int run(untraced *u)
{
    const nt_job_options options = {.command = u->config->command,
                                    .gets_stdin = true,
                                    .output = u->log,
                                    .exited = on_exited,
                                    .emptied = on_emptied,
                                    .owner = u};
    bool has_more_to_do = u->config->strict || has_time_limit(u->config);
    int result;

    if (has_more_to_do) {
        result = nt_spare_descriptors(DESCRIPTORS_TO_WAIT) < DESCRIPTORS_TO_WAIT
                     ? UV_EMFILE
                     : run_as_child(u, &options);
        if (result != UV_EMFILE && result != UV_EAGAIN)
            return result;
        nt_warn("there is no room to wait for it either, so --strict and --duration do nothing");
    }
    nt_outbox_flush();
    result = nt_job_exec(&options);
    return result == UV_ENOSYS ? run_as_child(u, &options) : result;
}

static uv_file open_log(const char *path)
{
    uv_file log;

    if (!path)
        return -1;
    nt_folder_make_parent(path);
    log = nt_file_open(path, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_APPEND);
    if (log < 0)
        nt_warn("cannot write %s: %s", path, uv_strerror(log));
    return log;
}

int nt_run_untraced(const nt_record_config *config, const char *cause)
{
    untraced u = {.config = config, .exit_code = -1};
    nt_error error;
    int result;

    u.warning = nt_format("the command runs untraced: %s", cause);
    nt_warn("%s", u.warning);
    write_summary(&u);
    u.log = open_log(config->log);
    result = run(&u);
    if (!result)
        write_summary(&u);
    nt_file_close(u.log);
    free(u.warning);
    if (result) {
        nt_job_explain(config->command, result, &error);
        return nt_complain(&error);
    }
    if (u.is_overdue && !config->on_stop)
        return NT_EXIT_CUT_SHORT;
    if (u.is_overdue || !u.exit_code)
        return config->strict ? NT_EXIT_TRACE : NT_EXIT_OK;
    return (int)(uint32_t)u.exit_code;
}
