/* The command is this process's child or, if it has a terminal, the child of that one's host. */
#include "ntrace/os/job.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ntrace/base/units.h"
#include "ntrace/os/self.h"
#include "terminal/pty.h"
#include "unix.h"

#define MEMBERS_PERIOD (250 * NT_MILLISECOND)

struct nt_job {
    uv_signal_t children;
    nt_job_options options;
    nt_timer *members; /* where orphans cannot be adopted, they are looked for */
    pid_t pid;
    uint64_t cpu_time;

    /* With a terminal. Otherwise 0, NULL and -1. */
    pid_t host;
    uv_poll_t *news;
    int host_socket, master;

    bool shares_terminal; /* and so this process's group, which the recorder's job never does */
    bool adopts;
    bool exited;
    bool group_ended; /* its number may be another's by now */
    bool looked_empty;
};

static const nt_job *current;

static void redirect(const nt_job_options *options)
{
    if (!options->gets_stdin) {
        int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

        if (nothing < 0 || dup2(nothing, 0) < 0)
            close(0);
    }
    if (options->output >= 0) {
        dup2(options->output, 1);
        dup2(options->output, 2);
    }
}

static void prepare_command(const void *context)
{
    const nt_job *job = context;

    if (!job->shares_terminal)
        setpgid(0, 0);
    redirect(&job->options);
    nt_reset_signals();
}

static void prepare_host(const void *options)
{
    redirect(options);
}

/* They are closed here, since nt_helper_release() would be too late for the command. */
static void withhold_descriptors(void)
{
    int *descriptors;
    size_t count = nt_list_inheritable(&descriptors);

    for (size_t i = 0; i < count; i++)
        close(descriptors[i]);
    free(descriptors);
}

/*
 * One look can miss a process that forks and exits under it, so two must agree. macOS hides the
 * environment of its own shells, which are known by their process group instead.
 */
static void look_for_members(void *owner)
{
    nt_job *job = owner;
    const char *port = job->options.port;
    bool empty = !nt_job_group_lives(job) && !(port && nt_job_has_members(port));

    if (empty && job->looked_empty) {
        job->options.emptied(job->options.owner);
        return;
    }
    job->looked_empty = empty;
    nt_timer_start(job->members, empty ? NT_MILLISECOND : MEMBERS_PERIOD);
}

static void on_exited(nt_job *job, int exit_code)
{
    job->exited = true;
    job->group_ended = !nt_job_group_lives(job);
    job->options.exited(job->options.owner, exit_code);
}

static void read_news(nt_job *job)
{
    nt_host_news news;
    int result = job->exited ? UV_EOF : nt_receive(job->host_socket, &news, sizeof(news));

    if (result == UV_EAGAIN)
        return;
    uv_poll_stop(job->news);
    if (result)
        return;
    job->cpu_time += news.cpu_time;
    on_exited(job, news.value);
}

static void on_news(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    read_news(poll->data);
}

/* What our other threads trace is theirs to wait for. */
#ifdef __linux__
#define ONLY_OWN __WNOTHREAD
#else
#define ONLY_OWN 0
#endif

/* A thread of ours that takes CPU samples would otherwise wake the loop with each. */
static void ignore_stops(void)
{
    struct sigaction action;

    sigaction(SIGCHLD, NULL, &action);
    action.sa_flags |= SA_NOCLDSTOP;
    sigaction(SIGCHLD, &action, NULL);
}

static void on_child(uv_signal_t *handle, int number)
{
    nt_job *job = handle->data;
    int status, exit_code = -1;
    struct rusage usage;
    bool childless;
    pid_t child;

    (void)number;
    while ((child = wait4(-1, &status, WNOHANG | ONLY_OWN, &usage)) > 0) {
        if (WIFSTOPPED(status)) /* by us, for a copy of its stack */
            continue;
        if (child != job->host)
            job->cpu_time += nt_cpu_time(&usage);
        if (child == job->pid)
            exit_code = nt_exit_code(status);
    }
    childless = child < 0 && errno == ECHILD;
    if (job->news)
        read_news(job);
    /* If its host was killed the command was hung up, and only an adopted one's code is known. */
    if (!job->exited && (exit_code >= 0 || childless))
        on_exited(job, exit_code >= 0 ? exit_code : NT_EXIT_SIGNAL + SIGHUP);
    job->group_ended = !nt_job_group_lives(job);
    if (childless && job->adopts)
        job->options.emptied(job->options.owner);
    else if (childless)
        look_for_members(job);
}

