#include "ntrace/record/sources.h"

#include <inttypes.h>

#include "ntrace/ipc/probe.h"
#include "ntrace/record/launch.h"

/* The descriptors that each needs. */
enum {
    FOR_RECORDER = 20, /* libuv's and the control socket's */
    FOR_CAPTURE = 8,   /* its streams and files */
    FOR_PORT = 4       /* at the least */
};

struct nt_intake {
    nt_recorder *recorder;
    char *address;
    nt_port *port;
    nt_list strangers;
    size_t descriptors;
    bool said_short;
};

/* A runtime that the list of processes does not show, while it is asked what it is. */
typedef struct {
    nt_list link;
    nt_intake *intake;
    nt_runtime *runtime;
    nt_probe *probe;
} stranger;

static size_t count_captures(const nt_recorder *recorder)
{
    size_t count = 0;

    NT_LIST_EACH (link, &recorder->captures)
        count++;
    return count;
}

/* Sets descriptors aside for the captures and `more` besides, if that leaves the port enough. */
static bool budget(nt_intake *intake, size_t more)
{
    size_t captures = count_captures(intake->recorder) + more;
    size_t set_aside = FOR_RECORDER + captures * FOR_CAPTURE;

    if (set_aside + captures + FOR_PORT > intake->descriptors)
        return false;
    nt_port_set_capacity(intake->port, intake->descriptors - set_aside);
    return true;
}

static bool is_chosen(const nt_recorder *recorder, const nt_identity *identity)
{
    const nt_record_config *config = recorder->config;
    bool fits = !config->only.count;

    for (size_t i = 0; i < config->only.count; i++)
        fits |= nt_glob_within(config->only.items[i], identity->command);
    if (config->no_children)
        fits &= identity->is_local && identity->pid == (uint64_t)nt_job_pid(recorder->launch->job);
    return fits && recorder->phase == NT_PHASE_RECORDING &&
           !(config->once && count_captures(recorder));
}

static void admit(nt_intake *intake, nt_runtime *runtime, nt_identity identity)
{
    nt_recorder *recorder = intake->recorder;
    bool chosen = is_chosen(recorder, &identity);
    nt_error error;

    if (budget(intake, chosen) && chosen) {
        if (nt_capture_start(recorder, runtime, identity, &error))
            return;
        nt_recorder_missed(recorder, &error);
    } else {
        if (chosen && !intake->said_short)
            nt_warning(recorder,
                       "out of file descriptors (the limit is %zu): %s (pid %" PRIu64
                       ") and other new "
                       "processes run untraced until some end; raise `ulimit -n`, or use --only",
                       intake->descriptors, identity.name, identity.pid);
        intake->said_short |= chosen;
        recorder->missed += chosen;
        nt_identity_free(&identity);
    }
    nt_runtime_resume(runtime);
}

static void free_stranger(stranger *s)
{
    nt_list_remove(&s->link);
    nt_runtime_drop(s->runtime);
    free(s);
}

static void on_probed(void *owner, const nt_reply *reply, nt_identity identity)
{
    stranger *s = owner;

    (void)reply;
    admit(s->intake, s->runtime, identity);
    free_stranger(s);
}

static bool is_descendant(uv_pid_t pid)
{
    for (int generation = 0; pid > 1 && generation < 1000; generation++)
        if ((pid = nt_process_parent(pid)) == uv_os_getpid())
            return true;
    return false;
}

static void on_arrival(void *owner, const nt_arrival *arrival)
{
    nt_intake *intake = owner;
    const nt_record_config *config = intake->recorder->config;
    uv_pid_t pid = arrival->peer.pid;
    /* Any user can reach a job's port, but only to be resumed. */
    bool is_foreign = nt_config_suspends(config) && !arrival->peer.same_user && !is_descendant(pid);
    nt_identity identity;

    if (is_foreign || intake->recorder->phase != NT_PHASE_RECORDING) {
        nt_runtime_resume(arrival->runtime);
    } else if (pid && nt_process_inner_pid(pid) == arrival->own_pid &&
               nt_identify_process(pid, &identity)) {
        admit(intake, arrival->runtime, identity);
    } else {
        stranger *s = nt_alloc(1, sizeof(*s));

        s->intake = intake;
        s->runtime = nt_runtime_hold(arrival->runtime);
        s->probe = nt_probe_start(s->runtime, config->connect_timeout, on_probed, s);
        nt_list_add(&intake->strangers, &s->link);
    }
}

int nt_intake_open(nt_recorder *recorder, nt_error *error)
{
    const nt_record_config *config = recorder->config;
    nt_intake *intake = nt_alloc(1, sizeof(*intake));
    nt_access access = config->address ? NT_ACCESS_DEFAULT : NT_ACCESS_OWNER;

    intake->recorder = recorder;
    intake->address = config->address ? nt_strdup(config->address) : nt_port_private_address();
    nt_list_init(&intake->strangers);
    if (nt_port_open(&recorder->loop, intake->address,
                     nt_config_suspends(config) ? NT_ACCESS_JOB : access, on_arrival, intake,
                     &intake->port, error)) {
        nt_intake_free(intake);
        return -1;
    }
    recorder->intake = intake;
    return 0;
}

void nt_intake_free(nt_intake *intake)
{
    if (!intake)
        return;
    NT_LIST_EACH (link, &intake->strangers) {
        stranger *s = NT_OWNER(link, stranger, link);

        nt_probe_cancel(s->probe);
        free_stranger(s);
    }
    nt_port_close(intake->port);
    free(intake->address);
    free(intake);
}

void nt_intake_set_descriptors(nt_intake *intake, size_t limit)
{
    intake->descriptors = limit;
    budget(intake, 0);
}

const char *nt_intake_address(const nt_intake *intake)
{
    return intake->address;
}

nt_port *nt_intake_port(const nt_intake *intake)
{
    return intake->port;
}
