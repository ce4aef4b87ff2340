#include "port_listener.h"

#include <inttypes.h>

#include "ntrace/ipc/probe.h"
#include "ntrace/os/limits.h"

/* The descriptors that each needs. */
enum {
    FOR_RECORDER = 20, /* libuv's and the control socket's */
    FOR_CAPTURE = 8,   /* its streams and files */
    FOR_PORT = 4       /* at the least */
};

/* A job's process that has less than this might fail for want of what tracing takes from it. */
enum {
    LEAST_DESCRIPTORS = 64,
    LEAST_SPARE_THREADS = 32
};

struct nt_port_listener {
    nt_target_context context;
    char *address;
    nt_port *port;
    nt_list unknowns;
    size_t descriptors;
    uv_pid_t job;
    bool serves_job; /* the port is private, and the command is told of it */
    bool is_admitting, said_short;
};

/* A runtime that the list of processes does not show, while it is asked what it is. */
typedef struct {
    nt_list link;
    nt_port_listener *listener;
    nt_runtime *runtime;
    nt_probe *probe;
} unknown;

static size_t count_traced(const nt_port_listener *listener)
{
    return listener->context.count_traced(listener->context.owner);
}

/* Sets descriptors aside for the captures and `more` besides, if that leaves the port enough. */
static bool budget(nt_port_listener *listener, size_t more)
{
    size_t captures = count_traced(listener) + more;
    size_t set_aside = FOR_RECORDER + captures * FOR_CAPTURE;

    if (set_aside + captures + FOR_PORT > listener->descriptors)
        return false;
    nt_port_set_capacity(listener->port, listener->descriptors - set_aside);
    return true;
}

static bool is_chosen(const nt_port_listener *listener, const nt_identity *identity)
{
    const nt_record_config *config = listener->context.config;
    bool fits = !config->only.count;

    for (size_t i = 0; i < config->only.count; i++)
        fits |= nt_glob_within(config->only.items[i], identity->unmasked);
    if (config->no_children)
        fits &= identity->is_local && identity->pid == (uint64_t)listener->job;
    return fits && listener->is_admitting && !(config->once && count_traced(listener));
}

/* Says why, if there is no room to trace that process. */
static int check_room(nt_port_listener *listener, const nt_identity *identity, nt_error *error)
{
    uv_pid_t pid = listener->serves_job && identity->is_local ? (uv_pid_t)identity->pid : 0;
    const char *limit;

    if (pid && nt_spare_threads(pid, LEAST_SPARE_THREADS, &limit) < LEAST_SPARE_THREADS)
        return nt_fail(error, NT_E_NO_ROOM, "%s leaves room for fewer than %d more threads", limit,
                       LEAST_SPARE_THREADS);
    if (pid && nt_most_descriptors(pid) < LEAST_DESCRIPTORS)
        return nt_fail(error, NT_E_NO_ROOM, "its `ulimit -n` is below %d", LEAST_DESCRIPTORS);
    if (!budget(listener, 1))
        return nt_fail(error, NT_E_NO_ROOM,
                       "the recorder is out of file descriptors (the limit is %zu); raise `ulimit "
                       "-n`, or use --only",
                       listener->descriptors);
    return 0;
}

static void turn_away(nt_port_listener *listener, const nt_identity *identity, const char *why)
{
    if (!listener->said_short)
        nt_warning(listener->context.messages,
                   "%s (pid %" PRIu64 ") runs untraced, as may later processes: %s", identity->name,
                   identity->pid, why);
    listener->said_short = true;
    listener->context.missed(listener->context.owner, NULL);
}

static void admit(nt_port_listener *listener, nt_runtime *runtime, nt_identity identity)
{
    nt_error error;

    budget(listener, 0);
    listener->context.met(listener->context.owner, runtime, &identity);
    if (is_chosen(listener, &identity)) {
        if (nt_config_spares(listener->context.config, identity.is_sdk) ||
            !check_room(listener, &identity, &error)) {
            listener->context.found(listener->context.owner, runtime, identity);
            return;
        }
        turn_away(listener, &identity, error.text);
    }
    nt_identity_free(&identity);
    nt_runtime_resume(runtime);
}