/* Runs `ntrace terminal SOCKET TERMINAL -- COMMAND...`, and returns its pid or a libuv error. */
static pid_t start_host(const nt_job_options *options, const char *terminal, int socket)
{
    nt_strings argv = {0};
    pid_t result = nt_add_own_executable(&argv);

    nt_strings_add(&argv, "terminal");
    nt_strings_format(&argv, "%d", socket);
    nt_strings_add(&argv, terminal);
    nt_strings_add(&argv, "--");
    for (size_t i = 0; i < options->command->count; i++)
        nt_strings_add(&argv, options->command->items[i]);
    if (!result)
        result = nt_spawn(execv, argv.items, prepare_host, options);
    nt_strings_free(&argv);
    return result;
}

/* Returns the command's pid or a libuv error, or 0 if the host could not even try. */
static pid_t start_through_host(nt_job *job, const char *terminal)
{
    nt_host_news news = {0};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        return 0;
    job->host_socket = nt_own_descriptor(ends[0]);
    job->host = start_host(&job->options, terminal, ends[1]);
    close(ends[1]);
    nt_receive(job->host_socket, &news, sizeof(news));
    if (news.value > 0)
        job->news = nt_poll_new(job->children.loop, job->host_socket, job);
    nt_poll_set(job->news, UV_READABLE, on_news);
    return news.value;
}

/* Uses the terminal that the front has left for the command, if any. */
static pid_t start_command(nt_job *job)
{
    char *terminal = nt_getenv(NT_PTY_VARIABLE);
    pid_t result = 0;
    nt_pty pty;

    uv_os_unsetenv(NT_PTY_VARIABLE);
    if (terminal && nt_pty_parse(terminal, &pty)) {
        result = start_through_host(job, terminal);
        job->master = result > 0 ? fcntl(pty.master, F_DUPFD_CLOEXEC, 0) : -1;
        close(pty.master);
        close(pty.user);
        close(pty.line);
    }
    free(terminal);
    return result ? result : nt_spawn(execvp, job->options.command->items, prepare_command, job);
}

static bool has_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    return terminal >= 0 && close(terminal) == 0;
}

int nt_job_start(uv_loop_t *loop, const nt_job_options *options, nt_job **job)
{
    nt_job *fresh = nt_alloc(1, sizeof(*fresh));
    int result;

    fresh->options = *options;
    fresh->host_socket = fresh->master = -1;
    fresh->shares_terminal = has_terminal();
    fresh->adopts = nt_adopt_orphans();
    fresh->members = nt_timer_new(loop, look_for_members, fresh);
    uv_signal_init(loop, &fresh->children);
    fresh->children.data = fresh;
    uv_signal_start(&fresh->children, on_child, SIGCHLD);
    ignore_stops();
    if (options->detached)
        withhold_descriptors();
    fresh->pid = start_command(fresh);
    result = NT_MIN(fresh->pid, 0);
    if (result)
        nt_job_free(fresh);
    current = *job = result ? NULL : fresh;
    return result;
}

int nt_job_exec(const nt_job_options *options)
{
    redirect(options);
    execvp(options->command->items[0], options->command->items);
    return -errno;
}

uint64_t nt_job_cpu_time(const nt_job *job)
{
    return job->cpu_time;
}

uv_pid_t nt_job_pid(const nt_job *job)
{
    return job->pid;
}

size_t nt_job_list(uv_pid_t **pids)
{
    size_t all, count = 0;

    *pids = NULL;
    if (!current || current->adopts || current->group_ended)
        return 0;
    all = nt_process_list(pids);
    for (size_t i = 0; i < all; i++)
        if (getpgid((*pids)[i]) == current->pid)
            (*pids)[count++] = (*pids)[i];
    return count;
}

void nt_job_signal(nt_job *job, int number)
{
    bool has_key = number == SIGINT || number == SIGQUIT || number == SIGTSTP;

    if (job->group_ended || (has_key && job->shares_terminal && !nt_in_background(0) && isatty(0)))
        return; /* in the second case the terminal has sent it to the whole group */
    if (has_key && !job->exited && nt_pty_signal(job->master, number))
        return;
    /* A command may have moved itself to another group, as an interactive shell does. */
    if (!job->exited && getpgid(job->pid) != job->pid)
        kill(job->pid, number);
    kill(-job->pid, number);
}

void nt_job_continue(nt_job *job)
{
    nt_job_signal(job, SIGCONT);
}

void nt_job_ask_to_end(nt_job *job)
{
    nt_job_signal(job, SIGTERM);
}

void nt_job_kill(nt_job *job)
{
    nt_job_signal(job, SIGKILL);
}

bool nt_job_group_lives(const nt_job *job)
{
    return !job->exited || (!job->group_ended && kill(-job->pid, 0) == 0);
}

void nt_job_free(nt_job *job)
{
    if (!job)
        return;
    nt_timer_free(job->members);
    nt_handle_free(job->news);
    if (job->host_socket >= 0)
        close(job->host_socket);
    if (job->master >= 0)
        close(job->master);
    current = NULL;
    nt_handle_free(job);
}
