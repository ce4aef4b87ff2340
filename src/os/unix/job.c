/*
 * fork and exec by hand: uv_spawn() cannot make a process group without a session, resets an
 * ignored SIGHUP, and would not reap the orphans that this process adopts.
 */
#include "ntrace/os/job.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "unix.h"

#define MEMBERS_PERIOD (250 * NT_MILLISECOND)

struct nt_job {
    uv_signal_t children;
    nt_job_options options;
    nt_timer *members; /* where orphans cannot be adopted, they are looked for */
    pid_t pid;
    bool adopts;
    bool exited;
    bool group_ended; /* its number may be another's by now */
    bool looked_empty;
};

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

/* Tells the parent why through `report`, which a successful exec closes. */
_Noreturn static void become_command(const nt_job_options *options, int report)
{
    int error;

    setpgid(0, 0);
    redirect(options);
    nt_reset_signals();
    execvp(options->command->items[0], options->command->items);
    error = errno;
    _exit(write(report, &error, sizeof(error)) < 0 ? NT_EXIT_CANNOT_RUN : NT_EXIT_NOT_FOUND);
}

static void withhold_descriptors(void)
{
    int *descriptors;
    size_t count = nt_list_inheritable(&descriptors);

    for (size_t i = 0; i < count; i++)
        nt_own_descriptor(descriptors[i]);
    free(descriptors);
}

static int spawn(nt_job *job)
{
    uv_file report[2];
    sigset_t before;
    int error = -uv_pipe(report, 0, 0);

    if (error)
        return -error;
    before = nt_block_signals();
    job->pid = fork();
    if (job->pid == 0)
        become_command(&job->options, report[1]);
    error = job->pid < 0 ? errno : 0;
    close(report[1]);
    if (job->pid > 0 && nt_file_read(report[0], &error, sizeof(error), NT_HERE) > 0)
        waitpid(job->pid, NULL, 0);
    close(report[0]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -error;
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

static void on_child(uv_signal_t *handle, int number)
{
    nt_job *job = handle->data;
    int status, exit_code = -1;
    bool childless;
    pid_t child;

    (void)number;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0)
        if (child == job->pid && !job->exited)
            exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : NT_EXIT_SIGNAL + WTERMSIG(status);
    childless = child < 0 && errno == ECHILD;
    job->exited |= exit_code >= 0;
    job->group_ended = !nt_job_group_lives(job);
    if (exit_code >= 0)
        job->options.exited(job->options.owner, exit_code);
    if (childless && job->adopts)
        job->options.emptied(job->options.owner);
    else if (childless)
        look_for_members(job);
}

int nt_job_start(uv_loop_t *loop, const nt_job_options *options, nt_job **job)
{
    nt_job *fresh = nt_alloc(1, sizeof(*fresh));
    int result;

    fresh->options = *options;
    fresh->adopts = nt_adopt_orphans();
    fresh->members = nt_timer_new(loop, look_for_members, fresh);
    uv_signal_init(loop, &fresh->children);
    fresh->children.data = fresh;
    uv_signal_start(&fresh->children, on_child, SIGCHLD);
    if (options->detached)
        withhold_descriptors();
    result = spawn(fresh);
    if (result)
        nt_job_free(fresh);
    *job = result ? NULL : fresh;
    return result;
}

uv_pid_t nt_job_pid(const nt_job *job)
{
    return job->pid;
}

void nt_job_signal(nt_job *job, int number)
{
    if (job->group_ended)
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
    nt_handle_free(job);
}