static void free_unknown(unknown *u)
{
    nt_list_remove(&u->link);
    nt_runtime_drop(u->runtime);
    free(u);
}

static void on_probed(void *owner, const nt_reply *reply, nt_identity identity)
{
    unknown *u = owner;

    /* A job's process that is neither listed nor answers has exited already, which is no fault. */
    if (u->listener->serves_job && reply->unanswered && reply->unanswered != UV_ETIMEDOUT) {
        nt_identity_free(&identity);
        nt_runtime_resume(u->runtime);
    } else {
        admit(u->listener, u->runtime, identity);
    }
    free_unknown(u);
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
    nt_port_listener *listener = owner;
    const nt_record_config *config = listener->context.config;
    uv_pid_t pid = arrival->peer.pid;
    /* Any user can reach a job's port, but only to be resumed. */
    bool is_foreign = listener->serves_job && !arrival->peer.same_user && !is_descendant(pid);
    nt_identity identity;

    if (!is_foreign && pid && nt_process_inner_pid(pid) == arrival->own_pid &&
        nt_identify_process(pid, &identity)) {
        admit(listener, arrival->runtime, identity);
    } else if (is_foreign || !listener->is_admitting) {
        nt_runtime_resume(arrival->runtime);
    } else {
        unknown *u = nt_alloc(1, sizeof(*u));

        u->listener = listener;
        u->runtime = nt_runtime_hold(arrival->runtime);
        u->probe = nt_probe_start(u->runtime, config->connect_timeout, on_probed, u);
        nt_list_add(&listener->unknowns, &u->link);
    }
}

/* Even the connection to the port would take a descriptor from each of the job's runtimes. */
static bool can_serve_job(const nt_target_context *context)
{
    if (nt_most_descriptors(uv_os_getpid()) >= LEAST_DESCRIPTORS)
        return true;
    nt_warning(context->messages, "the command runs untraced: `ulimit -n` is below %d",
               LEAST_DESCRIPTORS);
    context->missed(context->owner, NULL);
    return false;
}

nt_port_listener *nt_port_listener_open(const nt_target_context *context, nt_error *error)
{
    const nt_record_config *config = context->config;
    nt_port_listener *listener = nt_alloc(1, sizeof(*listener));
    nt_access access;

    listener->context = *context;
    listener->serves_job = config->command && !config->address && can_serve_job(context);
    nt_list_init(&listener->unknowns);
    if (config->address) {
        listener->address = nt_strdup(config->address);
        access = NT_ACCESS_DEFAULT;
    } else {
        listener->address = nt_port_private_address(listener->serves_job);
        access = listener->serves_job ? NT_ACCESS_JOB : NT_ACCESS_OWNER;
    }
    if (!nt_port_open(context->loop, listener->address, access, on_arrival, listener,
                      &listener->port, error))
        return listener;
    if (!config->address)
        error->kind = NT_E_NO_ROOM;
    nt_port_listener_free(listener);
    return NULL;
}

void nt_port_listener_free(nt_port_listener *listener)
{
    if (!listener)
        return;
    NT_LIST_EACH (link, &listener->unknowns) {
        unknown *u = NT_OWNER(link, unknown, link);

        nt_probe_cancel(u->probe);
        free_unknown(u);
    }
    nt_port_close(listener->port);
    free(listener->address);
    free(listener);
}

void nt_port_listener_admit(nt_port_listener *listener, uv_pid_t job, size_t descriptors)
{
    listener->is_admitting = true;
    listener->job = job;
    listener->descriptors = descriptors;
    budget(listener, 0);
}

void nt_port_listener_stop_admitting(nt_port_listener *listener)
{
    listener->is_admitting = false;
}

const char *nt_port_listener_address(const nt_port_listener *listener)
{
    return listener->address;
}

const char *nt_port_listener_job_address(const nt_port_listener *listener)
{
    return listener && listener->serves_job ? listener->address : NULL;
}

nt_port *nt_port_listener_port(const nt_port_listener *listener)
{
    return listener->port;
}
